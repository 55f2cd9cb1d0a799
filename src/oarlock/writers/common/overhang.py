"""Paddle and Caffe accept an image that is a little smaller than a window. Other runtimes don't."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from oarlock import ops
from oarlock.ir import Op, ShapeError, TensorType


def overhangs(op: Op, operands: Sequence[TensorType]) -> bool:
    if not isinstance(op, ops.Conv | ops.Pool) or op.window.rounding is not ops.Rounding.TRUNCATE:
        return False
    return not accepts(replace(op, window=replace(op.window, rounding=ops.Rounding.FLOOR)), operands)


def accepts(op: Op, operands: Sequence[TensorType]) -> bool:
    try:
        op.result_types(operands)
    except ShapeError:
        return False
    return True
