"""Where attention reshapes its scores, as around a mask, this reshapes the queries, keys and values instead.

That is the same if each row of scores stays whole, and meets the same items of each mask. Where only a run knows those
sizes, a branch keeps the old form for any others. `find_attention` then joins the new one.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from oarlock import ops
from oarlock.ir import Graph, Node, ShapeError, Value
from oarlock.passes.scores import MOST_STEPS, Readers, WithoutScores, is_product, readers_of, step_operands

_RESHAPINGS = ops.Reshape | ops.Flatten | ops.Unflatten


class _Link(NamedTuple):
    node: Node
    scores: Value
    """The operand that the link before it gives."""


def regroup_heads(graph: Graph) -> Graph:
    products = list(filter(is_product, graph.nodes))
    readers = readers_of(graph) if products[1:] else {}
    chains = {chain[-1].node: chain for first in products[:-1] if (chain := _chain_after(first, readers))}
    return _Regrouper(graph, chains).run() if chains else graph


def _chain_after(first: Node, readers: Readers) -> list[_Link] | None:
    """From one product to the next, through steps, reshapings and a softmax that nothing else reads."""
    chain = [_Link(first, first.inputs[0])]
    while len(chain) < MOST_STEPS and len(readers[scores := chain[-1].node.outputs[0]]) == 1:
        (node,) = readers[scores]
        if not node or not (is_product(node) or _is_link(node, scores)):
            break
        chain.append(_Link(node, scores))
        if is_product(node):
            return chain if _needs_regrouping(chain) else None
    return None


def _is_link(node: Node, scores: Value) -> bool:
    if isinstance(node.op, ops.Elementwise):
        return bool(step_operands(node)) and node.outputs[0].type.rank == scores.type.rank
    if type(node.op) is ops.Softmax:
        return scores.type.axis(node.op.axis) == scores.type.rank - 1
    return isinstance(node.op, _RESHAPINGS) and bool(node.outputs[0].type.known_shape)


def _needs_regrouping(chain: Sequence[_Link]) -> bool:
    (first, _), *links, (last, shares) = chain
    return (
        shares is last.inputs[0]
        and len({x.type.rank for x in (*first.inputs, *last.inputs)}) == 1
        and sum(isinstance(link.node.op, ops.Softmax) for link in links) == 1
        and any(isinstance(link.node.op, _RESHAPINGS) for link in links)
    )


def _axes_met(link: _Link) -> int:
    """How many of the scores' last axes a step or a softmax depends on."""
    masks = [x.type.shape for x in link.node.inputs if x is not link.scores]
    return max((len(list(itertools.dropwhile(lambda size: size in (1,), shape))) for shape in masks), default=1)


class _Regrouper(WithoutScores):
    def __init__(self, graph: Graph, chains: dict[Node, list[_Link]]) -> None:
        super().__init__(graph, {link.node for chain in chains.values() for link in chain[:-1]} - chains.keys())
        self._chains = chains

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node in self._chains:
            with suppress(ShapeError):  # The new form fits no size.
                return self._branch(self._chains[node], node)
        return super().rewrite(node, inputs)

    def _branch(self, chain: Sequence[_Link], node: Node) -> Sequence[Value]:
        first, steps = chain[0].node, [link for link in chain[1:-1] if not isinstance(link.node.op, _RESHAPINGS)]
        widest = max((link.scores for link in chain[1:]), key=lambda scores: scores.type.rank)
        computed = {link.scores for link in chain[1:]}
        read = dict.fromkeys(x for link in chain for x in link.node.inputs if x not in computed and x.constant is None)

        def as_it_was(g: ops.Emitter, _: Value, *operands: Value) -> Sequence[Value]:
            new = dict(zip(read, operands, strict=True))
            for link, _ in chain:
                op = ops.SeparateSoftmax(-1) if isinstance(link.op, ops.Softmax) else link.op
                new[link.outputs[0]] = g.apply(op, *(new.get(x, x) for x in link.inputs))
            return [new[node.outputs[0]]]

        def regrouped(g: ops.Emitter, batch: Value, *operands: Value) -> Sequence[Value]:
            new = dict(zip(read, operands, strict=True))
            queries, keys, values = (new.get(x, x) for x in (*first.inputs, node.inputs[1]))
            *pair, rows = (g.reshape(x, [batch, g.sizes(x, -2)]) for x in (queries, keys, values))
            scores = g.apply(first.op, *pair)
            for step, before in steps:
                op = ops.Softmax(-1) if isinstance(step.op, ops.Softmax) else step.op
                scores = g.apply(op, *(scores if x is before else new.get(x, x) for x in step.inputs))
            return [g.reshape(g.apply(node.op, scores, rows), [g.sizes(queries, 0, -1), g.sizes(values, -1)])]

        batch = self.g.slice(self.shape(widest), 0, 0, -2)
        is_same = self._is_same(first, steps, node, widest)
        operands, known = (batch, *map(self.new, read)), self.g.evaluate_now(is_same)
        if known is None:
            return self.g.branch(is_same, regrouped, as_it_was, *operands)
        return (regrouped if known else as_it_was)(self.g, *operands)

    def _is_same(self, first: Node, steps: Sequence[_Link], last: Node, widest: Value) -> Value:
        g, shape, scores = self.g, self.shape, first.outputs[0]

        def end(value: Value, axes: int) -> Value:
            return g.slice(shape(value), 0, value.type.rank - axes, ops.TO_THE_END)

        pairs = [(end(widest, 2), end(scores, 2)), (shape(last.inputs[0]), shape(scores))]
        for x in (*first.inputs, last.inputs[1]):  # None of them broadcasts.
            pairs.append((g.slice(shape(x), 0, 0, -2), g.slice(shape(scores), 0, 0, -2)))
        for step in steps:
            pairs.append((shape(step.node.outputs[0]), shape(step.scores)))
            pairs.append((end(step.scores, _axes_met(step)), end(widest, _axes_met(step))))
        sizes, wanted = (g.concat(0, *side) for side in zip(*pairs, strict=True))
        return g.equal(g.reduce("max", g.elementwise("abs", g.subtract(sizes, wanted)), 0), 0)
