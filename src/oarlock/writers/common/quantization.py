"""Recognises the quantisation that formats have operators for: constant scales, along one axis at most."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock.ir import FLOAT32, Array, TensorType, Value

INT8 = np.dtype(np.int8)


class Scales(NamedTuple):
    """Factors or steps."""

    vector: Array
    axis: int | None
    """None if one item serves the whole tensor."""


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
    if array is None or not array.size or not np.array_equal(array, array.clip(-128, 127).round()):
        return None
    return levels if array.dtype == INT8 else Value(TensorType.of(array.astype(INT8)), levels.name)
