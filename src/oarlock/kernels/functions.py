"""The functions that `Elementwise` can apply, as kernels compute them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from oarlock.ir import (
    DType,
)
from oarlock.jit import DTYPES, Bool, Float, Integer, Item, maths
from oarlock.jit.conversions import cast, nearest, to_float

Functions = dict[str, Callable[..., Any]]


def _log1p(x: Float) -> Float:
    """The quotient makes up for what rounding lost in 1 + x."""
    u = x + 1
    return maths.where(u.equals(1) | u.equals(math.inf), x, maths.log(u) * (x / (u - 1)))


def _expm1(x: Float) -> Float:
    near_zero = x * maths.polynomial(x, [1 / math.factorial(power) for power in range(1, 8)])
    return maths.where(abs(x) < 0.3, near_zero, maths.exp(x) - 1)


def _narrowing(rounded: Callable[[Float], Integer]) -> Callable[[Float, Float, Float], Item]:
    return lambda x, low, high: cast(rounded(maths.minimum(maths.maximum(x, low), high)), "int8")


def _on_truths(function: Callable[..., Bool]) -> Callable[..., Bool]:
    return lambda *operands: function(*(cast(x, "bool") for x in operands))


_ON_ALL: Functions = {
    "logical_not": _on_truths(operator.invert),
    "logical_and": _on_truths(operator.and_),
    "logical_or": _on_truths(operator.or_),
    "logical_xor": _on_truths(operator.xor),
    "where": Bool.choose,
}
_ON_BITS: Functions = {
    "bitwise_not": operator.invert,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}
_ON_NUMBERS: Functions = {
    **_ON_ALL,
    "abs": abs,
    "negative": operator.neg,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "equal": lambda x, y: x.equals(y),
    "not_equal": lambda x, y: ~x.equals(y),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
_ON_FLOATS: Functions = {
    **_ON_NUMBERS,
    "sign": lambda x: maths.where(x > 0, 1, maths.where(x < 0, -1, abs(x))),
    "floor": maths.floor,
    "ceil": lambda x: -maths.floor(-x),
    "truncate": maths.truncate,
    "round_half_even": maths.round_half_even,
    "round_half_away": maths.round_half_away,
    "sqrt": maths.sqrt,
    "exp": maths.exp,
    "expm1": _expm1,
    "log": maths.log,
    "log1p": _log1p,
    "sin": maths.sin,
    "cos": maths.cos,
    "erf": maths.erf,
    "sigmoid": maths.sigmoid,
    "tanh": maths.tanh,
    "divide": operator.truediv,
    "power": maths.power,
    "maximum": maths.maximum,
    "minimum": maths.minimum,
    "prelu": lambda x, slope: maths.where(x > 0, x, x * slope),
    "int8_half_even": _narrowing(nearest),
    "int8_half_away": _narrowing(lambda x: nearest(maths.round_half_away(x))),
}
DIVISIONS: Functions = {
    "divide": Integer.truncate_divide,
    "truncate_divide": Integer.truncate_divide,
    "floor_divide": Integer.floor_divide,
    "truncate_remainder": lambda x, y: x - x.truncate_divide(y) * y,
    "floor_remainder": lambda x, y: x - x.floor_divide(y) * y,
}
"""Of integers, for which a divisor of 0 is an error."""
_ON_INTEGERS: Functions = {
    **_ON_NUMBERS,
    **_ON_BITS,
    **DIVISIONS,
    "widen": to_float,
    "sign": lambda x: (x > 0).choose(x.like(1), (x < 0).choose(x.like(-1), x)),
    **{name: lambda x: x for name in ("floor", "ceil", "truncate", "round_half_even", "round_half_away")},
    "maximum": lambda x, y: (x > y).choose(x, y),
    "minimum": lambda x, y: (x < y).choose(x, y),
}
_ON_BOOLS: Functions = {**_ON_ALL, **_ON_BITS, "equal": lambda x, y: ~(x ^ y), "not_equal": operator.xor}

AFTER_SUMS: Functions = {"int8_half_away": _narrowing(lambda x: nearest(x, 1 + 2.0**-23))}
"""Quicker ones that may err by an operand's last bit or two, which a sum leaves to chance anyway."""

FUNCTIONS = {"f": _ON_FLOATS, "i": _ON_INTEGERS, "u": _ON_INTEGERS, "b": _ON_BOOLS}
"""By the kind of the last operand's dtype."""


def has_function(name: str, dtype: DType) -> bool:
    return dtype.name in DTYPES and name in FUNCTIONS[dtype.kind]


def call(name: str, *operands: Item) -> Any:
    last = operands[-1]
    return FUNCTIONS["f" if isinstance(last, Float) else "b" if isinstance(last, Bool) else "i"][name](*operands)
