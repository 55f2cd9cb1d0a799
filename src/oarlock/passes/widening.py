"""Lets a transposed convolution whose windows lie side by side compute several pixels of a window as one wide pixel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.constant_budget import afford_constant
from oarlock.ir import Array, Graph, Node, Op, Value
from oarlock.ops.window import POINTWISE
from oarlock.passes.rewriter import Rewriter

SMALL_WINDOW = 8
"""Results. One vector holds them all, which is worth moving them to their rows afterwards."""


def widen_transposed(graph: Graph) -> Graph:
    return _Widener(graph).run() if any(isinstance(_head(node), ops.ConvTranspose) for node in graph.nodes) else graph


def _head(node: Node) -> Op | None:
    return node.op.head if isinstance(node.op, ops.Fused) else node.op


def _tiles(op: ops.ConvTranspose, axis: int) -> bool:
    if op.layout is not ops.Layout.CHANNELS_LAST or op.spatial_rank != 2 or op.groups != 1 or op.output_size:
        return False
    window = op.window
    cuts = window.same or window.before[axis] or window.after[axis] or any(op.extra[axis : axis + 1])
    return window.sizes[axis] == window.strides[axis] > 1 and window.dilations[axis] == 1 and not cuts


class _Widener(Rewriter):
    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        g, op = self.g, _head(node)
        arrays = [value.constant for value in inputs[1:] if value.constant is not None]
        if not isinstance(op, ops.ConvTranspose) or not _tiles(op, 1) or len(arrays) < len(inputs) - 1:
            return super().rewrite(node, inputs)
        (weights, *operands), window = arrays, op.window
        channels, rows, columns = weights.shape[1:]
        are_by_channel = all(x.size == 1 or x.size == x.shape[-1] == channels for x in operands)
        if node.outputs[0].type.rank != 4 or not are_by_channel or not afford_constant(weights.nbytes):
            return super().rewrite(node, inputs)

        def widened(wide: Op, weights: Array, pixels: int) -> Value:
            constants = map(g.constant, [weights, *(np.tile(x, pixels) if x.size > 1 else x for x in operands)])
            return g.apply(
                replace(node.op, head=wide) if isinstance(node.op, ops.Fused) else wide, inputs[0], *constants
            )

        if _tiles(op, 0) and weights[0].size <= SMALL_WINDOW:
            wide = ops.Conv(POINTWISE, layout=op.layout, on_levels=op.on_levels)
            y = widened(wide, weights.transpose(2, 3, 1, 0).reshape(weights[0].size, -1, 1, 1), rows * columns)
            y = g.apply(ops.Flatten(1, 2), g.transpose(g.apply(ops.Unflatten(3, (rows, -1)), y), (0, 1, 3, 2, 4)))
        else:
            by_row = replace(op, window=replace(window, sizes=(rows, 1), strides=(window.strides[0], 1)))
            y = widened(by_row, weights.transpose(0, 3, 1, 2).reshape(-1, columns * channels, rows, 1), columns)
        return [g.apply(ops.Flatten(2, 3), g.apply(ops.Unflatten(3, (columns, -1)), y))]
