"""The layers that can work in 8 bits: convolutions and matrix products with constant weights."""

from __future__ import annotations

import math
from typing import TypeAlias, cast

import numpy as np

from oarlock import ops
from oarlock.frozen import Frozen
from oarlock.ir import FLOAT32, Array, Graph, Node, Value

Source: TypeAlias = tuple[Value, int]
"""A tensor, and how many axes follow its channels. Layers with the same source share its levels."""


class Layer(Frozen, eq=False):
    node: Node

    @property
    def x(self) -> Value:
        return self.node.inputs[0]

    @property
    def weights(self) -> Array:
        return cast("Array", self.node.inputs[1].constant)

    @property
    def groups(self) -> int:
        op = self.node.op
        return op.groups if isinstance(op, ops.Conv | ops.ConvTranspose) else 1

    @property
    def trailing_axes(self) -> int:
        """How many follow the channels, in the input and in the result."""
        op = self.node.op
        return op.spatial_rank if isinstance(op, ops.ImageOp) and op.layout is ops.Layout.CHANNELS_FIRST else 0

    @property
    def source(self) -> Source:
        return self.x, self.trailing_axes

    @property
    def is_transposed(self) -> bool:
        return isinstance(self.node.op, ops.ConvTranspose)

    @property
    def is_dense(self) -> bool:
        return self.groups == 1 and not self.is_transposed

    @property
    def is_depthwise(self) -> bool:
        return self.groups == self.channels > 1

    @property
    def channels(self) -> int:
        """Of the input."""
        return int(self.weights.shape[1] * self.groups if isinstance(self.node.op, ops.Conv) else len(self.weights))

    @property
    def multiplications_per_row(self) -> float:
        """Of the input, and leaving out what happens at an image's edges."""
        op = self.node.op
        return self.weights.size / (math.prod(op.window.strides) if isinstance(op, ops.Conv) else 1)

    @property
    def takes_shift(self) -> bool:
        """Whether each result meets all of its weights, so that a bias can undo a shift of the input."""
        if not isinstance(op := self.node.op, ops.Conv):
            return not self.is_transposed
        window = op.window
        # A strided window may overhang an image that is smaller than itself, or any image if its count is rounded up.
        rounds_up = window.rounding in (ops.Rounding.CEIL, ops.Rounding.TRUNCATE_UP)
        overhangs = max(window.strides) > 1 and (rounds_up or max(window.sizes) > 1)
        return not (overhangs or any(window.before + window.after) or (window.same and max(window.sizes) > 1))

    @property
    def filters(self) -> Array:
        """The weights as [groups, a group's outputs, its inputs, taps]."""
        grouped = self.weights.reshape(self.groups, -1, self.weights.shape[1], math.prod(self.weights.shape[2:]))
        return grouped if isinstance(self.node.op, ops.Conv) else grouped.swapaxes(1, 2)

    def as_weights(self, filters: Array) -> Array:
        """The inverse of `filters`."""
        grouped = filters if isinstance(self.node.op, ops.Conv) else filters.swapaxes(1, 2)
        return np.ascontiguousarray(grouped).reshape(self.weights.shape)

    def along_inputs(self, vector: Array) -> Array:
        """Shaped to broadcast with `filters`."""
        return vector.reshape(self.groups, 1, -1, 1).astype(FLOAT32)

    def along_outputs(self, steps: Array) -> Array:
        """Shaped to broadcast with the weights."""
        return steps.reshape(-1, *[1] * (self.weights.ndim - (1 if isinstance(self.node.op, ops.Conv) else 2)))

    def along_channels(self, vector: Array) -> Array:
        """Shaped to broadcast with the input or the result."""
        return vector.reshape(-1, *[1] * self.trailing_axes).astype(FLOAT32)


def find_layers(graph: Graph) -> list[Layer]:
    """Those in loops and branches are left out."""
    return [Layer(node) for node in graph.nodes if _is_layer(node)]


def _is_layer(node: Node) -> bool:
    if not isinstance(op := node.op, ops.Conv | ops.ConvTranspose | ops.MatMul):
        return False
    x, weights = node.inputs[0], node.inputs[1].constant
    if weights is None or x.constant is not None or (isinstance(op, ops.MatMul) and weights.ndim != 2):
        return False
    return x.type.dtype == weights.dtype == FLOAT32 and weights.size > 0 and bool(np.isfinite(weights).all())
