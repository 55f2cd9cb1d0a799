"""Shifts of the bits of integers."""

from __future__ import annotations

import numpy as np

from oarlock.errors import ModelError
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter


def _wrapped_product(g: Emitter, x: Value, y: Value) -> Value:
    """Some engines saturate narrow integers, so their overflow is spelled out."""
    if x.type.dtype.itemsize == INT64.itemsize:
        return g.multiply(x, y)
    limits = np.iinfo(x.type.dtype)
    above_least = g.add(g.multiply(g.cast(x, INT64), g.cast(y, INT64)), -limits.min)
    return g.cast(g.add(g.elementwise("floor_remainder", above_least, 2**limits.bits), limits.min), x.type.dtype)


def shifted(g: Emitter, x: Value, y: Value, leftwards: bool, keeps_sign: bool = True) -> Value:
    """By products with powers of two. A negative distance shifts every bit out, as one past the width does."""
    y = g.cast(y, INT64)
    dtype, width = x.type.dtype, 8 * x.type.dtype.itemsize
    if dtype.kind not in "iu":
        raise ModelError(f"only integers can be shifted, but X is {x.type}")
    distance = g.where(g.less(y, 0), width, g.minimum(y, width))

    def by_distance(numbers: list[int]) -> Value:
        return g.take(g.constant(np.array(numbers, np.uint64).astype(dtype)), distance)

    powers = [1 << bit for bit in range(width)]
    if leftwards:
        return _wrapped_product(g, x, by_distance([*powers, 0]))
    # The top bit is shifted apart from the others, since its power of two doesn't fit a signed divisor.
    rest = g.elementwise("bitwise_and", x, powers[-1] - 1)
    moved = g.multiply(g.divide(rest, by_distance([*powers[:-1], 1, 1])), g.cast(g.less(distance, width - 1), dtype))
    tops = [*powers[::-1], 0]
    if keeps_sign and dtype.kind == "i":
        tops = [2**width - max(top, 1) for top in tops]
    return g.where(g.equal(rest, x), moved, g.add(moved, by_distance(tops)))
