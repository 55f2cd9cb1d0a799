"""Between ONNX's quantised tensors and the core's levels, which are floats and have no zero point."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.frontends.onnx.operands import settled
from oarlock.ir import FLOAT32, Array, DType, Value
from oarlock.ir.patterns import made_by, operands_of
from oarlock.ops import Emitter

_KEEPS_TIES = ops.Elementwise | ops.Cast | ops.View | ops.Transpose | ops.Slice


def range_of(dtype: DType, bits: int | None = None) -> tuple[int, int]:
    count = 1 << (bits or 8 * dtype.itemsize)
    return (0, count - 1) if dtype.kind == "u" else (-count // 2, count // 2 - 1)


def quantized(g: Emitter, x: Value, scale: Value, zero: Value | None, dtype: DType, bits: int | None = None) -> Value:
    """The integers that stand for `x`. The scale and the zero point broadcast."""
    (lowest, highest), point = range_of(dtype, bits), _one_number(g, zero)
    if zero and point is None:
        steps = g.elementwise("round_half_even", g.cast(g.divide(x, scale), FLOAT32))
        return g.cast(_rounded(g, g.add(steps, g.cast(zero, FLOAT32)), lowest, highest), dtype)
    point, step = point or 0, g.evaluate_now(scale)
    if step is not None and step.dtype == FLOAT32 and (step > 1e-30).all() and _is_computed(x):
        levels = g.apply(ops.Quantize(lowest - point, highest - point, True), x, g.constant(1 / step, FLOAT32))
    else:
        levels = _rounded(g, g.cast(g.divide(x, scale), FLOAT32), lowest - point, highest - point)
    return g.cast(g.affine(levels, 1, point), dtype)


def dequantized(g: Emitter, x: Value, scale: Value, zero: Value | None) -> Value:
    return g.apply(ops.Dequantize(), levels_of(g, x, zero), settled(g, scale))


def levels_of(g: Emitter, x: Value, zero: Value | None) -> Value:
    """`x - zero`. Those of 8 bits come from a `Quantize`, unless they are weights: that is what passes look for."""
    dtype, point = x.type.dtype, _one_number(g, zero)
    if dtype.kind == "f" or dtype.itemsize > 2 or g.evaluate_now(x) is not None:
        wide = FLOAT32 if dtype.kind == "f" else np.dtype(f"i{min(2 * dtype.itemsize, 8)}")
        levels = settled(g, g.subtract(g.cast(x, wide), g.cast(zero, wide))) if zero and point != 0 else x
        fits = dtype.itemsize == 1 and levels.constant is not None and _fits_int8(levels.constant)
        return settled(g, g.cast(levels, np.dtype(np.int8))) if fits else levels
    stored, (lowest, highest) = as_floats(g, x), range_of(dtype)
    if zero and point is None:
        return g.subtract(_rounded(g, stored, lowest, highest), g.cast(zero, FLOAT32))
    levels, offset = _before_offset(stored)
    point = point or 0
    levels = levels if offset == point else g.subtract(stored, point)
    return _rounded(g, levels, lowest - point, highest - point)


def as_floats(g: Emitter, x: Value) -> Value:
    """Small integers in float32, without the detour if they were made of levels."""
    made = made_by(x, ops.Cast)
    if made and x.type.dtype.kind in "iu" and (span := _span(made[1][0])):
        lowest, highest = range_of(x.type.dtype)
        if lowest <= span[0] and span[1] <= highest:
            return made[1][0]
    return g.cast(x, FLOAT32)


def _span(x: Value) -> tuple[float, float] | None:
    """The bounds of float32s that are known to be whole."""
    while (pool := made_by(x, ops.Pool)) and pool[0].kind == "max":
        x = pool[1][0]
    levels, offset = _before_offset(x)
    made = made_by(levels, ops.Quantize)
    is_whole = made and x.type.dtype == FLOAT32 and offset % 1 == 0
    return (made[0].lowest + offset, made[0].highest + offset) if made and is_whole else None


def _before_offset(x: Value) -> tuple[Value, float]:
    terms = operands_of(x, ops.Elementwise("add"))
    offset = terms[1].constant if terms else None
    return (x, 0) if offset is None or offset.ndim else (terms[0], offset.item())


def _rounded(g: Emitter, x: Value, lowest: int, highest: int) -> Value:
    if (made := made_by(x, ops.Quantize)) and lowest <= made[0].lowest and made[0].highest <= highest:
        return x
    return g.apply(ops.Quantize(lowest, highest, True), x, g.number(1, FLOAT32))


def _is_computed(x: Value) -> bool:
    """Whether its last bits are a sum's, and so may as well meet a scale's reciprocal.

    Inputs and weights are divided, since pixels and other round numbers often lie just between two levels.
    """
    while (node := x.producer) and isinstance(node.op, _KEEPS_TIES):
        x = next((operand for operand in node.inputs if operand.constant is None), node.inputs[0])
    return x.producer is not None


def _one_number(g: Emitter, zero: Value | None) -> int | None:
    points = g.evaluate_now(zero) if zero else None
    if points is None or not points.size or (points != points.flat[0]).any() or points.flat[0] % 1:
        return None
    return int(points.flat[0])


def _fits_int8(levels: Array) -> bool:
    return bool(levels.min(initial=0) >= -128 and levels.max(initial=0) <= 127)
