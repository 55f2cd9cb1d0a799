"""Functions of one number, in terms of the few that native kernels have, so that they fuse."""

from __future__ import annotations

import math

from oarlock.ir import Value
from oarlock.ops import Emitter

SOFTPLUS_IS_STRAIGHT = 20
"""From here on softplus is within 3e-9 of its input, so a threshold changes nothing."""


def power(g: Emitter, x: Value, exponent: float) -> Value:
    """The common exponents are spelled out, in functions that native kernels have."""
    if exponent in (1, 2, 3, 4):
        return x if exponent == 1 else g.multiply(power(g, x, exponent - 1), x)
    if x.type.dtype.kind in "fc" and exponent == 0.5:
        return g.elementwise("sqrt", x)
    if x.type.dtype.kind in "fc" and exponent in (-0.5, -1, -2):
        return g.divide(1, power(g, x, -exponent))
    return g.elementwise("power", x, exponent)


def exponential_tail(g: Emitter, x: Value, height: float) -> Value:
    """`height * (exp(x) - 1)`."""
    return g.multiply(g.add(g.elementwise("exp", x), -1), height)


def softplus(g: Emitter, x: Value, threshold: float = math.inf) -> Value:
    """`log(1 + exp(x))` in a form that can't overflow, and `x` itself above the threshold."""
    decay = g.elementwise("exp", g.elementwise("negative", g.elementwise("abs", x)))
    curve = g.add(g.relu(x), g.elementwise("log", g.add(decay, 1)))
    if threshold >= SOFTPLUS_IS_STRAIGHT:
        return curve
    return g.where(g.elementwise("greater", x, threshold), x, curve)


def elu(g: Emitter, x: Value, alpha: float) -> Value:
    return g.add(g.relu(x), exponential_tail(g, g.minimum(x, 0), alpha))


def celu(g: Emitter, x: Value, alpha: float) -> Value:
    return g.add(g.relu(x), exponential_tail(g, g.divide(g.minimum(x, 0), alpha), alpha))


def gelu(g: Emitter, x: Value, by_tanh: bool) -> Value:
    if by_tanh:
        cubic = g.multiply(x, g.add(g.multiply(g.multiply(x, x), 0.044715), 1))
        curve = g.elementwise("tanh", g.multiply(cubic, math.sqrt(2 / math.pi)))
    else:
        curve = g.elementwise("erf", g.multiply(x, math.sqrt(0.5)))
    return g.multiply(x, g.add(g.multiply(curve, 0.5), 0.5))
