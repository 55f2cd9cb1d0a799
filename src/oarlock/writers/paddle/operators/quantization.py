"""`quantize_linear` and `dequantize_linear`. Their scale is the value of the largest level."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, Array, Value
from oarlock.ir.patterns import made_by
from oarlock.writers.common.quantization import as_int8, rounding_of, scales_along
from oarlock.writers.paddle.inference import InferenceTranslator
from oarlock.writers.paddle.translator import RULES, Translator

_AXES = (None, 0, 1)
_MOST_BITS = 16
_LEAST_SCALE = 1e-30
"""Paddle adds to a smaller one."""
_FOR_WEIGHTS = ops.Quantize(-128, 127, halves_to_even=True)


def _is_paddles(op: ops.Quantize) -> bool:
    """Paddle uses the lowest level only where it rounds halves to even."""
    is_full = op.highest in (2 ** (bits - 1) - 1 for bits in range(2, _MOST_BITS + 1))
    return is_full and op.lowest == -op.highest - op.halves_to_even


@np.errstate(all="ignore")
def _scales(largest: int, factors: Array | None = None, steps: Array | None = None) -> Array:
    """Those from which Paddle derives the nearest factors, and then steps: a last bit can decide a rounding."""
    guess = np.asarray(steps) * largest if factors is None else largest / factors
    nearby = guess + np.spacing(guess) * np.array([[0], [-1], [1], [-2], [2]], FLOAT32)
    pairs = (nearby / largest, steps), (1 / nearby * largest, factors)
    best = np.lexsort([np.abs(derived - wanted) for derived, wanted in pairs if wanted is not None], axis=0)[0]
    return np.asarray(nearby[best, np.arange(len(guess))])


def _call(t: Translator, x: Value, op: ops.Quantize, scales: Array, axis: int | None, *types: str) -> Value | None:
    """Operators in a row. They share their scale, as Lite's optimiser needs a pair to."""
    if not isinstance(t, InferenceTranslator) or t.may_be_empty(x) or axis not in _AXES or not _is_paddles(op):
        return None
    if not np.isfinite(scales).all() or ("quantize_linear" in types and not (scales > _LEAST_SCALE).all()):
        return None
    constants = {"Scale": scales, "ZeroPoint": np.zeros_like(scales)}
    inputs = {slot: t.constant(array, name=f"{t.origin.name}.{slot.lower()}") for slot, array in constants.items()}
    for type in types:
        x = t.call(
            type,
            {"X": x, **inputs},
            "Y",
            quant_axis=-1 if axis is None else axis,
            bit_length=op.highest.bit_length() + 1,
            qmin=-op.highest - 1,
            qmax=op.highest,
            round_type=int(not op.halves_to_even),
            is_test=True,
            only_observer=False,
        )
    return x


@RULES.register(ops.Quantize)
def quantize(t: Translator, op: ops.Quantize, x: Value, factor: Value) -> Value | None:
    if not (factors := scales_along(factor, x)):
        return None
    return _call(t, x, op, _scales(op.highest, factors.vector), factors.axis, "quantize_linear")


@RULES.register(ops.Dequantize)
def dequantize(t: Translator, op: ops.Dequantize, levels: Value, step: Value) -> Value | None:
    if not (steps := scales_along(step, levels)):
        return None
    if made := made_by(levels, ops.Quantize):
        rounder, (x, factor) = made
        if rounding_of(levels, step) and (factors := scales_along(factor, x)):
            scales = _scales(rounder.highest, factors.vector, steps.vector)
            return _call(t, x, rounder, scales, steps.axis, "quantize_linear", "dequantize_linear")
        return _call(t, levels, rounder, _scales(rounder.highest, steps=steps.vector), steps.axis, "dequantize_linear")
    stored = as_int8(levels)
    return stored and _call(t, stored, _FOR_WEIGHTS, _scales(127, steps=steps.vector), steps.axis, "dequantize_linear")
