"""`quantize_linear` and `dequantize_linear`. Their scale is the value of the largest level."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, Array, Value
from oarlock.ir.patterns import made_by
from oarlock.writers.common.quantization import Scales, as_int8, scales_along
from oarlock.writers.paddle.inference import InferenceTranslator
from oarlock.writers.paddle.translator import RULES, Translator

_AXES = (None, 0, 1)
_MOST_BITS = 16
_LEAST_SCALE = 1e-30
"""Paddle adds to a smaller one."""


def _bits(op: ops.Quantize) -> int | None:
    """Paddle uses the lowest level only where it rounds halves to even."""
    bits = op.highest.bit_length() + 1
    is_paddles = op.highest == 2 ** (bits - 1) - 1 and op.lowest == -op.highest - op.halves_to_even
    return bits if is_paddles and 1 < bits <= _MOST_BITS else None


@np.errstate(all="ignore")
def _scales_that_give(wanted: Array, derive: Callable[[Array], Array], guesses: Callable[[Array], Array]) -> Array:
    """The scales from which Paddle derives the nearest numbers, since the last bit can decide a rounding."""
    guess = guesses(wanted)
    nearby = guess + np.spacing(guess) * np.array([[0], [-1], [1], [-2], [2]], FLOAT32)
    return np.asarray(nearby[np.abs(derive(nearby) - wanted).argmin(axis=0), np.arange(len(wanted))])


def _call(t: Translator, type: str, x: Value, scales: Scales, bits: int, halves_to_even: bool) -> Value | None:
    if not np.isfinite(scales.vector).all():
        return None
    largest = 2 ** (bits - 1) - 1
    return t.call(
        type,
        {"X": x, "Scale": t.constant(scales.vector), "ZeroPoint": t.constant(np.zeros_like(scales.vector))},
        "Y",
        quant_axis=-1 if scales.axis is None else scales.axis,
        bit_length=bits,
        qmin=-largest - 1,
        qmax=largest,
        round_type=int(not halves_to_even),
        is_test=True,
        only_observer=False,
    )


@RULES.register(ops.Quantize)
def quantize(t: Translator, op: ops.Quantize, x: Value, factor: Value) -> Value | None:
    factors, bits = scales_along(factor, x), _bits(op)
    if not isinstance(t, InferenceTranslator) or not factors or factors.axis not in _AXES or not bits:
        return None
    scales = _scales_that_give(factors.vector, lambda s: 1 / s * op.highest, lambda f: op.highest / f)
    if t.may_be_empty(x) or not (scales > _LEAST_SCALE).all():
        return None
    return _call(t, "quantize_linear", x, Scales(scales, factors.axis), bits, op.halves_to_even)


@RULES.register(ops.Dequantize)
def dequantize(t: Translator, op: ops.Dequantize, levels: Value, step: Value) -> Value | None:
    steps, made = scales_along(step, levels), made_by(levels, ops.Quantize)
    x, bits = (levels, _bits(made[0])) if made else (as_int8(levels), 8)
    if not isinstance(t, InferenceTranslator) or not steps or steps.axis not in _AXES or not x or not bits:
        return None
    if t.may_be_empty(x):
        return None
    largest = 2 ** (bits - 1) - 1
    scales = _scales_that_give(steps.vector, lambda s: s / largest, lambda s: s * largest)
    return _call(t, "dequantize_linear", x, Scales(scales, steps.axis), bits, not made or made[0].halves_to_even)
