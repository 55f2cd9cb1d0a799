"""ONNX Runtime has most operators for only some dtypes. The others are cast to one of those, and back."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType, Node
from oarlock.ops.functions import BITWISE

_IN_FLOAT32 = (
    ops.Conv,
    ops.ConvTranspose,
    ops.Pool,
    ops.AdaptivePool,
    ops.Resize,
    ops.Sample,
    ops.RoiPool,
    ops.Recurrent,
)

_ON_NUMBERS = (ops.Reduce, ops.Scan, ops.ArgBest, ops.TopK, ops.MatMul, ops.Range, ops.Pad, ops.NonZero, ops.Tile)
_ON_BOOLS_TOO = (ops.Reduce, ops.NonZero, ops.Tile)
_FLOAT32_FUNCTIONS = {"acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "erf", "sinh", "tan"}
_FLOAT_FUNCTIONS = {"atan2", "cos", "exp", "expm1", "log", "log10", "log1p", "log2", "power", "sigmoid", "sin"}
_FLOAT_FUNCTIONS |= {"sqrt", "tanh"}


def working_dtype(node: Node) -> tuple[DType, DType] | None:
    """The dtype of a node's operands and the one to compute in, if they differ."""
    if not node.inputs:
        return None
    is_elementwise = isinstance(node.op, ops.Elementwise)
    own = node.inputs[-1 if is_elementwise else 0].type.dtype
    working = own
    if isinstance(node.op, ops.Elementwise):
        working = _for_function(node.op.function, own)
    elif isinstance(node.op, _IN_FLOAT32) and own.kind == "f":
        working = FLOAT32
    elif isinstance(node.op, ops.Unique):
        working = INT64 if own.kind != "f" else _widened(own)
    elif isinstance(node.op, _ON_NUMBERS) and not (own == BOOL and isinstance(node.op, _ON_BOOLS_TOO)):
        working = _widened(own)
    return None if working == own else (own, working)


def _for_function(function: str, dtype: DType) -> DType:
    if function in _FLOAT32_FUNCTIONS:
        return FLOAT32
    if function in _FLOAT_FUNCTIONS and dtype.kind != "f":
        return FLOAT64
    if function.startswith("logical_"):
        return BOOL
    return dtype if function in BITWISE or (function == "where" and dtype == BOOL) else _widened(dtype)


def _widened(dtype: DType) -> DType:
    if dtype.itemsize >= 4:
        return INT64 if dtype.kind == "u" else dtype
    return FLOAT32 if dtype.kind == "f" else INT32
