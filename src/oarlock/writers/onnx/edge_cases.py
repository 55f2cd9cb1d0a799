"""Finds overhanging windows and empty reshapes. They need extra ONNX nodes, which other models are spared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace

from oarlock import ops
from oarlock.frontends import ImportedModel
from oarlock.ir import Graph, Node, Op, ShapeError, TensorType
from oarlock.ir.propagation import types_of_values
from oarlock.writers.common import Refusals
from oarlock.writers.common.overhang import accepts, overhangs
from oarlock.writers.common.ports import declared_type


class OverhangingConv(ops.Conv):
    """A convolution whose window may be larger than its padded image."""


class OverhangingPool(ops.Pool):
    """A pooling whose window may be larger than its padded image."""


def mark_edge_cases(model: ImportedModel, graph: Graph) -> Graph:
    """Marks the nodes that meet such a case at the declared input sizes. `graph` has one value for each port."""
    try:
        types = types_of_values(graph, list(map(declared_type, model.inputs)))
    except ShapeError:
        return graph
    refusals, nodes = Refusals("onnx"), []
    for node in graph.nodes:
        operands = [types.get(value, value.type) for value in node.inputs]
        if all(operand.known_shape is not None for operand in operands):
            if isinstance(node.op, ops.Suppress | ops.Detect) and _boxes(node, operands).shape[-1] != 4:
                refusals.add(node.origin, "it compares polygons")
            node = replace(node, op=_marked(node.op, operands))
        nodes.append(node)
    refusals.raise_any()
    return replace(graph, nodes=nodes)


def _boxes(node: Node, operands: Sequence[TensorType]) -> TensorType:
    return operands[isinstance(node.op, ops.Detect)]


def _marked(op: Op, operands: Sequence[TensorType]) -> Op:
    if overhangs(op, operands):
        settings = {field.name: getattr(op, field.name) for field in fields(op)}
        return OverhangingConv(**settings) if isinstance(op, ops.Conv) else OverhangingPool(**settings)
    if isinstance(op, ops.Reshape) and op.zero_may_be_zero and not accepts(ops.Reshape(), operands):
        return ops.Reshape(zero_copies=False)
    return op
