"""Finds attention: a matrix product, elementwise steps on its scores, a softmax, and a product with that."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oarlock import ops
from oarlock.ir import BOOL, FLOAT32, Graph, Node, Value
from oarlock.ir.patterns import made_by, match, number_beside
from oarlock.passes.parts import Source, scaled_by, source_of
from oarlock.passes.scores import MOST_STEPS, Readers, WithoutScores, is_product, readers_of, step_operands

_NAN_AS_ZERO = "where", ("not_equal", "x", "x"), "zero", "x"


class _Found(NamedTuple):
    first: Node
    """The product that gives the scores."""
    steps: list[Node]
    """In order, up to the softmax."""
    shares: list[Node]
    """The softmax, and any factors or guard after it."""
    last: Node
    gain: float
    zeroes_nan: bool
    order: tuple[int, ...]


def find_attention(graph: Graph) -> Graph:
    if sum(map(is_product, graph.nodes)) < 2:
        return graph
    products: dict[Value, Node] = {}
    """For each value that follows from scores item by item, the product that gave those."""
    found, readers = [], readers_of(graph)
    for node in graph.nodes:
        if is_product(node):
            products[node.outputs[0]] = node
        elif sources := [products[x] for x in step_operands(node) if x in products]:
            products[node.outputs[0]] = sources[-1]
    for node in filter(is_product, graph.nodes):
        if attention := _ending_in(node, products, readers):
            found.append(attention)
    return _Joiner(graph, found).run() if found else graph


def _ending_in(last: Node, products: Mapping[Value, Node], readers: Readers) -> _Found | None:
    value, gain = last.inputs[0], 1.0
    shares: list[Node] = []
    if value.producer and (scaled := scaled_by(value)):  # As dropout leaves it, in its older form.
        shares.append(value.producer)
        value, gain = scaled
    guard = match(value, _NAN_AS_ZERO)
    if guard and value.producer and number_beside(guard["zero"], guard["x"]) == 0:
        shares += [value.producer, *filter(None, [value.producer.inputs[0].producer])]
        value = guard["x"]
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
            for operand in step_operands(node) if depth <= MOST_STEPS else ():
                gather(operand, depth + 1)
            steps[node] = None

    gather(scores, 0)
    inside = {first, *steps, *shares}
    allowed = {*inside, last}
    if len(steps) > MOST_STEPS or not all(allowed.issuperset(readers[node.outputs[0]]) for node in inside):
        return None
    if last.inputs[1].producer in inside:
        return None
    return _Found(first, list(steps), shares, last, gain, bool(guard), _wanted_order(last.outputs[0], readers))


def _wanted_order(result: Value, readers: Readers) -> tuple[int, ...]:
    """That of a transposition which joins the heads again."""
    reader, *others = readers[result] or [None]
    if reader and not others and isinstance(reader.op, ops.Transpose) and reader.op.order[-1] == result.type.rank - 1:
        return reader.op.order
    return tuple(range(result.type.rank))


class _Joiner(WithoutScores):
    def __init__(self, graph: Graph, found: Sequence[_Found]) -> None:
        super().__init__(graph, {node for x in found for node in (x.first, *x.steps, *x.shares)})
        self._found = {attention.last: attention for attention in found}

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if not (found := self._found.get(node)):
            return super().rewrite(node, inputs)
        sources = [source_of(found.first.inputs[0]), source_of(found.first.inputs[1], swapped=True)]
        sources.append(source_of(node.inputs[1]))
        operands, parts = zip(*map(self._with_items_last, sources), strict=True)
        formula, masks = self._formula(found)
        factors = math.prod(source.factor for source in sources[:2]), found.gain * sources[2].factor
        result = self.g.apply(ops.Attention(parts, found.order, formula, *factors, found.zeroes_nan), *operands, *masks)
        is_plain = found.order == tuple(sorted(found.order))
        return [result if is_plain else self.g.transpose(result, ops.inverse_order(found.order))]

    def _with_items_last(self, source: Source) -> tuple[Value, ops.Part]:
        value, order = self.new(source.value), source.part.order
        if order[-1] == value.type.rank - 1:
            return value, source.part
        return self.g.transpose(value, order), ops.Part(tuple(sorted(order)))

    def _formula(self, found: _Found) -> tuple[ops.Formula, list[Value]]:
        """Also gives its operands, after the first."""
        calls = {node.outputs[0]: self._call(node) for node in found.steps}
        read = [x for node in found.steps for x in (*calls[node.outputs[0]][1], *step_operands(node))]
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
