"""Between a complex tensor and its two real parts, which are what most other operators work on."""

from __future__ import annotations

import numpy as np

from oarlock.ir import Array, DType, Op, ShapeError, TensorType, ensure_equal
from oarlock.ops.elementwise import common_dtype


def complex_dtype(dtype: DType) -> DType:
    return np.promote_types(dtype, np.complex64)


def real_dtype(dtype: DType) -> DType:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def joined(real: Array, imaginary: Array) -> Array:
    """Unlike `real + 1j * imaginary`, this keeps infinities and the signs of zeros."""
    result = np.empty(real.shape, complex_dtype(real.dtype))
    result.real, result.imag = real, imaginary
    return result


def type_of_parts(*parts: TensorType) -> TensorType:
    first, dtype = parts[0], common_dtype(parts)
    if dtype not in (np.float32, np.float64):
        raise ShapeError(f"the parts of complex numbers must be float32 or float64, not {dtype}")
    if first.known_shape is not None and not ensure_equal(first.shape, parts[-1].dims(first.rank)):
        raise ShapeError(f"the real and the imaginary part must have one shape, but are {first} and {parts[-1]}")
    return TensorType(dtype, first.known_shape)


class Complex(Op):
    """Joins a real and an imaginary part of one shape."""

    def infer(self, real: TensorType, imaginary: TensorType) -> TensorType:
        part = type_of_parts(real, imaginary)
        return TensorType(complex_dtype(part.dtype), part.known_shape)

    def evaluate(self, real: Array, imaginary: Array) -> Array:
        return joined(real, imaginary)


class ComplexParts(Op):
    """The real and the imaginary part."""

    def infer(self, x: TensorType) -> tuple[TensorType, ...]:
        if x.dtype.kind != "c":
            raise ShapeError(f"expected complex numbers, but got {x}")
        return tuple(TensorType(real_dtype(x.dtype), x.known_shape) for _ in range(2))

    def evaluate(self, x: Array) -> tuple[Array, ...]:
        return x.real.copy(), x.imag.copy()
