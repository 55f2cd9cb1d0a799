"""Paddle's releases differ in how they round to bfloat16."""

from __future__ import annotations

from oarlock.frontends import rounding
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator
from oarlock.ir import Value
from oarlock.ops import Emitter


def to_bfloat16(g: Emitter, op: Operator, x: Value) -> Value:
    return rounding.to_bfloat16(g, x, "round_half_even" if op.since(releases.ROUNDED_BFLOAT16) else "truncate")
