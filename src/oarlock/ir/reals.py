"""Fractions that follow from sizes. Toolkits size a picture in float64, and its roundings decide the last pixel."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable
from typing import TypeAlias

from oarlock.frozen import Frozen
from oarlock.ir.sizes import Arithmetic, Dim, Size, maximum, minimum, recorded, select

_WHOLE = 2.0**52
"""The last bit of a number is worth 1 once this has been added."""


class Real(Frozen):
    """A float64 that isn't negative, as its bits. Those have the numbers' order, and can be any kind of size."""

    bits: Dim

    @staticmethod
    def of(number: Number) -> Real:
        if isinstance(number, Size):
            return Real(number + Real.of(_WHOLE).bits) + -_WHOLE
        return number if isinstance(number, Real) else Real(*struct.unpack("<q", struct.pack("<d", number)))

    def __float__(self) -> float:
        return float(*struct.unpack("<d", struct.pack("<q", self.bits)))

    def _with(self, other: Number, opcode: Arithmetic, function: Callable[[float, float], float]) -> Real:
        other = Real.of(other)
        if isinstance(self.bits, Size) or isinstance(other.bits, Size):
            return Real(recorded(opcode, self.bits, other.bits))
        return Real.of(function(float(self), float(other)))

    def __add__(self, other: Number) -> Real:
        return self._with(other, Arithmetic.ADD_REALS, operator.add)

    def __mul__(self, other: Number) -> Real:
        return self._with(other, Arithmetic.MULTIPLY_REALS, operator.mul)

    def __truediv__(self, other: Number) -> Real:
        return self._with(other, Arithmetic.DIVIDE_REALS, operator.truediv)

    def __rtruediv__(self, other: float) -> Real:
        return Real.of(other) / self

    def __le__(self, other: Number) -> Dim:
        return self.bits <= Real.of(other).bits

    def round(self) -> Dim:
        """Halves go to even."""
        return (self + _WHOLE).bits - Real.of(_WHOLE).bits

    def floor(self) -> Dim:
        return self.round() - (Real.of(self.round()).bits > self.bits)

    def ceil(self) -> Dim:
        return self.round() + (Real.of(self.round()).bits < self.bits)


Number: TypeAlias = Real | float | Size


def smaller(a: Number, b: Number) -> Real:
    return Real(minimum(Real.of(a).bits, Real.of(b).bits))


def larger(a: Number, b: Number) -> Real:
    return Real(maximum(Real.of(a).bits, Real.of(b).bits))


def choose(condition: Dim, chosen: Number, otherwise: Number) -> Real:
    return Real(select(condition, Real.of(chosen).bits, Real.of(otherwise).bits))
