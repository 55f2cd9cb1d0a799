"""Normalisation, with the scale and the bias that follow it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.ir import UNKNOWN, TensorType, Value
from oarlock.ir.patterns import made_by
from oarlock.writers.common.epsilon import LARGEST_EPSILON, with_small_epsilon
from oarlock.writers.paddle.formulas import FORMULAS
from oarlock.writers.paddle.operands import channel_vector
from oarlock.writers.paddle.translator import RULES, Translator


@FORMULAS.register(("multiply", "x", "factor"))
@FORMULAS.register(("add", ("multiply", "x", "factor"), "bias"))
def scaled_batch_norm(t: Translator, x: Value, factor: Value, bias: Value | None = None) -> Value | None:
    """Caffe has a layer of its own for the scale and the bias."""
    if not (made := made_by(x, ops.BatchNorm)):
        return None
    norm, (unnormed, ones, zeros, *statistics) = made
    if ones.constant is None or zeros.constant is None or (ones.constant != 1).any() or zeros.constant.any():
        return None
    scale, shift = channel_vector(t, factor, x, norm.axis), channel_vector(t, bias, x, norm.axis) if bias else zeros
    return scale and shift and t.apply(norm, unnormed, scale, shift, *statistics)


@FORMULAS.register(("add", ("multiply", "x", "factor"), "bias"))
def scaled_layer_norm(t: Translator, x: Value, factor: Value, bias: Value) -> Value | None:
    made = made_by(x, ops.LayerNorm)
    if not made or not 0 < x.type.axis(made[0].first_axis) == x.type.rank - 1:
        return None
    scale, shift = channel_vector(t, factor, x, -1), channel_vector(t, bias, x, -1)
    return scale and shift and layer_norm(t, made[0], *made[1], scale, shift)


@RULES.register(ops.BatchNorm)
def batch_norm(t: Translator, op: ops.BatchNorm, x: Value, *statistics: Value) -> Value:
    axis, rank = x.type.axis(op.axis), x.type.rank
    if not 2 <= rank <= 5 or axis != 1:  # oneDNN fails on channels that come last.
        sizes = t.reduce("prod", t.concat(0, t.integers([1]), t.sizes(x, axis + 1)), 0)
        rows = t.reshape(x, [-1, t.size(x, axis), sizes])
        return t.reshape(t.apply(replace(op, axis=1), rows, *statistics), t.shape(x))
    if not 0 <= np.float32(op.epsilon) <= LARGEST_EPSILON:
        return t.apply(replace(op, epsilon=0.0), x, *statistics[:3], t.add(statistics[3], op.epsilon))
    inputs = dict(zip(("X", "Scale", "Bias", "Mean", "Variance"), (x, *statistics), strict=True))
    return t.call_all(
        "batch_norm",
        inputs,
        {"Y": t.result.type} | dict.fromkeys(("SavedMean", "SavedVariance"), _unread(x, 1)),
        {"MeanOut": "Mean", "VarianceOut": "Variance"},
        epsilon=float(op.epsilon),
        momentum=0.9,
        data_layout="NCHW",
        is_test=True,
        use_global_stats=True,
        trainable_statistics=False,
    )[0]


@RULES.register(ops.LayerNorm)
def layer_norm(t: Translator, op: ops.LayerNorm, x: Value, *weights: Value) -> Value:
    if (axis := x.type.axis(op.first_axis)) == 0:
        row = t.unsqueeze(x, 0)
        return t.apply(ops.Squeeze((0,)), t.apply(ops.LayerNorm(op.epsilon, 1), row))
    factor, epsilon = with_small_epsilon(op.epsilon)
    x = x if factor == 1 else t.multiply(x, factor)
    inputs = dict(zip(("X", "Scale", "Bias"), (x, *weights), strict=False))
    outputs = {"Y": t.result.type} | dict.fromkeys(("Mean", "Variance"), _unread(x, axis))
    return t.call_all("layer_norm", inputs, outputs, epsilon=float(epsilon), begin_norm_axis=axis)[0]


def _unread(x: Value, rank: int) -> TensorType:
    return TensorType(x.type.dtype, (UNKNOWN,) * rank)


@RULES.register(ops.Softmax)
def softmax(t: Translator, op: ops.Softmax, x: Value) -> Value:
    return t.call("softmax", {"X": x}, axis=op.axis)
