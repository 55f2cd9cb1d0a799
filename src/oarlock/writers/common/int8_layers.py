"""Finds the layers that an int8 kernel can run, and folds their batch norm into their steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, INT8, Array, Graph, Node, Op, Origin, TensorType, Value
from oarlock.ir.patterns import made_by, operands_of, sole_readers
from oarlock.ops import Emitter
from oarlock.ops.quantization import is_quantized
from oarlock.passes.rewriter import Rewriter
from oarlock.writers.common.quantization import Rounding, Scales, as_int8, rounding_of, scales_along
from oarlock.writers.common.quantized_form import channel_axes, in_quantized_form

_LARGEST_BIAS = 2**30
"""In steps of the product. Runtimes may hold a bias as an int32."""
_LEAST_STEP = 1e-20


class Int8Layer(Op):
    """A product of a rounded input and quantised weights. Operands: the input, the levels, and a step a channel."""

    product: Op
    quantize: ops.Quantize
    step: float
    """The input's."""
    axis: int
    """Of the levels, where the steps lie."""

    def infer(self, x: TensorType, levels: TensorType, steps: TensorType) -> tuple[TensorType, ...]:
        return self.product.result_types([x, TensorType(FLOAT32, levels.shape)])

    def rounding(self, x: Value) -> Rounding:
        return Rounding(x, self.quantize, Scales(np.array([self.step], FLOAT32), None))

    def float_weights(self, g: Emitter, levels: Value, steps: Value) -> Value:
        return g.apply(ops.Dequantize(), levels, g.align(steps, levels, self.axis))


def with_int8_layers(graph: Graph) -> Graph:
    return _Finder(in_quantized_form(graph)).run() if is_quantized(graph) else graph


class _Layer(NamedTuple):
    op: Int8Layer
    origin: Origin
    x: Value
    weights: Value
    result_axis: int
    steps: Array
    """They may be negative or 0 so far."""
    bias: Array


class _Finder(Rewriter):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._readers = sole_readers(graph)
        self._layers: dict[Value, _Layer] = {}

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        layer = (self._started(node, *inputs) if len(inputs) == 2 else None) or self._extended(node)
        if layer:
            self._layers[node.outputs[0]] = layer
        results = [self._emit(layer)] if layer else super().rewrite(node, inputs)
        for old, new in zip(node.outputs, results, strict=True):
            new.name = old.name
        return results

    def _started(self, node: Node, x: Value, weights: Value) -> _Layer | None:
        axes = channel_axes(node.op, x, weights)
        rounded, stored = made_by(x, ops.Dequantize), made_by(weights, ops.Dequantize)
        if not (axes and rounded and stored):
            return None
        rounding, levels, scales = rounding_of(*rounded[1]), as_int8(stored[1][0]), scales_along(*stored[1][::-1])
        if not (rounding and levels and scales) or scales.axis not in (None, axes[1]):
            return None
        channels = np.asarray(levels.constant).shape[axes[1]]
        x, steps = rounding.x, np.resize(scales.vector, channels).astype(np.float64)
        if rounding.steps.axis is None:
            step = rounding.steps.vector.item()
        elif isinstance(node.op, ops.Conv) and (rounding.steps.axis, len(rounding.steps.vector)) == (1, node.op.groups):
            # Each channel of the result reads one of the input, so its step can take that one's in.
            x, step = self.g.multiply(x, operands_of(rounded[1][0], rounding.op)[1]), 1.0
            steps *= rounding.steps.vector.repeat(channels // node.op.groups)
        else:
            return None
        op = Int8Layer(node.op, rounding.op, step, axes[1])
        return _checked(_Layer(op, node.origin, x, levels, axes[0], steps, np.zeros(channels)))

    def _extended(self, node: Node) -> _Layer | None:
        """The layer before a node, with the node taken in."""
        if not node.inputs or (x := node.inputs[0]) not in self._layers or x not in self._readers:
            return None
        layer = self._layers[x]
        if node.op == ops.Elementwise("add"):
            offsets = scales_along(node.inputs[1], x)
            is_bias = offsets and offsets.axis in (None, layer.result_axis)
            return _checked(layer._replace(bias=layer.bias + offsets.vector)) if offsets and is_bias else None
        if not isinstance(node.op, ops.BatchNorm) or x.type.axis(node.op.axis) != layer.result_axis:
            return None
        if any(value.constant is None for value in node.inputs[1:]):
            return None
        scale, bias, mean, variance = (np.asarray(value.constant, np.float64) for value in node.inputs[1:])
        with np.errstate(all="ignore"):
            factors = scale / np.sqrt(variance + node.op.epsilon)
            return _checked(layer._replace(steps=layer.steps * factors, bias=(layer.bias - mean) * factors + bias))

    def _emit(self, layer: _Layer) -> Value:
        g = self.g
        g.origin = layer.origin
        steps = np.maximum(np.abs(layer.steps), np.abs(layer.bias) / (layer.op.step * _LARGEST_BIAS) + _LEAST_STEP)
        levels = g.constant(_levels(layer, layer.steps / steps), INT8, layer.weights.name)
        y = g.apply(layer.op, layer.x, levels, g.constant(steps, FLOAT32))
        bias = layer.bias.reshape(-1, *[1] * (y.type.rank - layer.result_axis - 1))
        return g.add(y, g.constant(bias, FLOAT32, f"{layer.origin.name}.bias")) if bias.any() else y


def _levels(layer: _Layer, factors: Array) -> Array:
    levels = np.asarray(layer.weights.constant)
    return np.asarray(np.rint(levels * factors.reshape(-1, *[1] * (levels.ndim - layer.op.axis - 1))))


def _checked(layer: _Layer) -> _Layer | None:
    """Kernels want positive steps, so the levels take the signs, which -128 can't."""
    is_usual = (np.abs([layer.steps, layer.bias]) < 1e18).all() and layer.op.step > _LEAST_STEP
    return layer if is_usual and _levels(layer, np.sign(layer.steps)).max() <= 127 else None
