"""Roundings, remainders and quantisation."""

from __future__ import annotations

from collections.abc import Callable

from oarlock import ops
from oarlock.ir import Value
from oarlock.ops import Emitter
from oarlock.ops.decompositions.tables import DECOMPOSITIONS


def _round_half_away(g: Emitter, x: Value) -> Value:
    """Adds the truncated double of the fraction, which is 1 or -1 exactly if the fraction is a half or more."""
    finite = g.clip(x, -(2**53), 2**53)
    fraction = g.subtract(finite, g.elementwise("truncate", finite))
    return g.add(g.elementwise("truncate", x), g.elementwise("truncate", g.multiply(fraction, 2)))


def _round_half_even(g: Emitter, x: Value) -> Value:
    away, even = _round_half_away(g, x), g.multiply(_round_half_away(g, g.multiply(x, 0.5)), 2)
    return g.where(g.less(g.elementwise("abs", g.subtract(x, away)), 0.5), away, even)


def _truncate_remainder(g: Emitter, x: Value, y: Value) -> Value:
    left = g.elementwise("floor_remainder", g.elementwise("abs", x), g.elementwise("abs", y))
    return g.where(g.less(x, 0), g.elementwise("negative", left), left)


def _floor_divide(g: Emitter, x: Value, y: Value) -> Value:
    return g.elementwise("round_half_away", g.divide(g.subtract(x, g.elementwise("floor_remainder", x, y)), y))


_FORMULAS: dict[str, Callable[..., Value]] = {
    "round_half_away": _round_half_away,
    "round_half_even": _round_half_even,
    "truncate_remainder": _truncate_remainder,
    "truncate_divide": lambda g, x, y: g.elementwise("truncate", g.divide(x, y)),
    "floor_divide": _floor_divide,
}


@DECOMPOSITIONS.register(ops.Elementwise)
def formula(g: Emitter, op: ops.Elementwise, x: Value, *others: Value) -> Value | None:
    if op.function.startswith("round") and x.type.dtype.kind != "f":
        return x
    return _FORMULAS[op.function](g, x, *others) if op.function in _FORMULAS else None


@DECOMPOSITIONS.register(ops.Quantize)
def quantize(g: Emitter, op: ops.Quantize, x: Value, factor: Value) -> Value:
    return g.elementwise(op.rounding, g.clip(g.multiply(x, factor), op.lowest, op.highest))


@DECOMPOSITIONS.register(ops.Dequantize)
def dequantize(g: Emitter, op: ops.Dequantize, levels: Value, step: Value) -> Value:
    return g.multiply(g.cast(levels, step.type.dtype), step)
