"""The functions that `Elementwise` can apply, as NumPy computes them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from oarlock.ir import BOOL, FLOAT32, INT8, Array, ShapeError

Functions = dict[str, Callable[..., Array]]

_ERF_KNOTS_PER_UNIT = 512
_ERF_SATURATION = 6


@functools.cache
def _erf_series() -> Array:
    """The first terms of erf's Taylor series, a row a power and a column a knot."""
    x = np.arange(_ERF_SATURATION * _ERF_KNOTS_PER_UNIT + 1) / _ERF_KNOTS_PER_UNIT
    slope = 2 / math.sqrt(math.pi) * np.exp(-x * x)
    factors = [np.ones_like(x), -x, (2 * x**2 - 1) / 3, (3 * x - 2 * x**3) / 6, (4 * x**4 - 12 * x**2 + 3) / 30]
    return np.array([[math.erf(knot) for knot in x], *(factor * slope for factor in factors)])


def _erf(x: Array) -> Array:
    """NumPy has none, so this expands it about the nearest knot of a table."""
    series = _erf_series() if x.dtype == np.float64 else _erf_series()[:4].astype(np.float32)
    size = np.minimum(np.abs(x, dtype=series.dtype), _ERF_SATURATION)
    nearest = np.rint(size * _ERF_KNOTS_PER_UNIT)
    offset, knots = size - nearest / _ERF_KNOTS_PER_UNIT, nearest.astype(np.intp)
    result = series[-1].take(knots, mode="clip")
    for terms in series[-2::-1]:
        result *= offset
        result += terms.take(knots, mode="clip")
    return np.asarray(np.copysign(result, x))


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.asarray(np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole))


def _rounding(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Integers are left alone, since a float can't hold the large ones."""
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _dividing(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    def checked(x: Array, y: Array) -> Array:
        if y.dtype.kind != "f" and x.size and not y.all():
            raise ShapeError("an integer is divided by zero")
        return function(x, y)

    return checked


def _divide(x: Array, y: Array) -> Array:
    return np.asarray(x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y)


def _truncate_divide(x: Array, y: Array) -> Array:
    return _rounding(np.trunc)(_divide(x, y))


def _power(x: Array, y: Array) -> Array:
    return np.asarray(np.power(x if x.dtype.kind == "f" else x.astype(np.float64), y))


ARITHMETIC: Functions = {
    "abs": np.abs,
    "negative": np.negative,
    "sign": np.sign,
    "floor": _rounding(np.floor),
    "ceil": _rounding(np.ceil),
    "truncate": _rounding(np.trunc),
    "round_half_even": _rounding(np.rint),
    "round_half_away": _rounding(_round_half_away),
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "erf": _erf,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": _dividing(_divide),
    "floor_divide": _dividing(np.floor_divide),
    "truncate_divide": _dividing(_truncate_divide),
    "floor_remainder": _dividing(np.remainder),
    "truncate_remainder": _dividing(np.fmod),
    "power": _power,
    "atan2": np.arctan2,
    "next_after": np.nextafter,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "prelu": lambda x, slope: np.where(x > 0, x, x * slope),
}
"""From numbers to numbers of the same dtype. On integers, `divide` truncates."""

BITWISE: Functions = {
    "bitwise_not": np.invert,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}
"""From integers or bools to the same dtype."""

PREDICATES: Functions = {
    "is_nan": np.isnan,
    "is_infinite": np.isinf,
    "is_finite": np.isfinite,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "logical_not": np.logical_not,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
}
"""From any dtype to bool."""

NARROWINGS: Functions = {
    "int8_half_even": lambda x, low, high: np.rint(np.clip(x, low, high)),
    "int8_half_away": lambda x, low, high: _round_half_away(np.clip(x, low, high)),
}
"""From float32 to the nearest int8 between two bounds. Only passes make these, and `widen`, which casts it back."""

FUNCTIONS: Functions = {**ARITHMETIC, **BITWISE, **PREDICATES, **NARROWINGS, "widen": np.asarray, "where": np.where}
"""`where` takes a bool condition, then what to give where it holds, then what to give elsewhere."""

RESULT_DTYPES = {**dict.fromkeys(PREDICATES, BOOL), **dict.fromkeys(NARROWINGS, INT8), "widen": FLOAT32}
"""Where that isn't the operands'."""
