"""Functions of each item, activations and reductions."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import BOOL, FLOAT32, INT32, Node, Value
from oarlock.ops.rules import InexpressibleError
from oarlock.writers.common.epsilon import with_small_epsilon
from oarlock.writers.paddle_code.members import is_weight
from oarlock.writers.paddle_code.net import IDIOMS, TRANSLATIONS, Net, dtype_of
from oarlock.writers.paddle_code.syntax import call, literal, single, unless

_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "power": "**",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_ON_FLOATS = {
    *("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "erf", "floor", "ceil", "atan2"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
}
_FLOAT_FUNCTIONS = {name: f"paddle.{name}" for name in _ON_FLOATS} | {
    "sigmoid": "F.sigmoid",
    "truncate": "paddle.trunc",
    "round_half_even": "paddle.round",
    "round_half_away": "round_half_away",
    "is_nan": "paddle.isnan",
    "is_infinite": "paddle.isinf",
    "is_finite": "paddle.isfinite",
    "prelu": "prelu",
}
_ON_NUMBERS = {"abs", "sign", "maximum", "minimum", "floor_divide", "where"}
_ON_BITS = {f"{kind}_{name}" for kind in ("bitwise", "logical") for name in ("not", "and", "or", "xor")}
_FUNCTIONS = {name: f"paddle.{name}" for name in _ON_NUMBERS | _ON_BITS} | {
    "negative": "paddle.neg",
    "floor_remainder": "paddle.remainder",
    "truncate_remainder": "truncate_remainder",
    "truncate_divide": "truncate_divide",
}


def _number(value: Value) -> float | None:
    """A constant that can be written as a bare number."""
    constant = value.constant
    return None if constant is None or constant.ndim or is_weight(value) else constant.item()


def _is_computed(op: ops.Elementwise, *operands: Value) -> bool:
    dtype = operands[-1].type.dtype
    if dtype.kind == "f":
        return op.function in _FLOAT_FUNCTIONS.keys() | _FUNCTIONS.keys() | _OPERATORS.keys() - {"floor_divide"}
    return op.function in _FUNCTIONS.keys() | _OPERATORS.keys() - {"power"} and (dtype == BOOL or dtype.itemsize >= 4)


@TRANSLATIONS.register(ops.Elementwise, when=_is_computed)
def elementwise(net: Net, op: ops.Elementwise, *operands: Value) -> str:
    dtype = operands[-1].type.dtype
    function = "truncate_divide" if op.function == "divide" and dtype.kind != "f" else op.function
    if function not in _OPERATORS:
        return call((_FUNCTIONS | _FLOAT_FUNCTIONS)[function], *map(net.tensor, operands))
    if function == "divide" and (number := _number(operands[0])) is not None and _is_exact(operands[0], number):
        # Once saved, a number over a tensor comes out upside down in Paddle 2.6's oneDNN.
        if number == 1:
            return call("paddle.reciprocal", net.tensor(operands[1]))
        divisor = net.variable(operands[1])
        return f"{call('paddle.full_like', divisor, single(number))} / {divisor}"
    # Paddle passes a bare number on in single precision.
    first, second = (
        literal(x.constant)
        if x.constant is not None and (number := _number(x)) is not None and _is_exact(x, number)
        else net.tensor(x)
        for x in operands
    )
    if function == "add" and (number := _number(operands[1])) and number < 0 and _is_exact(operands[1], number):
        return f"{first} - {literal(-np.asarray(operands[1].constant))}"
    return f"{first} {_OPERATORS[function]} {second}"


def _is_exact(value: Value, number: float) -> bool:
    return value.type.dtype == FLOAT32 or (value.type.dtype.kind == "i" and abs(number) < 2**20)


def _bound(node: Node | None, function: str) -> float | None:
    if node and isinstance(node.op, ops.Elementwise) and node.op.function == function:
        return _number(node.inputs[1])
    return None


@IDIOMS.register(ops.Elementwise)
def activation(net: Net, op: ops.Elementwise, x: Value, *others: Value) -> str | None:
    if x.type.dtype != FLOAT32:
        return None
    if op.function in ("sigmoid", "tanh"):
        return net.layer_or_function(f"nn.{op.function.title()}", f"F.{op.function}", x)
    if (slope := _bound(net.node, "prelu")) is not None:
        return net.layer_or_function("nn.LeakyReLU", "F.leaky_relu", x, single(slope))
    low, high = _bound(net.node, "maximum"), _bound(net.node, "minimum")
    if low is not None and (reader := net.next_in_layer()):
        ceiling = _bound(reader, "minimum")
        if ceiling is not None and ceiling >= low:
            net.absorb(reader)
            high = ceiling
    if low == 0 and high in (None, 6):
        suffix = "6" if high else ""
        return net.layer_or_function(f"nn.ReLU{suffix}", f"F.relu{suffix}", x)
    if low is None or high is None:
        return None  # `clip` would put the largest finite number in place of the missing bound.
    return call("paddle.clip", net.tensor(x), single(low), single(high))


@TRANSLATIONS.register(ops.Dropout, when=lambda op, x: x.type.dtype.kind == "f")
def dropout(net: Net, op: ops.Dropout, x: Value) -> str:
    return net.sublayer(call("nn.Dropout", single(op.rate), axis=list(op.axes) or None), x)


@TRANSLATIONS.register(ops.Cast)
def cast(net: Net, op: ops.Cast, x: Value) -> str:
    return f"{net.tensor(x)}.astype({dtype_of(op.dtype)})"


@TRANSLATIONS.register(ops.Softmax)
def softmax(net: Net, op: ops.Softmax, x: Value) -> str:
    return net.layer_or_function("nn.Softmax", "F.softmax", x, f"axis={op.axis}")


@TRANSLATIONS.register(ops.LayerNorm)
def layer_norm(net: Net, op: ops.LayerNorm, x: Value) -> str:
    items, (factor, epsilon) = net.variable(x), with_small_epsilon(op.epsilon)
    scaled, shape = items if factor == 1 else f"({items} * {factor})", f"{items}.shape[{op.first_axis}:]"
    if x.type.axis(op.first_axis) == 0:  # Paddle needs an axis before those.
        return call("F.layer_norm", f"{scaled}.unsqueeze(0)", shape, epsilon=single(epsilon)) + ".squeeze(0)"
    return call("F.layer_norm", scaled, shape, epsilon=single(epsilon))


def _is_reduced(op: ops.Reduce, x: Value) -> bool:
    if op.kind in ("max", "min") and 0 in (x.type.shape[axis] for axis in op.reduced_axes(x.type)):
        raise InexpressibleError(f"Paddle takes no {op.kind} of no items")
    kinds = "b" if op.kind in ("all", "any") else "f" if op.kind == "mean" else "fi"
    return x.type.dtype.kind in kinds and bool(op.reduced_axes(x.type))


@TRANSLATIONS.register(ops.Reduce, when=_is_reduced)
def reduce(net: Net, op: ops.Reduce, x: Value) -> str:
    dtype = dtype_of(INT32) if op.kind == "sum" and x.type.dtype == INT32 else None
    axes = list(op.reduced_axes(x.type))
    return call(f"paddle.{op.kind}", net.tensor(x), axes, dtype=dtype, keepdim=unless(op.keep_dims, False))


@TRANSLATIONS.register(ops.Scan, when=lambda op, x: x.type.rank > 0 and not op.exclusive)
def scan(net: Net, op: ops.Scan, x: Value) -> str:
    flip = f".flip({op.axis})" * op.reverse
    if op.kind == "logsumexp":
        return call("log_cumsum_exp", net.tensor(x) + flip, op.axis) + flip
    return call(f"paddle.cum{op.kind}", net.tensor(x) + flip, op.axis, dtype=dtype_of(x.type.dtype)) + flip


@TRANSLATIONS.register(ops.ArgBest, when=lambda op, x: x.type.dtype != BOOL)
def arg_best(net: Net, op: ops.ArgBest, x: Value) -> str:
    function = "paddle.argmax" if op.largest else "paddle.argmin"
    return call(function, net.tensor(x), op.axis, keepdim=unless(op.keep_dims, False))


@TRANSLATIONS.register(ops.TopK)
def top_k(net: Net, op: ops.TopK, x: Value, count: Value) -> str:
    return call("top_k", net.tensor(x), *net.integers(count), x.type.axis(op.axis), largest=unless(op.largest, True))
