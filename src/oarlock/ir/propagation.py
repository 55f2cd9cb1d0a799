"""Works out a graph's shapes for particular inputs, without running it."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.ir.graph import Graph, Node, RegionOp, Value
from oarlock.ir.sizes import ShapeError
from oarlock.ir.types import MOST_AXES, TensorType

_MOST_EVALUATED_BYTES = 2**12


def propagate(graph: Graph, inputs: Sequence[TensorType]) -> list[TensorType]:
    """The types of the outputs. Raises `ShapeError` for the first node that the inputs don't fit."""
    types = types_of_values(graph, inputs)
    return [types.get(value, value.type) for value in graph.outputs]


def types_of_values(graph: Graph, inputs: Sequence[TensorType]) -> dict[Value, TensorType]:
    types = dict(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        try:
            results = _result_types(node, [types.get(value, value.type) for value in node.inputs])
        except ShapeError as error:
            raise node.blame(error) from None
        types.update(zip(node.outputs, results, strict=True))
    return types


def _result_types(node: Node, operands: list[TensorType]) -> Sequence[TensorType]:
    """Arithmetic on shapes is carried out, since later rules read its results."""
    short = [operand.value for operand in operands if operand.value is not None and operand.value.size <= MOST_AXES]
    results = node.op.result_types(operands)
    if len(short) < len(operands) or isinstance(node.op, RegionOp) or node.op.has_effect:
        return results
    if all(x.known_shape is not None and x.rank <= 2 and x.claimed_bytes <= _MOST_EVALUATED_BYTES for x in results):
        return [TensorType.of(array) for array in node.op.results(short)]
    return results
