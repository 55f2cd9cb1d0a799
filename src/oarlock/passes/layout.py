"""Puts the channels last for image operators, and transposes only where something needs the stated order.

Each value is stored under some order of its axes. A transposition merely changes the order on record, and operators
that don't care pass it on. Data moves when a reader asks for an order that isn't there yet.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from oarlock import ops
from oarlock.ir import FLOAT32, Graph, Node, Value
from oarlock.ops import Layout
from oarlock.passes.rewriter import Rewriter

Order = tuple[int, ...]
"""A value is `stored.transpose(order)`: its axis `i` is the stored tensor's axis `order[i]`."""

OF_ANY_RANK = ops.Conv, ops.ConvTranspose, ops.Pooling, ops.Resize
MOST_PLANAR_CHANNELS = 4
"""A convolution reads so few channels as they come, which saves transposing the model's input."""
WIDE_WINDOW = 15
"""Pooling fills vectors from a line of one such, so it needs no transposition either."""


def choose_layout(graph: Graph) -> Graph:
    return _Arranger(graph).run()


def _plain(rank: int) -> Order:
    return tuple(range(rank))


class _Arranger(Rewriter):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._orders: dict[Value, Order] = {}
        """By the old graph's values, where the order isn't plain."""
        self._copies: dict[tuple[Value, Order], Value] = {}

    def output(self, value: Value) -> Value:
        return self._stored(value, _plain(len(self._orders[value]))) if value in self._orders else self.new(value)

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        # An image operator knows its operand's rank, even where nothing before it does.
        ranked = (*node.inputs[isinstance(node.op, ops.ImageOp) :], *node.outputs)
        arranged = self._arranged(node) if all(value.type.known_shape is not None for value in ranked) else None
        if arranged is None:
            return self.g.apply_all(node.op, *map(self.output, node.inputs))
        result, order = arranged
        if order != _plain(len(order)):
            self._orders[node.outputs[0]] = order
        return [result]

    def _arranged(self, node: Node) -> tuple[Value, Order] | None:
        """The stored result and its order, if the operator can work on other than plain operands."""
        if not node.inputs or len(node.outputs) != 1:
            return None
        g, op, x = self.g, node.op, node.inputs[0]
        if isinstance(op, ops.ImageOp):
            has_kernel = op.spatial_rank == 2 or (op.spatial_rank <= 3 and isinstance(op, OF_ANY_RANK))
            return self._image_op(op, node) if has_kernel and node.outputs[0].type.dtype == FLOAT32 else None
        order = self._order(x)
        match op:
            case ops.Transpose():
                return self.new(x), tuple(order[axis] for axis in op.order)
            case ops.ShapeOf() if x in self._orders:
                return g.apply(ops.TransposedShapeOf(order), self.new(x)), ()
            case ops.Cast():
                return g.apply(op, self.new(x)), order
            case ops.Elementwise():
                order = self._common_order(node)
                return g.apply(op, *(self._stored(value, order) for value in node.inputs)), order
            case ops.Concat():
                order = self._common_order(node)
                return g.apply(replace(op, axis=order[op.axis]), *(self._stored(v, order) for v in node.inputs)), order
            case ops.Slice() if x in self._orders:
                axes, indexed = (tuple(order[axis] for axis in axes) for axes in (op.axes, op.indexed_axes))
                bounds = map(self.output, node.inputs[1:])
                return g.apply(replace(op, axes=axes, indexed_axes=indexed), self.new(x), *bounds), order
            case ops.Unflatten() if x in self._orders:
                axis, gained = x.type.axis(op.axis), len(op.sizes) - 1
                moved = [place + gained * (place > order[axis]) for place in order]
                moved[axis : axis + 1] = range(order[axis], order[axis] + gained + 1)
                return g.apply(replace(op, axis=order[axis]), self.new(x)), tuple(moved)
            case ops.Flatten() if x in self._orders:
                return self._flattened(x, x.type.axis(op.first), x.type.axis(op.last) + 1)
            case ops.Softmax() if order:
                last = len(order) - 1
                order = tuple(last if place == order[op.axis] else place - (place > order[op.axis]) for place in order)
                return g.apply(replace(op, axis=-1), self._stored(x, order)), order
            case ops.ExpectSize():
                return g.apply(replace(op, axis=order[op.axis]), self.new(x)), order
            case ops.Reduce() if x in self._orders:
                gone = tuple(order[axis] for axis in op.reduced_axes(x.type))
                kept = [place for place in order if op.keep_dims or place not in gone]
                return g.apply(replace(op, axes=gone), self.new(x)), tuple(map(sorted(kept).index, kept))
            case ops.ArgBest() if x in self._orders:
                kept = [place for place in order if op.keep_dims or place != order[op.axis]]
                return g.apply(replace(op, axis=order[op.axis]), self.new(x)), tuple(map(sorted(kept).index, kept))
            case ops.Gather() if x in self._orders and node.inputs[1].type.rank == 1:
                return g.apply(replace(op, axis=order[op.axis]), self.new(x), self.output(node.inputs[1])), order
            case ops.Pad() if x in self._orders:
                known = [value.constant for value in node.inputs[1:3] if value.constant is not None]
                if len(known) == 2:
                    widths = (g.constant(vector[list(ops.inverse_order(order))]) for vector in known)
                    return g.apply(op, self.new(x), *widths, self.output(node.inputs[3])), order
        return None

    def _flattened(self, x: Value, first: int, stop: int) -> tuple[Value, Order] | None:
        """Axes that are stored side by side are merged where they are, as in a channel shuffle."""
        order, lost = self._orders[x], stop - first - 1
        start = min(order[first:stop])
        if max(order[first:stop]) != start + lost:
            return None
        stored = self._stored(x, (*order[:first], *range(start, start + lost + 1), *order[stop:]))
        kept = (place - lost * (place > start) for place in (*order[:first], start, *order[stop:]))
        return self.g.apply(ops.Flatten(start, start + lost), stored), tuple(kept)

    def _image_op(self, op: ops.ImageOp, node: Node) -> tuple[Value, Order] | None:
        if op.layout is not Layout.CHANNELS_FIRST:
            return None
        x, others = node.inputs[0], list(map(self.output, node.inputs[1:]))
        if isinstance(op, ops.Pool) and x not in self._orders and op.window.sizes[-1] >= WIDE_WINDOW:
            return self._pooled_planes(op, self.new(x)), _plain(op.spatial_rank + 2)
        last = (0, op.spatial_rank + 1, *range(1, op.spatial_rank + 1))
        is_dense = isinstance(op, ops.Conv) and op.groups == 1 and others[0].type.known_shape is not None
        if (
            is_dense
            and op.spatial_rank == 2
            and x not in self._orders
            and x.type.dtype == FLOAT32
            and others[0].type.shape[1] <= MOST_PLANAR_CHANNELS
        ):
            return self.g.apply(replace(op, layout=Layout.FIRST_TO_LAST), self.new(x), *others), last
        return self.g.apply(replace(op, layout=Layout.CHANNELS_LAST), self._stored(x, last), *others), last

    def _pooled_planes(self, op: ops.Pool, x: Value) -> Value:
        """Each channel is an image of its own."""
        g, x = self.g, self.g.expect(x, [-1] * (op.spatial_rank + 2), "the input")
        y = g.apply(replace(op, layout=Layout.CHANNELS_LAST), g.unsqueeze(g.apply(ops.Flatten(0, 1), x), -1))
        return g.reshape(y, [g.sizes(x, 0, 2), g.sizes(y, 1, -1)])

    def _order(self, value: Value) -> Order:
        return self._orders.get(value) or _plain(value.type.rank)

    def _common_order(self, node: Node) -> Order:
        rank = node.outputs[0].type.rank
        return next((self._orders[x] for x in node.inputs if len(self._orders.get(x, ())) == rank > 0), _plain(rank))

    def _stored(self, value: Value, order: Order) -> Value:
        """The value under `order`. One of lower rank gets leading axes, as it would in broadcasting."""
        if (value, order) not in self._copies:
            self._copies[value, order] = self._reorder(value, order)
        return self._copies[value, order]

    def _reorder(self, value: Value, order: Order) -> Value:
        stored, rank = self.new(value), len(order)
        if value.type.known_shape is None:
            return self.g.transpose(stored, ops.inverse_order(order))
        missing = rank - value.type.rank
        current = (*range(missing), *(place + missing for place in self._order(value)))
        if current == order or (missing and all(size == 1 for size in value.type.shape)):
            return stored
        moves = tuple(current[axis] for axis in ops.inverse_order(order))
        if stored.constant is not None:
            return self.g.constant(stored.constant.reshape((1,) * missing + stored.constant.shape).transpose(moves))
        if missing:
            stored = self.g.apply(ops.Unsqueeze(), stored, self.g.integers([0] * missing))
        moved = [axis for axis in moves if stored.type.shape[axis] not in (1,)]
        return self.g.apply(ops.TransposedView(moves) if moved == sorted(moved) else ops.Transpose(moves), stored)
