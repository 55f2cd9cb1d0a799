"""Builds a graph node by node, typing each result as it goes."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from oarlock.constant_budget import afford_constant
from oarlock.errors import ModelError
from oarlock.ir.graph import Graph, Node, Op, Origin, RegionOp, Value, prune
from oarlock.ir.sizes import Shape, ShapeError
from oarlock.ir.types import FLOAT32, MOST_AXES, Array, DType, TensorType
from oarlock.limits import enforce

_NODES_PER_OPERATOR = 4
"""On average. One recurrent layer can unroll to thousands."""
_NODES_BETWEEN_CHECKS = 4096


class Builder:
    def __init__(self) -> None:
        self.origin = Origin("graph", "")
        """Given to each node that is added."""
        self._count = 0
        self._inputs: list[Value] = []
        self._nodes: list[Node] = []
        self._collected: list[list[Node]] = []
        """Keeps the nodes of regions alive, even of discarded ones."""
        self._evaluated: dict[Value, Array | None] = {}
        self._numbers: dict[tuple[str, DType], TensorType] = {}
        """Each layer has the same few small constants, which can share their contents."""

    @property
    def node_count(self) -> int:
        """How many nodes have been added, in regions too."""
        return self._count

    def input(self, type: TensorType, name: str = "") -> Value:
        self._inputs.append(Value(type, name))
        return self._inputs[-1]

    def constant(self, contents: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Value:
        if dtype is None or not _are_few_numbers(contents):
            return Value(_constant_type(contents, dtype), name)
        if (key := (repr(contents), np.dtype(dtype))) not in self._numbers:  # `==` would take -0.0 for 0.0.
            self._numbers[key] = _constant_type(contents, dtype)
        return Value(self._numbers[key], name)

    def apply_all(self, op: Op, *inputs: Value) -> tuple[Value, ...]:
        self._count += 1
        if self._count % _NODES_BETWEEN_CHECKS == 0:
            enforce("operators", self._count // _NODES_PER_OPERATOR, "it unrolls to at least {} operators", ModelError)
        node = Node(op, inputs, (), self.origin)
        node.outputs = tuple([Value(type, "", node) for type in _result_types(op, inputs)])
        self._nodes.append(node)
        return node.outputs

    def apply(self, op: Op, *inputs: Value) -> Value:
        """Add an operator that has one result."""
        (result,) = self.apply_all(op, *inputs)
        return result

    def evaluate_now(self, value: Value) -> Array | None:
        """A value's contents, unless they depend on the graph's inputs or are too large to compute yet."""
        known = self._evaluated
        path, order, seen = [(value, _operands(value))], [], set()
        while path:
            current, operands = path[-1]
            if current not in known and (current.type.value is not None or _is_opaque(current.producer)):
                known[current] = current.type.value
            if current in known:
                if known[current] is None:
                    known.update((user, None) for user, _ in path)
                    return None
                path.pop()
            elif (operand := next(operands, None)) is None:
                order.append(path.pop()[0])
            elif operand not in seen:
                seen.add(operand)
                path.append((operand, _operands(operand)))
        for result in order:
            if result not in known and (node := result.producer):
                operand_arrays = [cast("Array", known[operand]) for operand in node.inputs]
                if not afford_constant(node.op.check(operand_arrays)):
                    known[value] = known[result] = None
                    break
                known.update(zip(node.outputs, node.op.results(operand_arrays, checked=True), strict=True))
        return known[value]

    @contextmanager
    def collecting(self, nodes: list[Node]) -> Iterator[None]:
        """Meanwhile, new nodes go to `nodes`. They may read any earlier value, until `enclose` makes them a region."""
        outer, origin, self._nodes = self._nodes, self.origin, nodes
        self._collected.append(nodes)
        try:
            yield
        finally:
            self._nodes, self.origin = outer, origin

    def finish(self, outputs: Iterable[Value]) -> Graph:
        return prune(Graph(tuple(self._inputs), self._nodes, tuple(outputs)))


def _are_few_numbers(contents: ArrayLike) -> bool:
    items = contents if isinstance(contents, list) else [contents]
    return len(items) <= MOST_AXES and {int, float}.issuperset(map(type, items))


def _constant_type(contents: ArrayLike, dtype: DTypeLike | None) -> TensorType:
    if dtype is not None and np.dtype(dtype).kind in "iu" and not isinstance(contents, np.ndarray | np.generic):
        bounds = np.iinfo(np.dtype(dtype).name)
        if not all(bounds.min - 1 < item < bounds.max + 1 for item in np.array(contents, object).flat):
            raise ShapeError(f"{contents!r} is too large for {np.dtype(dtype)}")
    with np.errstate(over="ignore"):
        array = np.asarray(contents, dtype).view()
    array.flags.writeable = False
    return TensorType.of(array)


def _result_types(op: Op, operands: Sequence[Value]) -> tuple[TensorType, ...]:
    """Layers repeat, and each pass asks again. Where only shapes can matter, the answer is remembered."""
    if op.is_common and not operands[op.shape_operands]:
        shapes = [x.type.known_shape for x in operands if x.type.dtype is FLOAT32]
        if len(shapes) == len(operands):
            return _types_from_shapes(op, *shapes)
    return op.result_types([x.type for x in operands])


@functools.lru_cache(512)
def _types_from_shapes(op: Op, *shapes: Shape | None) -> tuple[TensorType, ...]:
    return op.result_types([TensorType(FLOAT32, shape) for shape in shapes])


def _operands(value: Value) -> Iterator[Value]:
    return iter(value.producer.inputs if value.producer else ())


def _is_opaque(node: Node | None) -> bool:
    return node is None or isinstance(node.op, RegionOp) or node.op.has_effect


def enclose(graphs: Sequence[Graph]) -> tuple[tuple[Graph, ...], list[Value]]:
    """Makes regions of graphs that read values from outside, and lists those: each region takes them as last inputs.

    The nodes are changed in place. What has known contents becomes a constant of the region.
    """
    graphs = list(map(prune, graphs))
    outside: dict[Value, None] = {}
    for graph in graphs:
        inside = {*graph.inputs, *(value for node in graph.nodes for value in node.outputs)}
        outside |= {value: None for value in graph.use_counts() if value not in inside}
    captured = [value for value in outside if value.type.value is None]
    regions = []
    for graph in graphs:
        inner = {value: Value(value.type, value.name) for value in outside if value.constant is None}
        for node in graph.nodes:
            node.inputs = tuple(inner.get(value, value) for value in node.inputs)
        outputs = tuple(inner.get(value, value) for value in graph.outputs)
        regions.append(Graph((*graph.inputs, *(inner[value] for value in captured)), graph.nodes, outputs))
    return tuple(regions), captured
