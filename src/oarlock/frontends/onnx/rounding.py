"""Rounding to an element type, which may be one that NumPy lacks."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oarlock.frontends.onnx.node import Element, Tensor
from oarlock.frontends.rounding import HIGHEST_EXPONENT, octave_of, to_fraction_bits
from oarlock.ir import FLOAT32, INT64, Value
from oarlock.ops import Emitter


class _Format(NamedTuple):
    fraction_bits: int
    least_exponent: int
    largest: float
    overflow: float
    """What a number beyond the largest becomes, unless it saturates."""


_FORMATS = {
    "bfloat16": _Format(7, -126, 255 * 2.0**120, math.inf),
    "float8e4m3fn": _Format(3, -6, 448, math.nan),
    "float8e4m3fnuz": _Format(3, -7, 240, math.nan),
    "float8e5m2": _Format(2, -14, 57344, math.inf),
    "float8e5m2fnuz": _Format(2, -15, 57344, math.nan),
    "float4e2m1": _Format(1, 0, 6, 6),
}
_POWERS_OF_TWO = "float8e8m0"


def to_element(g: Emitter, x: Value, element: Element, saturates: bool = True, rounding: str = "up") -> Tensor:
    """As `Cast`. Only floats of 8 bits can saturate or not, and only powers of two have a choice of rounding."""
    if not element.is_narrow:
        y = x
    elif element.dtype.kind != "f":
        y = _to_few_bits(g, x, element)
    else:
        x = g.cast(x, np.promote_types(x.type.dtype, FLOAT32))
        is_power = element.name == _POWERS_OF_TWO
        y = _to_power_of_two(g, x, saturates, rounding) if is_power else _to_float(g, x, element, saturates)
    return Tensor.of(g.cast(y, element.dtype), element)


def _to_few_bits(g: Emitter, x: Value, element: Element) -> Value:
    """Integers wrap. The standard leaves floats that don't fit open, and its tests make them 0."""
    least, count = -(2 ** (element.bits - 1)) if element.dtype.kind == "i" else 0, 2**element.bits
    if x.type.dtype.kind == "f":
        return g.where(g.logical_and(g.less(least - 1, x), g.less(x, least + count)), x, 0)
    return g.add(g.elementwise("floor_remainder", g.subtract(g.cast(x, INT64), least), count), least)


def _to_float(g: Emitter, x: Value, element: Element, saturates: bool) -> Value:
    bits, least_exponent, largest, overflow = _FORMATS[element.name]
    y, beyond = to_fraction_bits(g, x, bits, least_exponent), largest if saturates and element.bits == 8 else overflow
    y = g.where(g.less(largest, y), beyond, g.where(g.less(y, -largest), -beyond, y))
    if element.name.endswith("uz"):  # Its zero has no sign.
        return g.where(g.equal(y, 0), 0, y)
    return g.where(g.elementwise("is_nan", y), -0.0, y) if element.bits == 4 else y


def _to_power_of_two(g: Emitter, x: Value, saturates: bool, rounding: str) -> Value:
    size, least, largest = g.elementwise("abs", x), 2.0**-HIGHEST_EXPONENT, 2.0**HIGHEST_EXPONENT
    y = octave = octave_of(g, size, -HIGHEST_EXPONENT)
    if rounding != "down":
        rises = g.less(octave, size) if rounding == "up" else g.logical_not(g.less(size, g.multiply(octave, 1.5)))
        y = g.minimum(g.where(rises, g.multiply(octave, 2), octave), largest)
    return y if saturates else g.where(g.equal(g.clip(size, least, largest), size), y, math.nan)
