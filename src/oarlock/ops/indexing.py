"""Operators that make positions, or read and write the items at them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oarlock.ir import UNKNOWN, Array, Op, ShapeError, TensorType, product
from oarlock.ops.elementwise import common_dtype


@dataclass(frozen=True)
class Range(Op):
    """A vector from a start up to an end that is left out, by a step. Each operand is one number of the same dtype."""

    shape_operands = slice(None)

    def infer(self, start: TensorType, end: TensorType, step: TensorType) -> TensorType:
        dtype = common_dtype((start, end, step))
        for bound in (start, end, step):
            if product(bound.shape) != 1:
                raise ShapeError(f"each bound of a range must be one number, but got {bound}")
        if start.value is None or end.value is None or step.value is None:
            return TensorType(dtype, (UNKNOWN,))
        return TensorType(dtype, (_count(start.value, end.value, step.value),))

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(operands[0].dtype, (UNKNOWN,)),)

    def evaluate(self, start: Array, end: Array, step: Array) -> Array:
        return (start.item() + np.arange(_count(start, end, step)) * step.item()).astype(start.dtype)


def _count(start: Array, end: Array, step: Array) -> int:
    if step.item() == 0 or not all(math.isfinite(bound.item()) for bound in (start, end, step)):
        raise ShapeError(f"can't count from {start.item()} to {end.item()} in steps of {step.item()}")
    if start.dtype.kind == "f":  # Rounded in the operands' dtype, so that 0 to 0.3 by 0.1 has three items.
        return max(0, math.ceil(((end - start) / step).item()))
    return len(range(start.item(), end.item(), step.item()))


@dataclass(frozen=True)
class Gather(Op):
    """NumPy's `take`: the axes of the indices stand in place of `axis`."""

    axis: int = 0
    from_end: bool = True
    """Whether a negative index counts from the end, or is an error."""

    def infer(self, x: TensorType, indices: TensorType) -> TensorType:
        axis = x.axis(self.axis)
        _check_integers(indices)
        return TensorType(x.dtype, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def evaluate(self, x: Array, indices: Array) -> Array:
        _check_bounds(indices, x.shape[self.axis], self.from_end)
        return np.take(x, indices, self.axis)


def _check_integers(indices: TensorType) -> None:
    if indices.dtype.kind not in "iu":
        raise ShapeError(f"indices must be integers, but got {indices}")


def _check_bounds(indices: Array, size: int, from_end: bool) -> None:
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not (-size if from_end else 0) <= index < size:
            raise ShapeError(f"the index {index} is outside an axis of size {size}")
