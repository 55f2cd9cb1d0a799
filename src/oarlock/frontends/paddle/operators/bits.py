"""Operators on the bits of numbers."""

from __future__ import annotations

import numpy as np

from oarlock.errors import ModelError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import BOOL, INT64, Value
from oarlock.ops import Emitter


def _wrapped_product(g: Emitter, x: Value, y: Value) -> Value:
    """Some engines saturate narrow integers, so their overflow is spelled out."""
    if x.type.dtype.itemsize == INT64.itemsize:
        return g.multiply(x, y)
    limits = np.iinfo(x.type.dtype)
    above_least = g.add(g.multiply(g.cast(x, INT64), g.cast(y, INT64)), -limits.min)
    return g.cast(g.add(g.elementwise("floor_remainder", above_least, 2**limits.bits), limits.min), x.type.dtype)


@imports("bitwise_left_shift", "bitwise_right_shift")
def shift(g: Emitter, op: Operator) -> None:
    """By products with powers of two. A negative distance shifts every bit out, as one past the width does."""
    x, y, keeps_sign = op.input(), g.cast(op.input("Y"), INT64), op.attribute("is_arithmetic", True)
    dtype, width = x.type.dtype, 8 * x.type.dtype.itemsize
    if dtype.kind not in "iu":
        raise ModelError(f"only integers can be shifted, but X is {x.type}")
    distance = g.where(g.less(y, 0), width, g.minimum(y, width))

    def by_distance(numbers: list[int]) -> Value:
        return g.take(g.constant(np.array(numbers, np.uint64).astype(dtype)), distance)

    powers = [1 << bit for bit in range(width)]
    if op.type == "bitwise_left_shift":
        op.output(_wrapped_product(g, x, by_distance([*powers, 0])))
        return
    # The top bit is shifted apart from the others, since its power of two doesn't fit a signed divisor.
    rest = g.elementwise("bitwise_and", x, powers[-1] - 1)
    shifted = g.multiply(g.divide(rest, by_distance([*powers[:-1], 1, 1])), g.cast(g.less(distance, width - 1), dtype))
    tops = [*powers[::-1], 0]
    if keeps_sign and dtype.kind == "i":
        tops = [2**width - max(top, 1) for top in tops]
    op.output(g.where(g.equal(rest, x), shifted, g.add(shifted, by_distance(tops))))


@imports("copysign")
def copysign(g: Emitter, op: Operator) -> None:
    """The reciprocal tells -0 from 0. A NaN counts as positive."""
    x, y = op.input(), op.input("Y")
    if x.type.dtype == BOOL or x.type.dtype.kind == "u":
        op.output(g.expand(x, g.shape(y)))
        return
    negative = g.less(g.add(y, g.divide(1, y)) if y.type.dtype.kind == "f" else y, 0)
    size = g.elementwise("abs", x)
    op.output(g.where(negative, g.elementwise("negative", size), size))


@imports("nextafter")
def nextafter(g: Emitter, op: Operator) -> None:
    op.output(g.elementwise("next_after", op.input("x"), op.input("y")), "out")
