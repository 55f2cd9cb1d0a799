"""Functions of each item, and casts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from onnx import helper

from oarlock import ops
from oarlock.ir import BOOL, FLOAT32, FLOAT64, Value
from oarlock.ops import Emitter
from oarlock.writers.onnx.rules.formulas import formula
from oarlock.writers.onnx.translator import RULES, Translator

_SAME_NAME = "abs acos acosh add asin asinh atan atanh cos cosh erf exp log sigmoid sign sin sinh sqrt tan tanh"
_OPERATORS = {
    **{function: function.capitalize() for function in _SAME_NAME.split()},
    "negative": "Neg",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "floor": "Floor",
    "ceil": "Ceil",
    "round_half_even": "Round",
    "maximum": "Max",
    "minimum": "Min",
    "where": "Where",
}
_TESTS = {
    "equal": "Equal",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "is_nan": "IsNaN",
    "is_infinite": "IsInf",
    "logical_not": "Not",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_xor": "Xor",
}

RULES.register(ops.Elementwise)(formula)


@RULES.register(ops.Cast)
def cast(g: Translator, op: ops.Cast, x: Value) -> Value:
    return g.call("Cast", x, dtype=op.dtype, to=helper.np_dtype_to_tensor_dtype(op.dtype))


@RULES.register(ops.Elementwise)
def on_bits(g: Translator, op: ops.Elementwise, x: Value, *others: Value) -> Value | None:
    kind, _, name = op.function.partition("_")
    if kind == "bitwise" and x.type.dtype == BOOL:
        return g.elementwise(f"logical_{name}", x, *others)
    if kind == "bitwise":
        g.needs_opset(18)
        return g.call(f"Bitwise{name.capitalize()}", x, *others)
    if op.function == "where" and others[0].type.dtype == BOOL:
        return g.elementwise("logical_or", g.logical_and(x, others[0]), g.logical_and(g.logical_not(x), others[1]))
    return None


@RULES.register(ops.Elementwise)
def on_integers(g: Translator, op: ops.Elementwise, x: Value, *others: Value) -> Value | None:
    if x.type.dtype.kind != "i":
        return None
    y = others[0] if others else x
    match op.function:
        case "floor" | "ceil" | "truncate" | "round_half_even" | "round_half_away":
            return x
        case "is_nan" | "is_infinite":
            return g.less(x, x)
        case "truncate_divide":
            return g.divide(x, y)
        case "floor_remainder":
            return g.call("Mod", x, y)
        case "truncate_remainder":  # ONNX Runtime's would round large ones to doubles.
            return g.subtract(x, g.multiply(g.divide(x, y), y))
        case "floor_divide":
            return g.divide(g.subtract(x, g.elementwise("floor_remainder", x, y)), y)
        case "maximum" if g.opset < 12:
            return g.where(g.less(x, y), y, x)
        case "minimum" if g.opset < 12:
            return g.where(g.less(x, y), x, y)
    return None


@RULES.register(ops.Elementwise)
def rectifier(g: Translator, op: ops.Elementwise, x: Value, *others: Value) -> Value | None:
    if op.function not in ("maximum", "prelu"):
        return None
    (y,), shape = others, x.type.known_shape
    fits = y.type.known_shape == () or (shape and y.constant is not None and _fits(y.constant.shape, shape))
    if x.type.dtype == FLOAT32 and y.constant is not None and fits:
        if op.function == "maximum":
            return None if y.constant.any() else g.call("Relu", x)
        return g.call("PRelu", x, y) if y.constant.size > 1 else g.call("LeakyRelu", x, alpha=y.constant.item())
    return g.where(g.less(0, x), x, g.multiply(x, y)) if op.function == "prelu" else None


def _fits(sizes: Sequence[int], shape: Sequence[object]) -> bool:
    """Whether to broadcast against `sizes` is sure to leave a shape as it is."""
    return len(sizes) <= len(shape) and all(a in (1, b) for a, b in zip(sizes[::-1], shape[::-1], strict=False))


@RULES.register(ops.Elementwise)
def function(g: Translator, op: ops.Elementwise, *operands: Value) -> Value | None:
    name = op.function
    if name in ("greater", "greater_equal"):  # With AVX-512, OpenVINO takes those to hold for NaN.
        return g.elementwise(name.replace("greater", "less"), *operands[::-1])
    if name == "less_equal" and g.opset < 12:
        return g.elementwise("logical_or", g.less(*operands), g.equal(*operands))
    if name in _TESTS:
        return g.call(_TESTS[name], *operands, dtype=BOOL)
    if name in _OPERATORS:
        return g.call(_OPERATORS[name], *operands, dtype=operands[-1].type.dtype)
    if name == "truncate_remainder":
        return g.call("Mod", *operands, fmod=1)
    return _FORMULAS[name](g, *operands) if name in _FORMULAS else None


def _truncate(g: Emitter, x: Value) -> Value:
    return g.where(g.less(x, 0), g.elementwise("ceil", x), g.floor(x))


def _round_half_away(g: Emitter, x: Value) -> Value:
    whole = _truncate(g, x)
    is_far = g.elementwise("greater_equal", g.elementwise("abs", g.subtract(x, whole)), 0.5)
    return g.where(is_far, g.add(whole, g.elementwise("sign", x)), whole)


def _floor_remainder(g: Emitter, x: Value, y: Value) -> Value:
    left = g.elementwise("truncate_remainder", x, y)
    return g.where(g.less(g.multiply(left, g.elementwise("sign", y)), 0), g.add(left, y), left)


def _floor_divide(g: Emitter, x: Value, y: Value) -> Value:
    exact = g.elementwise("round_half_even", g.divide(g.subtract(x, _floor_remainder(g, x, y)), y))
    return g.where(g.equal(y, 0), g.divide(x, y), exact)


def _atan2(g: Emitter, y: Value, x: Value) -> Value:
    def is_negative(z: Value) -> Value:
        return g.less(g.add(z, g.divide(1, z)), 0)  # -0 counts.

    angle = g.where(g.equal(y, 0), y, g.elementwise("atan", g.divide(y, x)))
    half_turn = g.where(is_negative(y), g.number(-math.pi, y.type.dtype), math.pi)
    return g.where(is_negative(x), g.add(angle, half_turn), angle)


def _in_doubles(g: Emitter, x: Value, formula: Callable[[Value], Value]) -> Value:
    """Computes a formula in float64, since float32 loses small terms that are added to 1."""
    return g.cast(formula(g.cast(x, FLOAT64)), x.type.dtype)


_FORMULAS: dict[str, Callable[..., Value]] = {
    "truncate": _truncate,
    "round_half_away": _round_half_away,
    "floor_remainder": _floor_remainder,
    "floor_divide": _floor_divide,
    "atan2": _atan2,
    "expm1": lambda g, x: _in_doubles(g, x, lambda x: g.subtract(g.elementwise("exp", x), 1)),
    "log1p": lambda g, x: _in_doubles(g, x, lambda x: g.elementwise("log", g.add(x, 1))),
    "log2": lambda g, x: g.divide(g.elementwise("log", x), math.log(2)),
    "log10": lambda g, x: g.divide(g.elementwise("log", x), math.log(10)),
    "not_equal": lambda g, x, y: g.logical_not(g.equal(x, y)),
    "is_finite": lambda g, x: g.equal(g.subtract(x, x), 0),
}
