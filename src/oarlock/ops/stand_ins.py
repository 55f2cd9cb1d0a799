"""Operators that only passes make, to stand in for others."""

from __future__ import annotations

import numpy as np

from oarlock.ir import (
    FLOAT32,
    INT64,
    Array,
    Op,
    Shape,
    ShapeError,
    TensorType,
    ensure,
    product,
)
from oarlock.ops.movement import Transpose
from oarlock.ops.normalization import Softmax
from oarlock.ops.patches import Patches, PatchGrid
from oarlock.ops.shapes import IntegerList, ShapeOf, View
from oarlock.ops.window import Window


class TransposedShapeOf(ShapeOf):
    """The shape that the operand would have after a transposition."""

    order: tuple[int, ...]

    def infer(self, x: TensorType) -> TensorType:
        return TensorType.of_integers(tuple(x.shape[axis] for axis in self.order))

    def evaluate(self, x: Array) -> Array:
        return np.array([x.shape[axis] for axis in self.order], INT64)


class ResultShape(IntegerList):
    """The shape that `op` would give floats of the shapes that are listed. Its `shape_operands` come as they are."""

    op: Op

    def infer(self, *shapes: TensorType) -> TensorType:
        read = range(len(shapes))[self.op.shape_operands]
        types = [x if index in read else TensorType(FLOAT32, x.integers()) for index, x in enumerate(shapes)]
        (result,) = self.op.result_types(types)
        return TensorType.of_integers(result.shape)

    def evaluate(self, *shapes: Array) -> Array:
        return np.array(self.infer(*map(TensorType.of, shapes)).integers(), INT64)


class SeparateSoftmax(Softmax):
    """One that no pass joins to the products around it."""


class TransposedView(View):
    """A transposition that moves only axes of size 1."""

    order: tuple[int, ...]

    def shape(self, x: TensorType) -> Shape:
        return Transpose(self.order).infer(x).shape


class ExpectSize(View):
    """The operand itself, once an axis is checked to have the size that a rewritten operator required."""

    axis: int
    size: int

    def shape(self, x: TensorType) -> Shape:
        if not ensure(x.shape[self.axis] == self.size):
            raise ShapeError(f"axis {self.axis} of {x} must have size {self.size}")
        return (*x.shape[: self.axis], self.size, *x.shape[self.axis + 1 :])


class WholePatches(Op):
    """`Patches` of images that each fill their place in the batch, so that no grid has to be read."""

    window: Window

    def infer(self, x: TensorType) -> TensorType:
        batch, channels, *image = x.dims(4)
        rows = batch * product(self.window.counts(tuple(image)))
        return TensorType(x.dtype, (rows, channels * product(self.window.sizes)))

    def evaluate(self, x: Array) -> Array:
        grid, _ = PatchGrid(self.window).evaluate(np.array(x.shape))
        return Patches(self.window).evaluate(x, grid)


class InNumpy(Op):
    """An operator that no pass is to rewrite, and no kernel to run."""

    op: Op

    def infer(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return self.op.result_types(operands)

    def evaluate(self, *operands: Array) -> tuple[Array, ...]:
        return self.op.results(operands, checked=True)
