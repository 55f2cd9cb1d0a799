"""Arithmetic, comparisons and logic, item by item."""

from __future__ import annotations

import functools
import math

from oarlock import ops
from oarlock.frontends.onnx.log_softmax import spelt_out_log_of_total
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.operands import computes, fractional, widened
from oarlock.frontends.onnx.shape_arithmetic import chosen_items, equal_to_markers
from oarlock.ir import BOOL, FLOAT64, Value
from oarlock.ir.patterns import operands_of
from oarlock.ops import Emitter
from oarlock.ops.compositions.bits import shifted
from oarlock.ops.compositions.curves import power

CURVES = "Sqrt Exp Expm1 Log1p Erf Sigmoid Sin Cos Tan Asin Acos Sinh Cosh Tanh Asinh Acosh Atanh"
UNARY = {
    **{name: name.lower() for name in ("Abs", "Sign", "Floor", "Ceil")},
    "Neg": "negative",
    "Round": "round_half_even",
    "Not": "logical_not",
    "BitwiseNot": "bitwise_not",
}
ARITHMETIC = {"Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide", "PRelu": "prelu"}
BINARY = {
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    **{name: f"logical_{name.lower()}" for name in ("And", "Or", "Xor")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor")},
}
VARIADIC = {"Sum": "add", "Mean": "add", "Max": "maximum", "Min": "minimum"}


@imports(*UNARY)
def unary(g: Emitter, node: Node) -> Results:
    return g.elementwise(UNARY[node.type], node.input())


@computes(*CURVES.split(), in_fractions=True)
def curve(g: Emitter, node: Node, x: Value) -> Value:
    return g.elementwise(node.type.lower(), x)


@computes("Log")
def log(g: Emitter, node: Node, x: Value) -> Value:
    return spelt_out_log_of_total(g, x) or g.elementwise("log", x)


@computes("Atan", in_fractions=True)
def atan(g: Emitter, node: Node, x: Value) -> Value:
    """PyTorch spells a spectrum's phase as `atan(imaginary / real)`, which is NaN for an empty bin, where it means 0.

    ONNX Runtime's roundings leave such bins a little full. Ours may not, and one NaN silences a whole vocoder.
    """
    angle, parts = g.elementwise("atan", x), operands_of(x, "divide")
    if not parts or not all(map(_is_of_spectrum, parts)):
        return angle
    return g.where(g.logical_and(*(g.equal(part, 0) for part in parts)), 0, angle)


def _is_of_spectrum(x: Value) -> bool:
    while (node := x.producer) and isinstance(node.op, ops.View | ops.Transpose | ops.Gather | ops.Slice | ops.Concat):
        x = node.inputs[0]
    return node is not None and isinstance(node.op, ops.Fourier)


@imports("Reciprocal")
def reciprocal(g: Emitter, node: Node) -> Results:
    return g.divide(1, node.input())


@computes(*ARITHMETIC)
def arithmetic(g: Emitter, node: Node, x: Value) -> Value:
    return g.elementwise(ARITHMETIC[node.type], x, widened(g, node.input(1)))


@imports(*BINARY)
def binary(g: Emitter, node: Node) -> Results:
    return g.elementwise(BINARY[node.type], node.input(0), node.input(1))


@imports("Equal")
def equal(g: Emitter, node: Node) -> Results:
    x, y = node.input(0), node.input(1)
    return equal_to_markers(g, x, y) or g.equal(x, y)


@computes(*VARIADIC)
def variadic(g: Emitter, node: Node, x: Value) -> Value:
    others = [widened(g, other) for other in node.inputs()[1:]]
    y = functools.reduce(functools.partial(g.elementwise, VARIADIC[node.type]), others, x)
    return g.divide(y, 1 + len(others)) if node.type == "Mean" else y


@imports("Mod")
def mod(g: Emitter, node: Node) -> Results:
    function = "truncate_remainder" if node.attribute("fmod", False) else "floor_remainder"
    return g.elementwise(function, node.input(0), node.input(1))


@computes("Pow")
def pow_(g: Emitter, node: Node, x: Value) -> Value:
    exponent = widened(g, node.input(1))
    if x.type.dtype.kind != "f" and exponent.type.dtype.kind == "f":
        x = fractional(g, x)
    if exponent.type.known_shape == () and (known := node.known(1)) is not None:
        return power(g, x, known.item())
    dtype = x.type.dtype if x.type.dtype == exponent.type.dtype else FLOAT64
    return g.elementwise("power", g.cast(x, dtype), g.cast(exponent, dtype))


@imports("BitShift")
def bit_shift(g: Emitter, node: Node) -> Results:
    return shifted(g, node.input(0), node.input(1), node.choice("direction", "", {"LEFT": True, "RIGHT": False}))


@imports("Clip")
def clip(g: Emitter, node: Node) -> Results:
    x = node.input()
    for index, name, function in ((1, "min", "maximum"), (2, "max", "minimum")):
        if node.opset < 11 and node.has(name):
            x = g.elementwise(function, x, node.required(name, float))
        elif bound := node.optional(index):
            x = g.elementwise(function, x, g.scalar(bound))
    return x


@imports("Where")
def where(g: Emitter, node: Node) -> Results:
    holds, x, y = map(node.input, range(3))
    return chosen_items(g, holds, x, y) or g.cast(g.where(holds, widened(g, x), widened(g, y)), x.type.dtype)


@imports("IsNaN")
def is_nan(g: Emitter, node: Node) -> Results:
    x = node.tensor().value
    return g.elementwise("not_equal", x, x)


@imports("IsInf")
def is_infinite(g: Emitter, node: Node) -> Results:
    x = node.tensor().value
    match node.attribute("detect_negative", True), node.attribute("detect_positive", True):
        case True, True:
            return g.equal(g.elementwise("abs", x), math.inf)
        case False, False:
            return g.expand(g.constant(False, BOOL), g.shape(x))
        case is_negative, _:
            return g.equal(x, -math.inf if is_negative else math.inf)
