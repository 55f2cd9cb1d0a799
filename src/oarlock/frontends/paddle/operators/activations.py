"""Activations and other functions of one tensor."""

from __future__ import annotations

import math
from collections.abc import Callable

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import Value
from oarlock.ops import Emitter

Activation = Callable[[Emitter, Operator, Value], Value]


def activation(*types: str) -> Callable[[Activation], Activation]:
    """Registers a function from `X` to `Out`, which keeps the LoD."""

    def register(function: Activation) -> Activation:
        imports(*types)(lambda g, op: op.output(function(g, op, op.input()), lod=op.lod()))
        return function

    return register


def _once_adjustable(op: Operator, name: str, fixed: float) -> float:
    stated = op.attribute(name, fixed)
    return fixed if op.version >= releases.FIXED_ACTIVATIONS else stated


@activation("abs", "erf", "exp", "log", "sigmoid", "sqrt", "tanh")
def core_function(g: Emitter, op: Operator, x: Value) -> Value:
    return g.elementwise(op.type, x)


@activation("relu")
def relu(g: Emitter, op: Operator, x: Value) -> Value:
    return g.relu(x)


@activation("relu6")
def relu6(g: Emitter, op: Operator, x: Value) -> Value:
    return g.clip(x, 0, _once_adjustable(op, "threshold", 6.0))


@activation("leaky_relu")
def leaky_relu(g: Emitter, op: Operator, x: Value) -> Value:
    return g.elementwise("prelu", x, op.attribute("alpha", 0.02))


@activation("prelu")
def prelu(g: Emitter, op: Operator, x: Value) -> Value:
    slopes, channel_axis = op.input("Alpha"), op.channel_axis()
    match op.choice("mode", "all", {mode: mode for mode in ("all", "channel", "element")}):
        case "all":
            slopes = g.reshape(slopes, [])
        case "channel":
            slopes = g.align(g.reshape(slopes, [-1]), x, channel_axis)
        case _:
            slopes = g.reshape(slopes, [g.sizes(x, 1)])
    return g.elementwise("prelu", x, slopes)


@activation("hard_sigmoid")
def hard_sigmoid(g: Emitter, op: Operator, x: Value) -> Value:
    return g.clip(g.add(g.multiply(x, op.attribute("slope", 0.2)), op.attribute("offset", 0.5)), 0, 1)


@activation("hard_swish")
def hard_swish(g: Emitter, op: Operator, x: Value) -> Value:
    gate = g.clip(g.add(x, _once_adjustable(op, "offset", 3.0)), 0, _once_adjustable(op, "threshold", 6.0))
    return g.elementwise("divide", g.multiply(x, gate), _once_adjustable(op, "scale", 6.0))


@activation("swish", "silu")
def swish(g: Emitter, op: Operator, x: Value) -> Value:
    return g.multiply(x, g.elementwise("sigmoid", g.multiply(x, _once_adjustable(op, "beta", 1.0))))


@activation("gelu")
def gelu(g: Emitter, op: Operator, x: Value) -> Value:
    if op.attribute("approximate", False):
        cubic = g.multiply(x, g.add(g.multiply(g.multiply(x, x), 0.044715), 1))
        curve = g.elementwise("tanh", g.multiply(cubic, math.sqrt(2 / math.pi)))
    else:
        curve = g.elementwise("erf", g.multiply(x, math.sqrt(0.5)))
    return g.multiply(x, g.add(g.multiply(curve, 0.5), 0.5))


@activation("clip")
def clip(g: Emitter, op: Operator, x: Value) -> Value:
    low, high = op.attribute("min", -math.inf), op.attribute("max", math.inf)
    return g.clip(x, op.scalar("Min", x) or low, op.scalar("Max", x) or high)


@activation("scale")
def scale(g: Emitter, op: Operator, x: Value) -> Value:
    stated, bias = op.attribute("scale", 1.0), op.attribute("bias", 0.0)
    factor = op.scalar("ScaleTensor", x) or stated
    if op.attribute("bias_after_scale", True):
        return g.add(g.multiply(x, factor), bias)
    return g.multiply(g.add(x, bias), factor)


@activation("dropout")
def dropout(g: Emitter, op: Operator, x: Value) -> Value:
    op.ignore("seed", "fix_seed", "Seed")
    rate = op.attribute("dropout_prob", 0.5)
    if rate > 0 and not op.attribute("is_test", True):
        raise UnsupportedError("it was saved for training, and would drop items at random")
    kept = {"downgrade_in_infer": 1 - rate, "upscale_in_train": 1}
    return g.multiply(x, op.choice("dropout_implementation", "downgrade_in_infer", kept))


@activation("softmax")
def softmax(g: Emitter, op: Operator, x: Value) -> Value:
    op.ignore("data_format")
    return g.apply(ops.Softmax(op.attribute("axis", -1)), x)


@activation("cast")
def cast(g: Emitter, op: Operator, x: Value) -> Value:
    op.ignore("in_dtype")
    return g.cast(x, op.dtype("out_dtype"))
