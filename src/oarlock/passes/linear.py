"""Uses the linearity of pointwise convolutions to do less work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.constant_budget import afford_constant
from oarlock.ir import FLOAT32, Array, Graph, Node, Value
from oarlock.ir.patterns import made_by, operands_of
from oarlock.passes.rewriter import Rewriter

GLOBAL_MEAN = ops.AdaptivePool("mean", (1, 1))


def reorder_linear(graph: Graph) -> Graph:
    return _Reorderer(graph).run()


class _Layer(NamedTuple):
    """A dense convolution with constant weights, and perhaps a bias."""

    op: ops.Conv
    x: Value
    weights: Array
    bias: Array
    """[channels, 1, 1], or empty."""
    inner: tuple[Value, ...]
    """Its results, before and after the bias."""


def _layer(y: Value) -> _Layer | None:
    inner = [y]
    bias: Array = np.empty(0, FLOAT32)
    if (terms := operands_of(y, ops.Elementwise("add"))) and (constant := terms[1].constant) is not None:
        if constant.ndim > 4 or constant.shape[-3:] != (constant.size, 1, 1):
            return None
        bias, inner = constant.reshape(-1, 1, 1), [terms[0], y]
    if not (made := made_by(inner[0], ops.Conv)) or (op := made[0]).groups != 1 or op.spatial_rank != 2:
        return None
    x, weights = made[1][0], made[1][1].constant
    if weights is None or op.on_levels or y.type.dtype != FLOAT32 or op.layout is not ops.Layout.CHANNELS_FIRST:
        return None
    return _Layer(op, x, weights, bias, tuple(inner)) if bias.size in (0, len(weights)) else None


class _Reorderer(Rewriter):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._uses = graph.use_counts()

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op == GLOBAL_MEAN:
            return [self._mean(node.inputs[0])]
        second = _layer(node.outputs[0]) if isinstance(node.op, ops.Conv) and node.op.window.is_pointwise else None
        if second and (first := _layer(second.x)) and all(self._uses[value] == 1 for value in first.inner):
            matrix, depth = second.weights[:, :, 0, 0].astype(np.float64), first.weights[0].size
            size = len(matrix) * depth
            if size < first.weights.size + matrix.size and afford_constant(size * FLOAT32.itemsize):
                bias = np.tensordot(matrix, first.bias, 1) if first.bias.size else first.bias
                return [self._apply(first.op, self.new(first.x), np.tensordot(matrix, first.weights, 1), bias)]
        return super().rewrite(node, inputs)

    def _mean(self, x: Value) -> Value:
        """The mean of a pointwise convolution is the convolution of the mean, which may have far fewer channels."""
        layers = []
        while (layer := _layer(x)) and layer.op.window.is_pointwise and layer.weights.shape[1] < len(layer.weights):
            layers.append(layer)
            x = layer.x
        mean = self.g.apply(GLOBAL_MEAN, self.new(x))
        for layer in reversed(layers):
            mean = self._apply(layer.op, mean, layer.weights, layer.bias)
        return mean

    def _apply(self, op: ops.Conv, x: Value, weights: Array, bias: Array) -> Value:
        y = self.g.apply(op, x, self.g.constant(weights, FLOAT32))
        return self.g.add(y, self.g.constant(bias, FLOAT32)) if bias.size else y
