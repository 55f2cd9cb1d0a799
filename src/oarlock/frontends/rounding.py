"""Rounding to floats that NumPy lacks. Such a tensor is held in float32, and rounded wherever it is written."""

from __future__ import annotations

import math

from oarlock.ir import Value
from oarlock.ops import Emitter

HIGHEST_EXPONENT = 127


def octave_of(g: Emitter, size: Value, least_exponent: int) -> Value:
    """The power of two at or below a size. The logarithm alone may be rounded across it."""
    nearest = g.elementwise("round_half_even", g.multiply(g.elementwise("log", size), 1 / math.log(2)))
    exponent = g.subtract(nearest, g.cast(g.less(size, g.elementwise("power", 2, nearest)), size.type.dtype))
    return g.elementwise("power", 2, g.clip(exponent, least_exponent, HIGHEST_EXPONENT))


def to_fraction_bits(g: Emitter, x: Value, bits: int, least_exponent: int, rounding: str = "round_half_even") -> Value:
    octave = octave_of(g, g.elementwise("abs", x), least_exponent)
    steps = g.elementwise(rounding, g.multiply(g.divide(x, octave), 2**bits))
    return g.multiply(g.divide(steps, 2**bits), octave)


def to_bfloat16(g: Emitter, x: Value, rounding: str = "round_half_even") -> Value:
    return to_fraction_bits(g, x, 7, -126, rounding)
