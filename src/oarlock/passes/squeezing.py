"""Drops the axes of size 1 that Paddle puts around each 1-D operator.

They would stand between a convolution and its batch norm, its epilogue and the layout of the next one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.ir import Graph, Node, Value
from oarlock.passes.rewriter import Rewriter


def squeeze_signals(graph: Graph) -> Graph:
    return _Squeezer(graph).run() if any(map(_added_axes, graph.nodes)) else graph


class _Signal(NamedTuple):
    """What a value is without some `axes`."""

    value: Value
    axes: tuple[int, ...]
    is_filtered: bool = False
    """Whether it follows from an image operator. Other arithmetic may fuse better where it stands."""


def _added_axes(node: Node) -> tuple[int, ...]:
    """Those that the node adds to a batch of signals."""
    if not isinstance(node.op, ops.Unsqueeze) or len(node.inputs[0].type.known_shape or ()) != 3:
        return ()
    is_new, positions = [False] * 3, node.inputs[1].constant
    for position in () if positions is None else positions.reshape(-1).tolist():
        is_new.insert(position % (len(is_new) + 1), True)
    return tuple(np.flatnonzero(is_new).tolist())


class _Squeezer(Rewriter):
    """Builds both forms of a value. The one that nothing reads is dropped."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._signals: dict[Value, _Signal] = {}
        """By the old graph's values."""

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if axes := _added_axes(node):
            self._signals[node.outputs[0]] = _Signal(inputs[0], axes)
        elif node.inputs and (x := self._signals.get(node.inputs[0])):
            if isinstance(node.op, ops.Squeeze):
                if node.op.axes and set(map(inputs[0].type.axis, node.op.axes)) == set(x.axes):
                    return [x.value]
            elif y := self._on_signal(node, x, inputs[1:]):
                self._signals[node.outputs[0]] = _Signal(y, x.axes, x.is_filtered or isinstance(node.op, ops.ImageOp))
                return [self.g.unsqueeze(y, *x.axes)]
        return super().rewrite(node, inputs)

    def _on_signal(self, node: Node, x: _Signal, others: list[Value]) -> Value | None:
        g, op, rank = self.g, node.op, 3 + len(x.axes)
        arrays = [value.constant for value in others if value.constant is not None]
        if len(arrays) < len(others):
            return None
        if isinstance(op, ops.ImageOp) and len(x.axes) == 1:
            axis = x.axes[0] - (1 if op.layout is ops.Layout.CHANNELS_LAST else 2)
            if axis in (0, 1) and (along := _along_other(op, axis)):
                return g.apply(along, x.value, *(g.constant(weights.squeeze(2 + axis)) for weights in arrays))
        elif isinstance(op, ops.Pad):
            if not any(widths.reshape(-1)[list(x.axes)].any() for widths in arrays[:2]):
                return g.apply(op, x.value, *(g.constant(np.delete(w, x.axes)) for w in arrays[:2]), others[2])
        elif isinstance(op, ops.Elementwise) and x.is_filtered and all(array.ndim <= rank for array in arrays):
            arrays = [array.reshape((1,) * (rank - array.ndim) + array.shape) for array in arrays]
            if all(array.shape[axis] == 1 for array in arrays for axis in x.axes):
                return g.apply(op, x.value, *(g.constant(array.squeeze(x.axes)) for array in arrays))
        return None


def _along_other(op: ops.ImageOp, axis: int) -> ops.ImageOp | None:
    """The 1-D operator, if a 2-D one leaves an `axis` of size 1 as it is."""
    kept = slice(1 - axis, 2 - axis)
    if isinstance(op, ops.AdaptivePool) and op.counts[axis] == 1:
        return replace(op, counts=op.counts[kept])
    if not isinstance(op, ops.Conv | ops.ConvTranspose | ops.Pool):
        return None
    window = op.window
    if window.sizes[axis] > 1 or window.before[axis] or window.after[axis]:
        return None
    if isinstance(op, ops.ConvTranspose):
        if op.count(axis, 1) != 1:
            return None
        op = replace(op, extra=op.extra[kept], output_size=op.output_size[kept])
    return replace(op, window=window.along(kept))
