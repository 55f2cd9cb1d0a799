"""Conversions between the types of items, with the results that NumPy gives on x86-64."""

from __future__ import annotations

from typing import TypeAlias

from oarlock.jit import maths
from oarlock.jit.integers import INTEGERS, Int32, Int64, Integer, Uint16, Uint32
from oarlock.jit.values import Bool, Float, Real, Value

Item: TypeAlias = Float | Integer | Bool
"""A float16 is a `Float` for as long as it is in a register."""

DTYPES = ("float32", "float16", "bool", *INTEGERS)
"""The names of those that kernels compute with."""

_EXPONENT_SHIFT = 23 - 10
_REBIAS = 2.0 ** (127 - 15)


class Half(Value):
    element = "half"


def cast(item: Item, dtype: str) -> Item:
    if dtype == "bool":
        return item if isinstance(item, Bool) else ~item.equals(0)
    if dtype not in INTEGERS:
        return to_float(item)
    kind, is_signed = INTEGERS[dtype], isinstance(item, Integer) and item.is_signed
    if isinstance(item, Float):
        return cast(_truncated(item, dtype), dtype)
    width = 1 if isinstance(item, Bool) else item.width
    if width == kind.width:
        return kind(item.function, item.name, item.lanes)
    return item.converted("trunc" if width > kind.width else "sext" if is_signed else "zext", kind)


def to_float(item: Item) -> Float:
    if isinstance(item, Float):
        return item
    return item.converted("sitofp" if isinstance(item, Integer) and item.is_signed else "uitofp", Float)


def nearest(x: Float, factor: Real = 1) -> Int32:
    """The integer nearest to `x * factor`, in the low 16 bits. It must fit those. Halves go to even."""
    shift = 1.5 * maths.FIRST_WITHOUT_FRACTION  # After adding this, a float's last bit is worth 1.
    return x.multiply_add(factor, shift).converted("bitcast", Int32)


def _truncated(x: Float, dtype: str) -> Integer:
    """NaN, and what is out of range, gives the lowest integer of 32 or 64 bits."""
    kind = Int64 if dtype in ("int64", "uint32", "uint64") else Int32
    lowest = kind.literal(x.function, -(2 ** (kind.width - 1)), x.lanes)
    whole = (abs(x) < 2.0 ** (kind.width - 1)).choose(x.converted("fptosi", kind), lowest)
    if dtype != "uint64":
        return whole
    return ((x >= 2.0**63) & (x < 2.0**64)).choose(x.converted("fptoui", kind), whole)


def from_half(bits: Uint16) -> Float:
    if bits.function.target.converts_halves:
        return bits.converted("bitcast", Half).converted("fpext", Float)
    wide = bits.converted("zext", Uint32)
    magnitude = wide & 0x7FFF
    shifted = magnitude << _EXPONENT_SHIFT
    normal = shifted.converted("bitcast", Float) * _REBIAS
    # ARMv7's vectors flush subnormal floats to 0, so the product can't make those.
    finite = maths.where(magnitude < 0x400, magnitude.converted("sitofp", Float) * 2.0**-24, normal)
    unsigned = (magnitude < 0x7C00).choose(finite.converted("bitcast", Uint32), shifted | 0x7F800000)
    return (unsigned | (wide & 0x8000) << 16).converted("bitcast", Float)


def to_half(x: Float) -> Uint16:
    """Rounds to the nearest, and ties to even."""
    if x.function.target.converts_halves:
        return x.converted("fptrunc", Half).converted("bitcast", Uint16)
    size = abs(x)
    bits = size.converted("bitcast", Uint32)
    normal = (bits + (bits >> _EXPONENT_SHIFT & 1) + 0xFFF >> _EXPONENT_SHIFT) - (127 - 15 << 10)
    subnormal = (size.fenced() + 0.5).converted("bitcast", Uint32) & 0x7FF  # That sum's last bit is worth 2^-24.
    special = x.is_nan().choose(bits.like(0x7E00), bits.like(0x7C00))
    magnitude = (size < 2.0**-14).choose(subnormal, (size < 2.0**16).choose(normal, special))
    return (magnitude | x.converted("bitcast", Uint32) >> 16 & 0x8000).converted("trunc", Uint16)
