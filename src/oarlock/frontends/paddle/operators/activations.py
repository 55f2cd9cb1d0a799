"""Activations. They are composed from the few functions that native kernels have, so that they fuse."""

from __future__ import annotations

import math
from collections.abc import Callable

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import Value
from oarlock.ops import Emitter
from oarlock.ops.compositions import curves
from oarlock.ops.compositions.noise import uniform_like

Activation = Callable[[Emitter, Operator, Value], Value]

LEAST_LOG_PROBABILITY = -64
"""Paddle's CPU kernel clips how far an item lies below the largest."""


def activation(*types: str, confirmed: bool = True) -> Callable[[Activation], Activation]:
    """Registers a function from `X` to `Out`, which keeps the LoD."""

    def register(function: Activation) -> Activation:
        imports(*types, confirmed=confirmed)(lambda g, op: op.output(function(g, op, op.input()), lod=op.lod()))
        return function

    return register


def _once_adjustable(op: Operator, name: str, fixed: float) -> float:
    stated = op.attribute(name, fixed)
    change = releases.FIXED_HARD_SWISH if op.type == "hard_swish" else releases.FIXED_ACTIVATIONS
    return fixed if op.since(change) else stated


def fused_activation(g: Emitter, op: Operator, x: Value, attribute: str = "activation_type") -> Value:
    """The activation that an optimiser merged into an arithmetic operator."""
    alpha = op.attribute("alpha", 6.0)
    match op.attribute(attribute, ""):
        case "":
            return x
        case "relu":
            return g.relu(x)
        case "relu6":
            return g.clip(x, 0, alpha)
        case "leaky_relu":
            return g.elementwise("prelu", x, alpha)
        case "prelu":
            return _prelu(g, op, x, "prelu_mode")
        case "gelu":
            return gelu(g, op, x)
        case "abs" | "sigmoid" | "tanh" as function:
            return g.elementwise(function, x)
        case other:
            raise UnsupportedError(f"{attribute} is {other!r}")


@activation("relu")
def relu(g: Emitter, op: Operator, x: Value) -> Value:
    return g.relu(x)


@activation("relu6")
def relu6(g: Emitter, op: Operator, x: Value) -> Value:
    return g.clip(x, 0, _once_adjustable(op, "threshold", 6.0))


@activation("relu_clipped", confirmed=False)
def relu_clipped(g: Emitter, op: Operator, x: Value) -> Value:
    return g.clip(x, 0, op.attribute("Relu_clipped_coef", 6.0))


@activation("brelu")
def brelu(g: Emitter, op: Operator, x: Value) -> Value:
    return g.clip(x, op.attribute("t_min", 0.0), op.attribute("t_max", 24.0))


@activation("leaky_relu")
def leaky_relu(g: Emitter, op: Operator, x: Value) -> Value:
    alpha = op.attribute("alpha", 0.02)
    if alpha > 1 and op.before(releases.PIECEWISE_RELU):
        return g.maximum(x, g.multiply(x, alpha))
    return g.elementwise("prelu", x, alpha)


@activation("rrelu")
def rrelu(g: Emitter, op: Operator, x: Value) -> Value:
    lower, upper = op.attribute("lower", 1 / 8), op.attribute("upper", 1 / 3)
    if not op.attribute("is_test", False):
        return g.elementwise("prelu", x, g.affine(uniform_like(g, x), upper - lower, lower))
    return g.elementwise("prelu", x, (lower + upper) / 2)


@activation("prelu")
def prelu(g: Emitter, op: Operator, x: Value) -> Value:
    return _prelu(g, op, x, "mode")


def _prelu(g: Emitter, op: Operator, x: Value, mode_attribute: str) -> Value:
    slopes, channel_axis = op.input("Alpha"), op.channel_axis()
    match op.choice(mode_attribute, "all", {mode: mode for mode in ("all", "channel", "element")}):
        case "all":
            slopes = g.reshape(slopes, [])
        case "channel":
            slopes = g.align(g.reshape(slopes, [-1]), x, channel_axis)
        case _:
            slopes = g.reshape(slopes, [g.sizes(x, 1)])
    return g.elementwise("prelu", x, slopes)


@activation("elu")
def elu(g: Emitter, op: Operator, x: Value) -> Value:
    alpha = op.attribute("alpha", 1.0)
    if alpha < 0 and op.before(releases.PIECEWISE_ELU):
        return g.add(g.relu(x), g.minimum(curves.exponential_tail(g, x, alpha), 0))
    return curves.elu(g, x, alpha)


@activation("selu")
def selu(g: Emitter, op: Operator, x: Value) -> Value:
    curve = curves.elu(g, x, op.attribute("alpha", 1.6732632423543772))
    return g.multiply(curve, op.attribute("scale", 1.0507009873554805))


@activation("celu")
def celu(g: Emitter, op: Operator, x: Value) -> Value:
    return curves.celu(g, x, op.attribute("alpha", 1.0))


@activation("thresholded_relu")
def thresholded_relu(g: Emitter, op: Operator, x: Value) -> Value:
    above = g.elementwise("greater", x, op.attribute("threshold", 1.0))
    return g.where(above, x, g.number(op.attribute("value", 0.0), x.type.dtype))


@activation("hard_shrink")
def hard_shrink(g: Emitter, op: Operator, x: Value) -> Value:
    margin = op.attribute("threshold", 0.5)
    if margin < 0 and op.before(releases.PIECEWISE_SHRINK):
        raise UnsupportedError("the threshold is negative, which made early releases double some items")
    beyond = "greater_equal" if op.since(releases.INCLUSIVE_SHRINK) else "greater"
    return g.multiply(x, g.cast(g.elementwise(beyond, g.elementwise("abs", x), margin), x.type.dtype))


@activation("softshrink")
def softshrink(g: Emitter, op: Operator, x: Value) -> Value:
    if (margin := op.attribute("lambda", 0.5)) < 0:
        raise ModelError(f"lambda can't be negative, but is {margin}")
    return g.subtract(x, g.clip(x, -margin, margin))


@activation("tanh_shrink")
def tanh_shrink(g: Emitter, op: Operator, x: Value) -> Value:
    return g.subtract(x, g.elementwise("tanh", x))


@activation("stanh")
def stanh(g: Emitter, op: Operator, x: Value) -> Value:
    curve = g.elementwise("tanh", g.multiply(x, op.attribute("scale_a", 0.67)))
    return g.multiply(curve, op.attribute("scale_b", 1.7159))


@activation("softsign")
def softsign(g: Emitter, op: Operator, x: Value) -> Value:
    return g.divide(x, g.add(g.elementwise("abs", x), 1))


@activation("softplus")
def softplus(g: Emitter, op: Operator, x: Value) -> Value:
    beta = op.attribute("beta", 1.0)
    return g.divide(curves.softplus(g, g.multiply(x, beta), op.attribute("threshold", 20.0)), beta)


@activation("soft_relu")
def soft_relu(g: Emitter, op: Operator, x: Value) -> Value:
    threshold = op.attribute("threshold", 40.0)
    return curves.softplus(g, g.clip(x, -threshold, threshold))


@activation("logsigmoid")
def logsigmoid(g: Emitter, op: Operator, x: Value) -> Value:
    return g.elementwise("negative", curves.softplus(g, g.elementwise("negative", x)))


@activation("mish")
def mish(g: Emitter, op: Operator, x: Value) -> Value:
    threshold = op.attribute("threshold", 20.0)
    symmetric = op.before(releases.ONE_SIDED_MISH)
    curve = curves.softplus(g, x, math.inf if symmetric and threshold <= 0 else threshold)
    if symmetric and 0 < threshold < curves.SOFTPLUS_IS_STRAIGHT:
        curve = g.where(g.less(x, -threshold), g.elementwise("exp", x), curve)
    return g.multiply(x, g.elementwise("tanh", curve))


@activation("hard_sigmoid")
def hard_sigmoid(g: Emitter, op: Operator, x: Value) -> Value:
    return g.clip(g.add(g.multiply(x, op.attribute("slope", 0.2)), op.attribute("offset", 0.5)), 0, 1)


@activation("hard_swish")
def hard_swish(g: Emitter, op: Operator, x: Value) -> Value:
    gate = g.clip(g.add(x, _once_adjustable(op, "offset", 3.0)), 0, _once_adjustable(op, "threshold", 6.0))
    return g.divide(g.multiply(x, gate), _once_adjustable(op, "scale", 6.0))


@activation("swish", "silu")
def swish(g: Emitter, op: Operator, x: Value) -> Value:
    return g.multiply(x, g.elementwise("sigmoid", g.multiply(x, _once_adjustable(op, "beta", 1.0))))


@activation("gelu")
def gelu(g: Emitter, op: Operator, x: Value) -> Value:
    return curves.gelu(g, x, op.attribute("approximate", False))


@activation("softmax")
def softmax(g: Emitter, op: Operator, x: Value) -> Value:
    op.ignore("data_format")
    softmax = ops.Softmax(op.attribute("axis", -1))
    if x.type.known_shape == ():
        return g.reshape(g.apply(softmax, g.reshape(x, [1])), [])
    return g.apply(softmax, x)


@activation("log_softmax")
def log_softmax(g: Emitter, op: Operator, x: Value) -> Value:
    axes = (op.attribute("axis", -1),)
    shifted = g.subtract(x, g.apply(ops.Reduce("max", axes, keep_dims=True), x))
    shifted = g.maximum(shifted, LEAST_LOG_PROBABILITY)
    total = g.apply(ops.Reduce("sum", axes, keep_dims=True), g.elementwise("exp", shifted))
    return g.subtract(shifted, g.elementwise("log", total))
