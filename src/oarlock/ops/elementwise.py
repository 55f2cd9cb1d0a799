"""Operators that work on each item alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.ir import (
    BOOL,
    Array,
    Dim,
    DType,
    Op,
    Shape,
    ShapeError,
    TensorType,
    agreed,
    ensure,
    ensure_equal,
    select,
)
from oarlock.ir.types import MOST_AXES
from oarlock.ops.functions import ARITHMETIC, BITWISE, FUNCTIONS, RESULT_DTYPES


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """NumPy's broadcasting, for shapes that may hold open sizes."""
    rank = max(map(len, shapes))
    result: list[Dim] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            other = result[axis]
            if size is other or (isinstance(size, int) and size == 1):
                continue
            if isinstance(other, int) and other == 1:
                result[axis] = size
            elif ensure((size == 1) | (other == 1) | (size == other)):
                result[axis] = (
                    agreed(other, size)
                    if isinstance(other, int) or isinstance(size, int)
                    else select(other == 1, size, other)
                )
            else:
                raise ShapeError(f"shapes {' and '.join(str(list(shape)) for shape in shapes)} don't broadcast")
    return tuple(result)


def common_dtype(operands: Sequence[TensorType]) -> DType:
    dtype = operands[0].dtype
    for operand in operands:
        if operand.dtype != dtype:
            raise ShapeError(f"the operands must have one dtype, but are {operands[0]} and {operand}")
    return dtype


class Elementwise(Op):
    """One of `FUNCTIONS`, on operands of one dtype that broadcast against each other."""

    function: str
    broadcasts: bool = True
    """If not, the operands must have one shape."""

    is_common = True

    def _dtype(self, operands: Sequence[TensorType]) -> DType:
        if self.function == "where":
            if operands[0].dtype != BOOL:
                raise ShapeError(f"the condition must be bool, but is {operands[0]}")
            return common_dtype(operands[1:])
        dtype = common_dtype(operands)
        if (self.function in ARITHMETIC and dtype == BOOL) or (self.function in BITWISE and dtype.kind == "f"):
            raise ShapeError(f"{self.function} is not defined on {dtype}")
        return RESULT_DTYPES.get(self.function, dtype)

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(self._dtype(operands), None),)

    def infer(self, *operands: TensorType) -> TensorType:
        dtype = self._dtype(operands)
        if not self.broadcasts:
            for other in operands[1:]:
                if not ensure_equal(operands[0].shape, other.dims(operands[0].rank)):
                    raise ShapeError(f"the operands must have one shape, but are {operands[0]} and {other}")
        return TensorType(dtype, broadcast([operand.shape for operand in operands]))

    def evaluate(self, *operands: Array) -> Array:
        dtype = RESULT_DTYPES.get(self.function, operands[-1].dtype)
        return np.asarray(FUNCTIONS[self.function](*operands), dtype)


class Cast(Op):
    dtype: DType

    def infer(self, x: TensorType) -> TensorType:
        # What is known of a list of sizes survives a cast between integers.
        if self.dtype.kind != "i" or x.dtype.kind != "i":
            return TensorType(self.dtype, x.known_shape)
        if x.value is not None and x.value.size <= MOST_AXES:
            return TensorType.of(x.value.astype(self.dtype))
        return TensorType(self.dtype, x.known_shape, items=x.items)

    def evaluate(self, x: Array) -> Array:
        return x.astype(self.dtype)


class Reinterpret(Op):
    """The same bits, as a dtype of the same width. As a bool, any byte but 0 is true."""

    dtype: DType

    def infer(self, x: TensorType) -> TensorType:
        if x.dtype.itemsize != self.dtype.itemsize:
            raise ShapeError(f"{x.dtype} and {self.dtype} have different widths")
        return TensorType(self.dtype, x.known_shape)

    def evaluate(self, x: Array) -> Array:
        return x.view(np.uint8).astype(BOOL) if self.dtype == BOOL else x.view(self.dtype)
