"""Gathers elementwise operators into formulas, and joins each to the operator whose result it works on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from oarlock import ops
from oarlock.ir import FLOAT32, INT8, Graph, Node, Value
from oarlock.ops import spread_of
from oarlock.passes.rewriter import Rewriter

MOST_STEPS = 24


def fuse(graph: Graph, fusable: Callable[[Node], bool]) -> Graph:
    return _Fuser(graph, fusable).run()


def _fills(value: Value, result: Value) -> bool:
    """Whether `value` seems to have the result's shape, so that fusing it won't compute an item twice."""
    own, wanted = value.type.shape, result.type.shape
    return len(own) == len(wanted) and all(
        size == 1 or mine not in (1,) for mine, size in zip(own, wanted, strict=True)
    )


class _Fuser(Rewriter):
    def __init__(self, graph: Graph, fusable: Callable[[Node], bool]) -> None:
        super().__init__(graph)
        self._fusable = set(filter(fusable, graph.nodes))
        self._readers: dict[Value, list[Node | None]] = defaultdict(list)
        for value in graph.outputs:
            self._readers[value].append(None)
        self._last: dict[Node | None, Node] = {}
        """The last node of the group that a node belongs to."""
        self._groups: dict[Node, list[Node]] = {}
        self._sole_groups: dict[Value, Node | None] = {}
        for node in reversed(graph.nodes):
            if node in self._fusable and isinstance(node.op, ops.Elementwise):
                self._join_group(node)
            for value in node.inputs:
                self._readers[value].append(node)

    def _sole_group(self, value: Value) -> Node | None:
        """The last node of the one group that reads the value, if nothing else reads it and it fills their result."""
        if value not in self._sole_groups:  # Each group that reads the value asks.
            last, *others = {self._last.get(reader) for reader in self._readers[value]} or [None]
            self._sole_groups[value] = last if last and not others and _fills(value, last.outputs[0]) else None
        return self._sole_groups[value]

    def _join_group(self, node: Node) -> None:
        last = self._sole_group(node.outputs[0])
        dtype = node.outputs[0].type.dtype
        if last and len(self._groups[last]) < MOST_STEPS and dtype != INT8:
            self._groups[last].insert(0, node)
            self._last[node] = last
        elif dtype in (FLOAT32, INT8):
            self._groups[node] = [node]
            self._last[node] = node

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node not in self._last:
            return self.g.apply_all(node.op, *inputs)
        return [self._fused(self._groups[node])] if node in self._groups else []

    def _fused(self, group: list[Node]) -> Value:
        inner = [node.outputs[0] for node in group]
        operands = list(dict.fromkeys(value for node in group for value in node.inputs if value not in inner))
        head = self._head(operands, group[-1])
        if head:
            operands.sort(key=lambda value: value.producer is not head)
            self.g.origin = head.origin
        places = {value: place for place, value in enumerate(operands + inner)}
        steps = [
            ops.Step(node.op, tuple(places[value] for value in node.inputs))
            for node in group
            if isinstance(node.op, ops.Elementwise)
        ]
        fused = ops.Fused(head.op if head else None, len(head.inputs) if head else 0, ops.Formula(tuple(steps)))
        return self.g.apply(fused, *map(self.new, [*head.inputs, *operands[1:]] if head else operands))

    def _head(self, operands: list[Value], last: Node) -> Node | None:
        """The node that can compute the formula on each of its results while that is in a register."""
        result = last.outputs[0].type.shape
        if len(result) == 4 and result[-1] in (1,):  # A head would spend a whole vector on each pixel.
            return None
        if any(x.type.dtype not in (FLOAT32, INT8) or spread_of(x.type.shape, result) is None for x in operands):
            return None
        producers = [value.producer for value in reversed(operands) if self._sole_group(value) is last]
        return next((x for x in producers if x and x in self._fusable and not isinstance(x.op, ops.Elementwise)), None)
