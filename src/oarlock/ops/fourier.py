"""Discrete Fourier transforms along one axis. They are unscaled, and complex numbers come as their two parts."""

from __future__ import annotations

import numpy as np

from oarlock.ir import Array, Dim, Op, ShapeError, TensorType, claim_memory, ensure
from oarlock.ops.complex_numbers import joined, type_of_parts

_WORKING_BYTES = 32
"""For each item. NumPy may hold both the signal and its spectrum in complex128."""


def _resized(x: TensorType, axis: int, size: Dim) -> TensorType:
    axis = x.axis(axis)
    if not ensure(x.shape[axis] >= 1, size >= 1):
        raise ShapeError(f"a Fourier transform needs at least one point, but axis {axis} of {x} is to give {size}")
    return TensorType(x.dtype, (*x.shape[:axis], size, *x.shape[axis + 1 :]))


class Fourier(Op):
    """The spectrum of a complex signal, or of a real one. Swapping the parts before and after gives the inverse."""

    axis: int
    onesided: bool = False
    """Whether the negative frequencies of a real signal are left out."""

    def infer(self, *parts: TensorType) -> tuple[TensorType, ...]:
        x = type_of_parts(*parts)
        if self.onesided and len(parts) > 1:
            raise ShapeError("only a real signal has a one-sided spectrum")
        size = x.shape[x.axis(self.axis)]
        return tuple(_resized(x, self.axis, size // 2 + 1 if self.onesided else size) for _ in range(2))

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return tuple(TensorType(operands[0].dtype, None) for _ in range(2))

    def evaluate(self, *parts: Array) -> tuple[Array, ...]:
        claim_memory(parts[0].size * _WORKING_BYTES)
        signal = joined(*parts) if len(parts) > 1 else parts[0]
        # NumPy's unscaled transforms of float32 take six times as long as those that it scales, so that is undone.
        transform, length = np.fft.rfft if self.onesided else np.fft.fft, signal.shape[self.axis]
        spectrum = transform(signal, axis=self.axis, norm="forward")
        return tuple(np.multiply(x, length, dtype=parts[0].dtype, order="C") for x in (spectrum.real, spectrum.imag))


class RealSignal(Op):
    """The inverse of a one-sided `Fourier`. Operands: the spectrum's parts, and the signal's length.

    Frequencies that the length has no room for are dropped, and missing ones count as 0.
    """

    axis: int

    shape_operands = slice(2, None)

    def infer(self, real: TensorType, imaginary: TensorType, length: TensorType) -> TensorType:
        length.dims(0, "the length")
        return _resized(type_of_parts(real, imaginary), self.axis, length.integers()[0])

    def evaluate(self, real: Array, imaginary: Array, length: Array) -> Array:
        claim_memory(max(real.size, real.size // real.shape[self.axis] * int(length)) * _WORKING_BYTES)
        signal = np.fft.irfft(joined(real, imaginary), int(length), self.axis)  # Scaled, for speed as above.
        return np.asarray(np.multiply(signal, int(length), dtype=real.dtype))
