"""Operators that arrived with PIR, and have no form in ProgramDesc."""

from __future__ import annotations

from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ops import Emitter


@imports("shape64")
def shape64(g: Emitter, op: Operator) -> None:
    op.output(g.shape(op.input("Input")))


@imports("full_int_array")
def full_int_array(g: Emitter, op: Operator) -> None:
    op.output(g.cast(g.integers(op.ints("value")), op.dtype()))
