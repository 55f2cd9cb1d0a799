"""Linear algebra that matrix products can't express."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from oarlock.ir import (
    INT32,
    INT64,
    Array,
    Dim,
    DType,
    Op,
    Shape,
    ShapeError,
    TensorType,
    agreed,
    claim_memory,
    ensure,
    minimum,
)
from oarlock.ops.complex_numbers import complex_dtype, real_dtype

_WORKING_COPIES = 4
"""Of the operand and the results, at double precision: NumPy's own, and LAPACK's workspace."""

Results = list[tuple[DType, Shape]]


class MatrixOp(Op):
    """Works on each matrix in the last two axes, real or complex, at double precision."""

    is_square: ClassVar[bool] = True
    needs_finite: ClassVar[bool] = False
    """LAPACK's iterations fail on other numbers, or never end."""
    failure: ClassVar[str] = "the factorisation of a matrix doesn't converge"

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        """The dtypes and shapes that one matrix gives."""
        raise NotImplementedError

    def compute(self, x: Array) -> tuple[Array, ...]:
        raise NotImplementedError

    def infer(self, x: TensorType) -> tuple[TensorType, ...]:
        if x.dtype.kind not in "fc" or x.rank < 2 or (self.is_square and not ensure(x.shape[-1] == x.shape[-2])):
            raise ShapeError(f"expected {'square ' * self.is_square}matrices of floats, but got {x}")
        rows, columns = (agreed(*x.shape[-2:]),) * 2 if self.is_square else x.shape[-2:]
        return tuple(TensorType(dtype, x.shape[:-2] + shape) for dtype, shape in self.each(x.dtype, rows, columns))

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return tuple(TensorType(dtype, None) for dtype, _ in self.each(operands[0].dtype, 1, 1))

    def evaluate(self, x: Array) -> tuple[Array, ...]:
        types, wide = self.infer(TensorType(x.dtype, x.shape)), np.promote_types(x.dtype, np.float64)
        items = x.size + sum(type.claimed_bytes // type.dtype.itemsize for type in types)
        claim_memory(items * wide.itemsize * _WORKING_COPIES)
        if self.needs_finite and not np.isfinite(x).all():
            raise ShapeError("a matrix holds NaN or infinity")
        try:
            results = self.compute(x.astype(wide))
        except np.linalg.LinAlgError:
            raise ShapeError(self.failure) from None
        return tuple(np.asarray(y, type.dtype) for y, type in zip(results, types, strict=True))


class Inverse(MatrixOp):
    failure = "a matrix is singular, and has no inverse"

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        return [(dtype, (rows, columns))]

    def compute(self, x: Array) -> tuple[Array, ...]:
        return (np.linalg.inv(x),)


class LogDeterminant(MatrixOp):
    """The determinant's sign, and the logarithm of its size."""

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        return [(dtype, ()), (real_dtype(dtype), ())]

    def compute(self, x: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.slogdet(x))


class Cholesky(MatrixOp):
    """The lower factor, from the lower triangle."""

    failure = "a matrix is not positive definite"

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        return [(dtype, (rows, columns))]

    def compute(self, x: Array) -> tuple[Array, ...]:
        return (np.linalg.cholesky(x),)


class Eigen(MatrixOp):
    """The eigenvalues, and unit eigenvectors as columns. Their order and signs are those of LAPACK's `geev`."""

    needs_finite = True

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        return [(complex_dtype(dtype), (rows,)), (complex_dtype(dtype), (rows, columns))]

    def compute(self, x: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.eig(x))


class HermitianEigen(MatrixOp):
    """The rising eigenvalues, and unit eigenvectors as columns, from one triangle. The signs are those of `syevd`."""

    upper: bool = False

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        return [(real_dtype(dtype), (rows,)), (dtype, (rows, columns))]

    def compute(self, x: Array) -> tuple[Array, ...]:
        if not np.isfinite(np.triu(x) if self.upper else np.tril(x)).all():
            raise ShapeError("a matrix holds NaN or infinity")
        return tuple(np.linalg.eigh(x, "U" if self.upper else "L"))


class Svd(MatrixOp):
    """U, the falling singular values, and the conjugate transpose of V. The signs are those of `gesdd`."""

    full: bool = False
    """Whether U and V are square."""

    is_square = False
    needs_finite = True

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        count = minimum(rows, columns)
        left, right = (rows, columns) if self.full else (count, count)
        return [(dtype, (rows, left)), (real_dtype(dtype), (count,)), (dtype, (right, columns))]

    def compute(self, x: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.svd(x, self.full))


class Qr(MatrixOp):
    """Q and R by Householder's reflections, so R's diagonal may be negative."""

    full: bool = False
    """Whether Q is square."""

    is_square = False

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        count = rows if self.full else minimum(rows, columns)
        return [(dtype, (rows, count)), (dtype, (count, columns))]

    def compute(self, x: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.qr(x, "complete" if self.full else "reduced"))


class Lu(MatrixOp):
    """As `getrf`: L and U in one matrix, the row that each was swapped with, and the first pivot of 0, or 0 for none.

    Rows and pivots count from 1.
    """

    is_square = False

    def each(self, dtype: DType, rows: Dim, columns: Dim) -> Results:
        return [(dtype, (rows, columns)), (INT32, (minimum(rows, columns),)), (INT32, ())]

    def compute(self, x: Array) -> tuple[Array, ...]:
        batch, steps = x.shape[:-2], min(x.shape[-2:])
        lu = x.reshape(math.prod(batch), *x.shape[-2:])
        swaps, zeros = np.zeros((len(lu), steps), INT32), np.zeros(len(lu), INT32)
        for step in range(steps if x.size else 0):
            column = lu[:, step:, step]
            swaps[:, step] = step + (np.abs(column.real) + np.abs(column.imag)).argmax(1)
            _swap(lu, step, swaps[:, step])
            pivots = lu[:, step, step]
            zeros[(pivots == 0) & (zeros == 0)] = step + 1
            lu[:, step + 1 :, step] /= np.where(pivots == 0, 1, pivots)[:, None]
            lu[:, step + 1 :, step + 1 :] -= lu[:, step + 1 :, step, None] * lu[:, step, None, step + 1 :]
        return lu.reshape(x.shape), swaps.reshape(*batch, steps) + 1, zeros.reshape(batch)


class RowOrder(Op):
    """The row of the original matrix that stands at each place after the swaps of `Lu`, given the number of rows."""

    shape_operands = slice(1, None)

    def infer(self, swaps: TensorType, count: TensorType) -> TensorType:
        count.dims(0, "the number of rows")
        (rows,) = count.integers()
        if swaps.dtype.kind != "i" or not ensure(swaps.shape[swaps.axis(-1)] <= rows):
            raise ShapeError(f"the pivots must be at most {rows} integers for each matrix, but are {swaps}")
        return TensorType(INT64, (*swaps.shape[:-1], rows))

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(INT64, None),)

    def evaluate(self, swaps: Array, count: Array) -> Array:
        if ((swaps < 1) | (swaps > count)).any():
            raise ShapeError(f"the pivots must lie between 1 and {count}")
        order = np.tile(np.arange(int(count), dtype=INT64), (math.prod(swaps.shape[:-1]), 1))
        for step in range(swaps.shape[-1] if swaps.size else 0):
            _swap(order, step, swaps[..., step].reshape(-1) - 1)
        return order.reshape(*swaps.shape[:-1], int(count))


def _swap(matrices: Array, row: int, others: Array) -> None:
    each = np.arange(len(matrices))
    matrices[each, row], matrices[each, others] = matrices[each, others], matrices[each, row]
