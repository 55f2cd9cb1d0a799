"""Finds attention: a matrix product, elementwise steps on its scores, a softmax, and a product with that."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oarlock import ops
from oarlock.ir import BOOL, FLOAT32, Graph, Node, Value
from oarlock.ir.patterns import made_by, operands_of
from oarlock.passes.parts import Source, scaled_by, source_of
from oarlock.passes.rewriter import Rewriter

MOST_STEPS = 24
STEP_FUNCTIONS = {
    *("add", "subtract", "multiply", "divide", "negative", "maximum", "minimum", "tanh", "where"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_not", "logical_and", "logical_or"),
}

Readers = Mapping[Value, Sequence[Node | None]]
"""None stands for the graph's caller."""


class _Found(NamedTuple):
    first: Node
    """The product that gives the scores."""
    steps: list[Node]
    """In order, up to the softmax."""
    shares: list[Node]
    """The softmax, and any factors after it."""
    last: Node
    gain: float
    order: tuple[int, ...]


def find_attention(graph: Graph) -> Graph:
    if sum(map(_is_product, graph.nodes)) < 2:
        return graph
    readers: dict[Value, list[Node | None]] = defaultdict(list, {value: [None] for value in graph.outputs})
    products: dict[Value, Node] = {}
    """For each value that follows from scores item by item, the product that gave those."""
    found = []
    for node in graph.nodes:
        for value in node.inputs if type(node.op) is not ops.ShapeOf else ():
            readers[value].append(node)
        if _is_product(node):
            products[node.outputs[0]] = node
        elif sources := [products[x] for x in _step_operands(node) if x in products]:
            products[node.outputs[0]] = sources[-1]
    for node in filter(_is_product, graph.nodes):
        if attention := _ending_in(node, products, readers):
            found.append(attention)
    return _Joiner(graph, found).run() if found else graph


def _is_product(node: Node) -> bool:
    """Of floats, neither of them a layer's weights."""
    return node.op == ops.MatMul() and all(
        x.type.dtype == FLOAT32 and len(x.type.known_shape or ()) >= 2 + (x.constant is not None) for x in node.inputs
    )


def _step_operands(node: Node) -> Sequence[Value]:
    """None, unless it can be a step. Paddle's `where` broadcasts by adding zeros that it expands to a value's shape."""
    op, operands = node.op, node.inputs
    if op == ops.Expand() and (like := operands_of(operands[1], ops.ShapeOf())):
        operands = operands[0], *like
    elif not (isinstance(op, ops.Elementwise) and op.broadcasts and op.function in STEP_FUNCTIONS):
        operands = operands if isinstance(op, ops.Cast) and op.dtype != operands[0].type.dtype else ()
    types = [x.type for x in (*operands, *node.outputs)]
    return operands if all(x.dtype in (FLOAT32, BOOL) and x.known_shape is not None for x in types) else ()


def _ending_in(last: Node, products: Mapping[Value, Node], readers: Readers) -> _Found | None:
    value, gain = last.inputs[0], 1.0
    shares: list[Node] = []
    if value.producer and (scaled := scaled_by(value)):  # As dropout leaves it, in its older form.
        shares.append(value.producer)
        value, gain = scaled
    softmax = made_by(value, ops.Softmax)
    if not softmax or not value.producer or value.type.axis(softmax[0].axis) != value.type.rank - 1:
        return None
    shares.insert(0, value.producer)
    if not (first := products.get(scores := softmax[1][0])):
        return None
    steps: dict[Node, None] = {}

    def gather(value: Value, depth: int) -> None:
        node = value.producer
        if node and node is not first and node not in steps and products.get(value) is first:
            for operand in _step_operands(node) if depth <= MOST_STEPS else ():
                gather(operand, depth + 1)
            steps[node] = None

    gather(scores, 0)
    inside = {first, *steps, *shares}
    allowed = {*inside, last}
    if len(steps) > MOST_STEPS or not all(allowed.issuperset(readers[node.outputs[0]]) for node in inside):
        return None
    if last.inputs[1].producer in inside:
        return None
    return _Found(first, list(steps), shares, last, gain, _wanted_order(last.outputs[0], readers))


def _wanted_order(result: Value, readers: Readers) -> tuple[int, ...]:
    """That of a transposition which joins the heads again."""
    reader, *others = readers[result] or [None]
    if reader and not others and isinstance(reader.op, ops.Transpose) and reader.op.order[-1] == result.type.rank - 1:
        return reader.op.order
    return tuple(range(result.type.rank))


class _Joiner(Rewriter):
    """The nodes between the two products are copied too, and pruned once nothing reads them."""

    def __init__(self, graph: Graph, found: Sequence[_Found]) -> None:
        super().__init__(graph)
        self._found = {attention.last: attention for attention in found}
        self._inside = {node for x in found for node in (x.first, *x.steps, *x.shares)}
        self._shapes: dict[Value, Value] = {}

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if type(node.op) is ops.ShapeOf and node.inputs[0].producer in self._inside:
            return [self._shape(node.inputs[0])]
        if not (found := self._found.get(node)):
            return super().rewrite(node, inputs)
        sources = [source_of(found.first.inputs[0]), source_of(found.first.inputs[1], swapped=True)]
        sources.append(source_of(node.inputs[1]))
        operands, parts = zip(*map(self._with_items_last, sources), strict=True)
        formula, masks = self._formula(found)
        factors = math.prod(source.factor for source in sources[:2]), found.gain * sources[2].factor
        result = self.g.apply(ops.Attention(parts, found.order, formula, *factors), *operands, *masks)
        is_plain = found.order == tuple(sorted(found.order))
        return [result if is_plain else self.g.transpose(result, ops.inverse_order(found.order))]

    def _with_items_last(self, source: Source) -> tuple[Value, ops.Part]:
        value, order = self.new(source.value), source.part.order
        if order[-1] == value.type.rank - 1:
            return value, source.part
        return self.g.transpose(value, order), ops.Part(tuple(sorted(order)))

    def _shape(self, value: Value) -> Value:
        """Without the value itself, if that is never to be computed."""
        node = value.producer
        if not node or node not in self._inside:
            return self.g.shape(self.new(value))
        if value not in self._shapes:
            shape, *others = map(self._shape, _step_operands(node) or node.inputs)
            for other in others:
                rule = node.op if _is_product(node) else ops.Elementwise("add")
                shape = self.g.apply(ops.ResultShape(rule), shape, other)
            self._shapes[value] = shape
        return self._shapes[value]

    def _formula(self, found: _Found) -> tuple[ops.Formula, list[Value]]:
        """Also gives its operands, after the first."""
        calls = {node.outputs[0]: self._call(node) for node in found.steps}
        read = [x for node in found.steps for x in (*calls[node.outputs[0]][1], *_step_operands(node))]
        masks = [x for x in dict.fromkeys(read) if x not in calls and x.producer is not found.first]
        places = {value: place for place, value in enumerate([*found.first.outputs, *masks, *calls])}
        steps = (ops.Step(op, tuple(places[x] for x in operands)) for op, operands in calls.values())
        return ops.Formula(tuple(steps)), list(map(self.new, masks))

    def _call(self, node: Node) -> tuple[ops.Elementwise, Sequence[Value]]:
        if isinstance(node.op, ops.Elementwise):
            return node.op, node.inputs
        x = node.inputs[0]
        if isinstance(node.op, ops.Expand):  # All operands broadcast in any case, so this only passes `x` on.
            return ops.Elementwise("where"), (self.g.constant(True, BOOL), x, x)
        zero, one = (self.g.number(number, FLOAT32) for number in (0, 1))
        if x.type.dtype == BOOL:
            return ops.Elementwise("where"), (x, one, zero)
        return ops.Elementwise("not_equal"), (x, zero)
