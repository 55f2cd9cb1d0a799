"""Recognises the quantisation that formats have operators for: constant scales, along one axis at most."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, INT8, Array, TensorType, Value
from oarlock.ir.patterns import made_by

LAST_BITS = 1e-6
"""How far from 1 rounding can take the product of a factor and its step."""


class Scales(NamedTuple):
    """Factors or steps."""

    vector: Array
    axis: int | None
    """None if one item serves the whole tensor."""


class Rounding(NamedTuple):
    """A `Quantize` to levels that fit int8, and the `Dequantize` that undoes it."""

    x: Value
    op: ops.Quantize
    steps: Scales

    @property
    def step(self) -> float:
        """Where there is only one."""
        return float(self.steps.vector.item())


def scales_along(scales: Value, x: Value) -> Scales | None:
    """A finite float32 constant that has one item, or one for each place along an axis of `x`."""
    array, shape = scales.constant, x.type.known_shape
    if array is None or array.dtype != FLOAT32 or not array.size or not np.isfinite(array).all():
        return None
    if array.ndim > len(shape or ()):
        return None
    if array.size == 1:
        return Scales(array.reshape(1), None)
    axis = x.type.rank - array.ndim + int(np.argmax(array.shape))
    if array.size != max(array.shape) or (isinstance(size := x.type.shape[axis], int) and size != array.size):
        return None
    return Scales(array.reshape(-1), axis)


def as_int8(levels: Value) -> Value | None:
    """A constant in that dtype, if it holds nothing else."""
    array = levels.constant
    if array is None or not array.size or not np.array_equal(array, array.astype(np.float64).clip(-128, 127).round()):
        return None
    return levels if array.dtype == INT8 else Value(TensorType.of(array.astype(INT8)), levels.name)


def rounding_of(levels: Value, step: Value) -> Rounding | None:
    """Takes the operands of a `Dequantize`."""
    if not (made := made_by(levels, ops.Quantize)):
        return None
    op, (x, factor) = made
    factors, steps = scales_along(factor, x), scales_along(step, x)
    if not (factors and steps and factors.axis == steps.axis and -128 <= op.lowest <= op.highest <= 127):
        return None
    undoes = (steps.vector > 0) & (np.abs(factors.vector.astype(np.float64) * steps.vector - 1) < LAST_BITS)
    return Rounding(x, op, steps) if undoes.all() else None
