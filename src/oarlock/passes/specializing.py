"""Replaces an operator by a special case that needs no NumPy, where its neighbours show that it is one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from oarlock import ops
from oarlock.ir import FLOAT32, INT64, UNKNOWN, Graph, Node, Op, Value
from oarlock.ir.patterns import made_by, operands_of
from oarlock.passes.rewriter import Rewriter


def specialize(graph: Graph) -> Graph:
    cases = dict(case for node in graph.nodes if (case := _whole_patches(node) or _strict_squeeze(node)))
    has_any = cases or any(_may_be_polygons(x) or _counts(x) for x in graph.nodes)
    return _Specializer(graph, cases).run() if has_any else graph


def _whole_patches(node: Node) -> tuple[Node, Op] | None:
    if isinstance(node.op, ops.Patches) and (grid := made_by(node.inputs[1], ops.PatchGrid)):
        op, (shape, *real_sizes) = grid
        is_its_shape = made_by(shape, ops.ShapeOf) == (ops.ShapeOf(), node.inputs[:1])
        if is_its_shape and op.window == node.op.window and not real_sizes:
            return node, ops.WholePatches(op.window)
    return None


def _strict_squeeze(reader: Node) -> tuple[Node, Op] | None:
    """Dropping axes only if they have size 1 leaves the rank open, unless a transposition then needs them gone."""
    node = reader.inputs[0].producer if isinstance(reader.op, ops.Transpose) else None
    if node and isinstance(node.op, ops.Squeeze) and isinstance(reader.op, ops.Transpose) and node.op.axes:
        x, rank = node.inputs[0].type, len(reader.op.order)
        is_open = x.known_shape and node.outputs[0].type.known_shape is None
        if is_open and x.rank - len(set(map(x.axis, node.op.axes))) == rank > 1:
            return node, replace(node.op, strict=True)
    return None


def _may_be_polygons(node: Node) -> bool:
    if not isinstance(node.op, ops.Suppress | ops.Detect):
        return False
    shape = node.inputs[isinstance(node.op, ops.Detect)].type.known_shape
    return shape is not None and shape[-1] is UNKNOWN


def _counts(node: Node) -> bool:
    """Whether it counts in floats from 0 up to an integer."""
    if not isinstance(node.op, ops.Range) or node.outputs[0].type.dtype != FLOAT32:
        return False
    start, end, step = node.inputs
    is_whole = any(x.type.dtype.kind == "i" for x in operands_of(end, ops.Cast(FLOAT32)))
    return is_whole and bool(start.constant == 0) and bool(step.constant == 1)


class _Specializer(Rewriter):
    def __init__(self, graph: Graph, cases: dict[Node, Op]) -> None:
        super().__init__(graph)
        self._cases = cases

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node in self._cases:
            return self.g.apply_all(self._cases[node], inputs[0])
        if _counts(node):
            return [self.g.cast(self.g.arange(self.g.cast(inputs[1], INT64)), FLOAT32)]
        if _may_be_polygons(node):
            return self._by_columns(node.op, inputs, isinstance(node.op, ops.Detect))
        return super().rewrite(node, inputs)

    def _by_columns(self, op: Op, inputs: Sequence[Value], place: int) -> Sequence[Value]:
        """Suppression has a kernel for boxes, and none for polygons. The operand at `place` may be either."""

        def on_boxes(g: ops.Emitter, *operands: Value) -> Sequence[Value]:
            boxes = g.apply(ops.ExpectSize(operands[place].type.rank - 1, 4), operands[place])
            return g.apply_all(op, *operands[:place], boxes, *operands[place + 1 :])

        are_boxes = self.g.elementwise("equal", self.g.size(inputs[place], -1), 4)
        return self.g.branch(are_boxes, on_boxes, lambda g, *operands: g.apply_all(ops.InNumpy(op), *operands), *inputs)
