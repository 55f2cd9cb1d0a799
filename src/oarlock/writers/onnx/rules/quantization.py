"""`QuantizeLinear` and `DequantizeLinear`."""

from __future__ import annotations

import math

import numpy as np
from onnx import TensorProto

from oarlock import ops
from oarlock.ir import FLOAT32, INT8, INT32, Value
from oarlock.writers.common.int8_layers import Int8Layer
from oarlock.writers.common.quantization import Rounding, as_int8, rounding_of
from oarlock.writers.onnx.calls import Call
from oarlock.writers.onnx.translator import RULES, Translator

_LARGEST_SAFE_WEIGHT = 64
"""Without VNNI, x86 kernels add two products of a uint8 input and an int8 weight in 16 bits, which saturate."""
_LEAST_RESULTS = {"Relu": 0, "Sigmoid": 0, "HardSigmoid": 0, "Softmax": 0, "HardSwish": -0.375}
_KEEP_THE_LEAST = ("MaxPool", "GlobalMaxPool", "GlobalAveragePool", "Reshape", "Transpose")


def _least(x: Value) -> float:
    """A number that no item is below."""
    while (node := x.producer) and isinstance(node.op, Call):
        if node.op.function not in _KEEP_THE_LEAST:
            return _LEAST_RESULTS.get(node.op.function, -math.inf)
        x = node.inputs[0]
    return -math.inf


def _pair(g: Translator, rounding: Rounding, scale: float) -> Value:
    """The levels times `scale`. Halves go to even, whatever the source does with them."""
    x, op, step, shape = rounding.x, rounding.op, rounding.step, rounding.x.type.known_shape
    if op.highest < 127 or (op.lowest > -128 and _least(x) < op.lowest * step):
        x = g.call("Clip", x, *(g.number(level * step, FLOAT32) for level in (op.lowest, op.highest)), shape=shape)
    zero = g.constant(0, INT8)
    levels = g.call("QuantizeLinear", x, g.number(step, FLOAT32), zero, dtype=INT8, shape=shape)
    return g.call("DequantizeLinear", levels, g.number(scale, FLOAT32), zero, dtype=FLOAT32, shape=shape)


def _rounded(g: Translator, rounding: Rounding) -> Value:
    """For a float kernel. Straight after `DequantizeLinear`, ONNX Runtime would quantise that one's weights."""
    return g.multiply(_pair(g, rounding, 1), rounding.step)


def _float_weights(g: Translator, levels: Value, step: Value) -> Value:
    """For a float kernel: runtimes compute them once. After only one cast, OpenVINO would pick an int8 kernel."""
    wide = g.call("Cast", levels, dtype=INT32, shape=levels.type.shape, to=TensorProto.INT32)
    return g.multiply(g.cast(wide, FLOAT32), step)


@RULES.register(ops.Dequantize)
def dequantize(g: Translator, op: ops.Dequantize, levels: Value, step: Value) -> Value | None:
    if (rounding := rounding_of(g.untranslated(levels), step)) and rounding.steps.axis is None:
        return _rounded(g, rounding)
    stored = as_int8(levels)
    return _float_weights(g, stored, step) if stored and step.type.dtype == FLOAT32 else None


@RULES.register(Int8Layer)
def int8_layer(g: Translator, op: Int8Layer, x: Value, levels: Value, steps: Value) -> Value:
    vector = np.asarray(steps.constant)
    axis, scale = (None, g.constant(vector[0])) if (vector == vector[0]).all() else (op.axis, steps)
    # OpenVINO is wrong on a quantised transposed convolution.
    if isinstance(op.product, ops.ConvTranspose) or (axis is not None and g.opset < 13):
        return g.apply(op.product, _rounded(g, op.rounding(x)), op.float_weights(g, levels, steps))
    wide, zero = np.asarray(levels.constant, int), 0
    if np.abs(wide).max() > _LARGEST_SAFE_WEIGHT:
        levels, zero = g.constant(wide + 128, np.uint8, levels.name), 128
    zeros = g.constant(np.full(() if axis is None else len(vector), zero), levels.type.dtype)
    weights = g.call("DequantizeLinear", levels, scale, zeros, dtype=FLOAT32, shape=levels.type.shape, axis=axis)
    return g.apply(op.product, _pair(g, op.rounding(x), op.step), weights)
