"""Uses the linearity of pointwise convolutions to do less work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.constant_budget import afford_constant
from oarlock.ir import FLOAT32, INT8, Array, Graph, Node, Value
from oarlock.ir.patterns import made_by, operands_of
from oarlock.passes.rewriter import Rewriter

GLOBAL_MEAN = ops.AdaptivePool("mean", (1, 1))
_ADD, _MULTIPLY = ops.Elementwise("add"), ops.Elementwise("multiply")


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


def _by_channel(value: Value) -> Array | None:
    """As [channels, 1, 1], if it is a constant with an item for each channel of an image."""
    array = value.constant
    if array is None or array.ndim > 4 or array.shape[-3:] != (array.size, 1, 1):
        return None
    return array.reshape(-1, 1, 1)


def _layer(y: Value) -> _Layer | None:
    inner = [y]
    bias: Array = np.empty(0, FLOAT32)
    if (terms := operands_of(y, _ADD)) and (constant := _by_channel(terms[1])) is not None:
        bias, inner = constant, [terms[0], y]
    if not (made := made_by(inner[0], ops.Conv)) or (op := made[0]).groups != 1 or op.spatial_rank != 2:
        return None
    x, weights = made[1][0], made[1][1].constant
    if weights is None or op.on_levels or y.type.dtype != FLOAT32 or op.layout is not ops.Layout.CHANNELS_FIRST:
        return None
    return _Layer(op, x, weights, bias, tuple(inner)) if bias.size in (0, len(weights)) else None


def _widens(node: Node) -> bool:
    """Whether it is a dense pointwise convolution, of floats or of levels, that adds channels."""
    if not isinstance(op := node.op, ops.Conv) or op.groups != 1 or op.layout is not ops.Layout.CHANNELS_FIRST:
        return False
    weights, is_plain = node.inputs[1].constant, op.window.is_pointwise and node.outputs[0].type.dtype == FLOAT32
    return is_plain and weights is not None and weights.ndim == 4 and weights.shape[1] < len(weights)


def _is_affine(node: Node) -> bool:
    return node.op in (_ADD, _MULTIPLY) and _by_channel(node.inputs[1]) is not None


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
        nodes: list[Node] = []
        while (node := (nodes[-1].inputs[0] if nodes else x).producer) and (_widens(node) or _is_affine(node)):
            nodes.append(node)
        while nodes and not _widens(nodes[-1]):
            nodes.pop()
        source = self.new(nodes[-1].inputs[0] if nodes else x)
        mean = self.g.apply(GLOBAL_MEAN, self.g.elementwise("widen", source) if source.type.dtype == INT8 else source)
        for node in reversed(nodes):
            mean = self.g.apply(node.op, mean, self.new(node.inputs[1]))
        return mean

    def _apply(self, op: ops.Conv, x: Value, weights: Array, bias: Array) -> Value:
        y = self.g.apply(op, x, self.g.constant(weights, FLOAT32))
        return self.g.add(y, self.g.constant(bias, FLOAT32)) if bias.size else y
