"""Operators on the bits of numbers."""

from __future__ import annotations

from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import BOOL
from oarlock.ops import Emitter
from oarlock.ops.compositions.bits import shifted


@imports("bitwise_left_shift", "bitwise_right_shift")
def shift(g: Emitter, op: Operator) -> None:
    leftwards, keeps_sign = op.type == "bitwise_left_shift", op.attribute("is_arithmetic", True)
    op.output(shifted(g, op.input(), op.input("Y"), leftwards, keeps_sign))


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
