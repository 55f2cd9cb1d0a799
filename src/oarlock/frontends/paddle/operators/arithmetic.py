"""Arithmetic, comparisons and logic on two or more tensors, item by item."""

from __future__ import annotations

import functools

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.activations import fused_activation
from oarlock.ir import BOOL, FLOAT32, Value
from oarlock.ops import Emitter

ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "max": "maximum", "min": "minimum"}
PLAIN = {f"elementwise_{name}": function for name, function in ARITHMETIC.items()} | {
    "elementwise_pow": "power",
    "grad_add": "add",
    "minus": "subtract",
    **{f"{kind}_{name}": f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor")},
}
ON_BOOLS = {"add": "logical_or", "maximum": "logical_or", "multiply": "logical_and", "minimum": "logical_and"}
ORDERINGS = {
    "less_than": "less",
    "less_equal": "less_equal",
    "greater_than": "greater",
    "greater_equal": "greater_equal",
}

EQUALITY_MARGIN = 1e-8
"""Until Paddle 3.1, floats this close together count as equal."""


def operands(g: Emitter, op: Operator) -> tuple[Value, Value]:
    """`X` and `Y`, the one of lower rank lined up with the other's axes from `axis` on."""
    x, y, axis = op.input(), op.input("Y"), op.attribute("axis", -1)
    return (x, y) if axis == -1 else (g.align(x, y, axis), g.align(y, x, axis))


@imports(*PLAIN)
def binary_function(g: Emitter, op: Operator) -> None:
    x, y = operands(g, op)
    function = PLAIN[op.type]
    result = g.elementwise(ON_BOOLS.get(function, function) if x.type.dtype == BOOL else function, x, y)
    if op.attribute("fuse_scale", False):
        result = fused_activation(g, op, g.affine(result, op.attribute("scale", 1.0), op.attribute("bias", 0.0)))
    op.output(result, lod=op.lod())


def _fused(*names: str) -> dict[str, str]:
    return {f"fusion_elementwise_{name}_activation": ARITHMETIC[name] for name in names}


@imports(*_fused("add", "sub", "mul"))
@imports(*_fused("div", "max", "min"), confirmed=False)
def activated_function(g: Emitter, op: Operator) -> None:
    result = g.elementwise(_fused(*ARITHMETIC)[op.type], *operands(g, op))
    op.output(fused_activation(g, op, result, "act_type"), lod=op.lod())


@imports("elementwise_floordiv")
def floordiv(g: Emitter, op: Operator) -> None:
    function = "floor_divide" if op.since(releases.FLOORED_DIVISION) else "truncate_divide"
    op.output(g.elementwise(function, *operands(g, op)), lod=op.lod())


@imports("elementwise_mod")
def mod(g: Emitter, op: Operator) -> None:
    x, y = operands(g, op)
    floored = x.type.dtype.kind == "f" or op.since(releases.FLOORED_REMAINDER)
    op.output(g.elementwise("floor_remainder" if floored else "truncate_remainder", x, y), lod=op.lod())


@imports("elementwise_fmax", "elementwise_fmin")
def extreme_of_numbers(g: Emitter, op: Operator) -> None:
    """A NaN gives way to the other operand."""
    x, y = operands(g, op)
    x, y = (g.where(g.elementwise("is_nan", a), b, a) for a, b in ((x, y), (y, x)))
    op.output(g.elementwise("maximum" if op.type == "elementwise_fmax" else "minimum", x, y), lod=op.lod())


@imports("elementwise_heaviside")
def heaviside(g: Emitter, op: Operator) -> None:
    x, y = operands(g, op)
    step = g.cast(g.elementwise("greater", x, 0), x.type.dtype)
    op.output(g.where(g.equal(x, 0), y, step), lod=op.lod())


@imports("atan2")
def atan2(g: Emitter, op: Operator) -> None:
    y, x = op.input("X1"), op.input("X2")
    if y.type.dtype.kind != "f":
        y, x = (g.cast(side, np.dtype(np.float64)) for side in (y, x))
    op.output(g.elementwise("atan2", y, x), lod=op.lod("X1"))


@imports("lerp")
def lerp(g: Emitter, op: Operator) -> None:
    start, end = op.input(), op.input("Y")
    op.output(g.add(start, g.multiply(g.subtract(end, start), op.input("Weight"))), lod=op.lod())


@imports("sum")
def sum_(g: Emitter, op: Operator) -> None:
    add = ops.Elementwise("add", broadcasts=False)
    op.output(functools.reduce(lambda x, y: g.apply(add, x, y), op.some_inputs("X")), lod=op.lod())


@imports(*ORDERINGS)
def ordering(g: Emitter, op: Operator) -> None:
    holds = g.elementwise(ORDERINGS[op.type], *operands(g, op))
    # Lite's OpenCL optimiser merges the cast that follows.
    op.output(g.cast(holds, FLOAT32) if op.attribute("fuse_greater_than", False) else holds, lod=op.lod())


def equal_items(g: Emitter, op: Operator, x: Value, y: Value) -> Value:
    same = g.equal(x, y)
    if x.type.dtype.kind != "f" or op.since(releases.EXACT_EQUALITY):
        return same
    gap = g.elementwise("abs", g.subtract(x, y))
    near = g.less(gap, EQUALITY_MARGIN)
    return g.elementwise("logical_or", same, near) if op.since(releases.EQUAL_INFINITIES) else near


@imports("equal", "not_equal")
def equal(g: Emitter, op: Operator) -> None:
    same = equal_items(g, op, *operands(g, op))
    op.output(same if op.type == "equal" else g.logical_not(same), lod=op.lod())


def _tolerance(op: Operator, name: str, default: str, like: Value) -> Value | float:
    """Paddle 2 writes the number as a string, to keep all its digits."""
    stated = op.attribute(name, default if op.since(releases.TEXT_TOLERANCES) else float(default))
    try:
        return op.scalar(name.capitalize(), like) or float(stated)
    except ValueError:
        raise ModelError(f"{name} is {stated!r}, not a number") from None


def close_items(g: Emitter, op: Operator) -> Value:
    x, y = op.input("Input"), op.input("Other")
    gap = g.elementwise("abs", g.subtract(x, y))
    relative = g.multiply(g.elementwise("abs", y), _tolerance(op, "rtol", "1e-5", gap))
    near = g.elementwise("less_equal", gap, g.add(relative, _tolerance(op, "atol", "1e-8", gap)))
    close = g.elementwise("logical_or", near, g.equal(x, y))
    if op.attribute("equal_nan", False):
        both_nan = g.logical_and(g.elementwise("is_nan", x), g.elementwise("is_nan", y))
        return g.elementwise("logical_or", close, both_nan)
    return close


@imports("isclose")
def isclose(g: Emitter, op: Operator) -> None:
    op.output(close_items(g, op))


@imports("where")
def where(g: Emitter, op: Operator) -> None:
    op.output(g.where(op.input("Condition"), op.input(), op.input("Y")), lod=op.lod())
