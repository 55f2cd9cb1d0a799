"""Functions of single items, casts and matrix products."""

from __future__ import annotations

import functools

from oarlock import ops
from oarlock.formats.paddle_records import DTYPE_CODES
from oarlock.ir import FLOAT32, FLOAT64, INT32, INT64, TensorType, Value, all_known
from oarlock.ir.patterns import made_by
from oarlock.writers.common.formulas import number
from oarlock.writers.paddle.formulas import FORMULAS
from oarlock.writers.paddle.operands import channel_vector, shaped_like
from oarlock.writers.paddle.sizes import comes_from_shapes, moved_operands
from oarlock.writers.paddle.translator import RULES, Translator

_TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
_REAL = ("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "erf", "sigmoid", "floor", "ceil", *_TRIGONOMETRY)
OF_FLOATS = {name: name for name in _REAL} | {
    "sign": "sign",
    "truncate": "trunc",
    "is_nan": "isnan_v2",
    "is_infinite": "isinf_v2",
    "is_finite": "isfinite_v2",
}
OF_ANY = ("abs", "logical_not", "bitwise_not")
ARITHMETIC = {
    "add": "elementwise_add",
    "subtract": "elementwise_sub",
    "multiply": "elementwise_mul",
    "divide": "elementwise_div",
    "maximum": "elementwise_max",
    "minimum": "elementwise_min",
    "power": "elementwise_pow",
    "floor_divide": "elementwise_floordiv",
    "floor_remainder": "elementwise_mod",
}
COMPARISONS = {
    "less": "less_than",
    "less_equal": "less_equal",
    "greater": "greater_than",
    "greater_equal": "greater_equal",
    "equal": "equal",
    "not_equal": "not_equal",
}
LOGIC = {f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor")}


def _scale(t: Translator, x: Value, factor: float | None, bias: float | None) -> Value | None:
    if factor is None or bias is None:
        return None
    if factor != 1 and bias == 0 and made_by(x, ops.MatMul):
        return None  # Paddle would move the factor into the product, whoever else reads that.
    return x if (factor, bias) == (1, 0) else t.call("scale", {"X": x}, scale=factor, bias=bias, bias_after_scale=True)


def _setting(value: Value, beside: Value) -> float | None:
    """A constant as a number for an attribute. None for a weight, which must stay a named tensor."""
    return None if value.name else number(value, beside)


@FORMULAS.register(("add", ("multiply", "x", "factor"), "bias"))
def affine(t: Translator, x: Value, factor: Value, bias: Value) -> Value | None:
    return _scale(t, x, _setting(factor, x), _setting(bias, x))


@FORMULAS.register(("multiply", "x", "factor"))
def scaled(t: Translator, x: Value, factor: Value) -> Value | None:
    return _scale(t, x, _setting(factor, x), 0.0)


@FORMULAS.register(("add", "x", "bias"))
def shifted(t: Translator, x: Value, bias: Value) -> Value | None:
    return _scale(t, x, 1.0, _setting(bias, x))


@FORMULAS.register(("negative", "x"))
def negative(t: Translator, x: Value) -> Value:
    return t.multiply(x, -1)


@FORMULAS.register(("power", "x", "exponent"))
def power(t: Translator, x: Value, exponent: Value) -> Value | None:
    factor = number(exponent, x)
    return None if factor is None else t.call("pow", {"X": x}, factor=factor)


@RULES.register(ops.Elementwise)
def unary(t: Translator, op: ops.Elementwise, x: Value, *others: Value) -> Value | None:
    if op.function in OF_ANY:
        return t.call(op.function, {"X": x})
    if op.function not in OF_FLOATS:
        return None
    if x.type.dtype.kind == "f":
        return t.call(OF_FLOATS[op.function], {"X": x})
    if op.function in ("floor", "ceil", "truncate"):
        return x
    return t.cast(t.apply(op, t.cast(x, FLOAT64)), t.result.type.dtype)


@RULES.register(ops.Elementwise)
def binary(t: Translator, op: ops.Elementwise, *operands: Value) -> Value | None:
    if len(operands) != 2:
        return None
    x, y = _with_an_axis(t, *operands), _with_an_axis(t, *reversed(operands))
    function, is_float = op.function, x.type.dtype.kind == "f"
    if function in LOGIC:
        return t.call(function, {"X": x, "Y": y})
    if function in ("equal", "not_equal") and is_float:  # Paddle 2.6 takes floats within 1e-8 for equal.
        same = t.logical_and(t.elementwise("less_equal", x, y), t.elementwise("greater_equal", x, y))
        return same if function == "equal" else t.logical_not(same)
    if function in COMPARISONS:
        return t.call(COMPARISONS[function], {"X": x, "Y": y}, axis=-1, force_cpu=False)
    if function not in ARITHMETIC or (function == "floor_divide" and is_float):
        return None
    if x.type.dtype.itemsize < INT32.itemsize and not is_float:
        return t.cast(t.apply(op, t.cast(x, INT32), t.cast(y, INT32)), x.type.dtype)
    # A bias is merged into its convolution only as a vector.
    if len(x.type.known_shape or ()) > 2 and is_float and (vector := channel_vector(t, y, x, 1)):
        return t.call(ARITHMETIC[function], {"X": x, "Y": vector}, axis=1)
    return t.call(ARITHMETIC[function], {"X": x, "Y": y}, axis=-1)


def _with_an_axis(t: Translator, x: Value, other: Value) -> Value:
    """Paddle Lite has no scalars."""
    return t.reshape(x, [1]) if x.constant is not None and x.type.rank == 0 and other.type.known_shape else x


@FORMULAS.register(("atan2", "y", "x"))
def atan2(t: Translator, y: Value, x: Value) -> Value:
    return t.call("atan2", dict(zip(("X1", "X2"), _of_one_shape(t, y, x), strict=True)))


@FORMULAS.register(("where", "condition", "x", "y"))
def where(t: Translator, condition: Value, x: Value, y: Value) -> Value:
    if x.type.dtype.itemsize < INT32.itemsize:
        wide = INT32 if x.type.dtype.kind != "f" else FLOAT32
        return t.cast(t.where(condition, t.cast(x, wide), t.cast(y, wide)), x.type.dtype)
    return t.call("where", dict(zip(("Condition", "X", "Y"), _of_one_shape(t, condition, x, y), strict=True)))


def _of_one_shape(t: Translator, *operands: Value) -> list[Value]:
    """The operands, expanded to one shape, for the operators that don't broadcast."""
    shape = t.result.type.known_shape
    if shape is not None and all_known(shape):
        return [x if x.type.known_shape == shape else t.expand(x, shape) for x in operands]
    models = list(dict.fromkeys(shaped_like(x) for x in operands if x.type.known_shape != ()))
    if len(models) == 1:
        sizes = t.shape(models[0])
        return [t.expand(x, sizes) if x.type.known_shape == () else x for x in operands]
    zeros = functools.reduce(t.add, (t.expand(t.number(0, INT32), t.shape(x)) for x in models))
    return [t.expand(x, t.shape(zeros)) for x in operands]


@RULES.register(ops.ShapeOf)
def shape(t: Translator, op: ops.ShapeOf, x: Value) -> Value:
    return t.cast(_narrow_shape(t, x, t.result.type), INT64)


def _narrow_shape(t: Translator, x: Value, like: TensorType) -> Value:
    return t.call_all("shape", {"Input": x}, {"Out": TensorType(INT32, like.known_shape, items=like.items)})[0]


@RULES.register(ops.Cast)
def sizes_stay_narrow(t: Translator, op: ops.Cast, x: Value) -> Value | None:
    """Computes sizes in int32 from the start, as Paddle's `shape` gives them, in place of casting to int64 and back."""
    if op.dtype != INT32 or x.type.dtype != INT64 or not x.producer or not comes_from_shapes(x):
        return None
    if made := made_by(x, ops.ShapeOf):
        return _narrow_shape(t, made[1][0], x.type)
    operands = x.producer.inputs
    if made_by(x, ops.Cast):
        return operands[0]
    count = moved_operands(x.producer.op, len(operands))
    return t.apply(x.producer.op, *(t.cast(operand, INT32) for operand in operands[:count]), *operands[count:])


@RULES.register(ops.Cast)
def cast(t: Translator, op: ops.Cast, x: Value) -> Value:
    return t.call("cast", {"X": x}, in_dtype=DTYPE_CODES[x.type.dtype], out_dtype=DTYPE_CODES[op.dtype])


@RULES.register(ops.MatMul)
def matmul(t: Translator, op: ops.MatMul, x: Value, y: Value) -> Value:
    return t.call("matmul_v2", {"X": x, "Y": y}, trans_x=False, trans_y=False)


@RULES.register(ops.Inverse)
def inverse(t: Translator, op: ops.Inverse, x: Value) -> Value:
    return t.call("inverse", {"Input": x}, "Output")
