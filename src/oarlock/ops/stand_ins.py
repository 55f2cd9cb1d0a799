"""Operators that only passes make, to stand in for others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oarlock.ir import INT64, Array, Shape, ShapeError, TensorType
from oarlock.ops.movement import Transpose
from oarlock.ops.shapes import ShapeOf, View


@dataclass(frozen=True)
class TransposedShapeOf(ShapeOf):
    """The shape that the operand would have after a transposition."""

    order: tuple[int, ...]

    def infer(self, x: TensorType) -> TensorType:
        return TensorType.of_integers(tuple(x.shape[axis] for axis in self.order))

    def evaluate(self, x: Array) -> Array:
        return np.array([x.shape[axis] for axis in self.order], INT64)


@dataclass(frozen=True)
class TransposedView(View):
    """A transposition that moves only axes of size 1."""

    order: tuple[int, ...]

    def shape(self, x: TensorType) -> Shape:
        return Transpose(self.order).infer(x).shape


@dataclass(frozen=True)
class ExpectSize(View):
    """The operand itself, once an axis is checked to have the size that a rewritten operator required."""

    axis: int
    size: int

    def shape(self, x: TensorType) -> Shape:
        if x.shape[self.axis] != self.size:
            raise ShapeError(f"axis {self.axis} of {x} must have size {self.size}")
        return (*x.shape[: self.axis], self.size, *x.shape[self.axis + 1 :])
