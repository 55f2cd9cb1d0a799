"""Mathematical functions of one tensor, and other operators that treat each of its items alike."""

from __future__ import annotations

import math

from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.bfloat16 import to_bfloat16
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.activations import activation, fused_activation
from oarlock.ir import FLOAT32, Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.curves import power
from oarlock.ops.compositions.noise import noise

TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
CLASSIFIERS = {"isnan_v2": "is_nan", "isinf_v2": "is_infinite", "isfinite_v2": "is_finite"}


def _floating(g: Emitter, x: Value) -> Value:
    """A function whose results are fractions gives float32 for integers."""
    return x if x.type.dtype.kind in "fc" else g.cast(x, FLOAT32)


@imports("abs", *CLASSIFIERS)
def size_or_class(g: Emitter, op: Operator) -> None:
    op.output(
        g.elementwise(CLASSIFIERS.get(op.type, op.type), op.input()), lod=op.lod_before(releases.REDUCTIONS_DROP_LOD)
    )


@activation("sign", "floor", "ceil", "trunc", "logical_not", "bitwise_not")
@activation("negative", confirmed=False)
def exact_function(g: Emitter, op: Operator, x: Value) -> Value:
    return g.elementwise("truncate" if op.type == "trunc" else op.type, x)


@activation("erf", "exp", "expm1", "log", "log1p", "log2", "log10", "sigmoid", "sqrt", *TRIGONOMETRY)
def real_function(g: Emitter, op: Operator, x: Value) -> Value:
    keeps_integers = op.type == "exp" and op.before(releases.FRACTIONAL_EXP)
    return g.elementwise(op.type, x if keeps_integers else _floating(g, x))


@activation("logit")
def logit(g: Emitter, op: Operator, x: Value) -> Value:
    if margin := op.attribute("eps", 1e-6):
        x = g.clip(x, margin, 1 - margin)
    return g.elementwise("log", g.divide(x, g.subtract(1, x)))


@activation("round")
def round_(g: Emitter, op: Operator, x: Value) -> Value:
    function = "round_half_even" if op.since(releases.HALVES_TO_EVEN) else "round_half_away"
    decimals = op.attribute("decimals", 0)
    if decimals == 0 or x.type.dtype.kind not in "fc":
        return g.elementwise(function, x)
    there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
    unit = 10.0 ** min(abs(decimals), 308)
    return g.elementwise(back, g.elementwise(function, g.elementwise(there, x, unit)), unit)


@activation("square")
def square(g: Emitter, op: Operator, x: Value) -> Value:
    return power(g, x, 2)


@activation("reciprocal", "rsqrt")
def reciprocal(g: Emitter, op: Operator, x: Value) -> Value:
    return power(g, _floating(g, x), -1 if op.type == "reciprocal" else -0.5)


@activation("pow")
def pow_(g: Emitter, op: Operator, x: Value) -> Value:
    stated, given = op.attribute("factor", 1.0), op.scalar("FactorTensor", x)
    return g.elementwise("power", x, given) if given else power(g, x, stated)


@activation("clip")
def clip(g: Emitter, op: Operator, x: Value) -> Value:
    low, high = op.attribute("min", -math.inf), op.attribute("max", math.inf)
    return g.clip(x, op.scalar("Min", x) or low, op.scalar("Max", x) or high)


@activation("scale")
def scale(g: Emitter, op: Operator, x: Value) -> Value:
    stated_factor, stated_bias = op.attribute("scale", 1.0), op.attribute("bias", 0.0)
    factor, bias = op.scalar("ScaleTensor", x) or stated_factor, op.scalar("BiasTensor", x) or stated_bias
    if op.gives_bfloat16():
        factor, bias = (to_bfloat16(g, op, y if isinstance(y, Value) else g.number(y, FLOAT32)) for y in (factor, bias))
    if op.attribute("bias_after_scale", True):
        x = g.affine(x, factor, bias)
    else:
        x = g.affine(g.affine(x, 1, bias), factor, 0)
    op.ignore("fuse_relu", "threshold")  # Lite repeats what `activation_type` and `alpha` say.
    x = fused_activation(g, op, x)
    if op.attribute("fuse_scaleact", False):
        x = g.affine(x, op.attribute("scale1", 1.0), op.attribute("bias1", 0.0))
    return x


@activation("increment")
def increment(g: Emitter, op: Operator, x: Value) -> Value:
    return g.add(x, op.attribute("step", 1.0))


def _dropped(g: Emitter, op: Operator, x: Value, rate: float, axes: tuple[int, ...], factor: float) -> Value:
    """Tacotron, for one, keeps its dropout on at inference."""
    named = {x.type.axis(axis) for axis in axes}
    shape = [g.size(x, axis) if axis in named else 1 for axis in range(x.type.rank)] if axes else g.shape(x)
    seed = op.attribute("seed", 0) if op.attribute("fix_seed", False) else 0
    return g.where(g.less(noise(g, "uniform", shape, FLOAT32, seed), rate), 0, g.affine(x, factor))


@activation("dropout", "dropout_nd")
def dropout(g: Emitter, op: Operator, x: Value) -> Value:
    op.ignore("seed", "fix_seed", "Seed")
    scales_down = {"downgrade_in_infer": True, "downscale_in_infer": True, "upscale_in_train": False}
    scaled = op.choice("dropout_implementation", "downgrade_in_infer", scales_down)
    axes = op.ints("axis")
    if op.attribute("is_test", True) and not scaled and op.referenced("dropout_prob"):
        return x
    rate = op.attribute("dropout_prob", 0.5)
    if rate > 0 and not op.attribute("is_test", True):
        return _dropped(g, op, x, rate, axes, 1 if scaled or rate >= 1 else 1 / (1 - rate))
    return g.affine(g.dropout(x, rate, axes), 1 - rate if scaled else 1, 0)


@activation("cast")
def cast(g: Emitter, op: Operator, x: Value) -> Value:
    op.ignore("in_dtype")
    return g.cast(x, op.dtype("out_dtype"))
