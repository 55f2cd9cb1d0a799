"""NumPy has no bfloat16, so such a tensor is held in float32, and rounded wherever it is written."""

from __future__ import annotations

from oarlock.ir import FLOAT32, Value
from oarlock.ops import Emitter

_STEPS_IN_AN_OCTAVE = 128
_LOWEST_EXPONENT, _HIGHEST_EXPONENT = -126, 127


def to_bfloat16(g: Emitter, x: Value, rounding: str = "round_half_even") -> Value:
    size = g.elementwise("abs", x)
    nearest = g.elementwise("round_half_even", g.elementwise("log2", size))
    exponent = g.subtract(nearest, g.cast(g.less(size, g.elementwise("power", 2, nearest)), FLOAT32))
    octave = g.elementwise("power", 2, g.clip(exponent, _LOWEST_EXPONENT, _HIGHEST_EXPONENT))
    steps = g.elementwise(rounding, g.multiply(g.divide(x, octave), _STEPS_IN_AN_OCTAVE))
    return g.multiply(g.divide(steps, _STEPS_IN_AN_OCTAVE), octave)
