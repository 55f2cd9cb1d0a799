"""Operators that work on each item alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from oarlock.ir import BOOL, UNKNOWN, Array, Dim, DType, Op, Shape, ShapeError, TensorType


def _divide(x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        return np.asarray(x / y)
    if not y.all():
        raise ShapeError("an integer is divided by zero")
    return np.asarray((x - np.fmod(x, y)) // y)


def _power(x: Array, y: Array) -> Array:
    return np.asarray(np.power(x if x.dtype.kind == "f" else x.astype(np.float64), y))


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "abs": np.abs,
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "exp": np.exp,
    "log": np.log,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": _divide,
    "power": _power,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "prelu": lambda x, slope: np.where(x > 0, x, x * slope),
}


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """NumPy's broadcasting, for shapes that may hold unknown sizes."""
    rank = max(map(len, shapes))
    result: list[Dim] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if result[axis] == 1 or (result[axis] is UNKNOWN and size != 1):
                result[axis] = size
            elif size != 1 and size != result[axis]:
                raise ShapeError(f"shapes {' and '.join(str(list(shape)) for shape in shapes)} don't broadcast")
    return tuple(result)


def common_dtype(operands: Sequence[TensorType]) -> DType:
    dtype = operands[0].dtype
    for operand in operands:
        if operand.dtype != dtype:
            raise ShapeError(f"the operands must have one dtype, but are {operands[0]} and {operand}")
    return dtype


@dataclass(frozen=True)
class Elementwise(Op):
    """One of `FUNCTIONS`, on operands of one dtype that broadcast against each other."""

    function: str
    broadcasts: bool = True
    """If not, the operands must have one shape."""

    def infer(self, *operands: TensorType) -> TensorType:
        if (dtype := common_dtype(operands)) == BOOL:
            raise ShapeError(f"{self.function} is not defined on bool")
        if not self.broadcasts:
            for other in operands[1:]:
                if any(a != b for a, b in zip(operands[0].shape, other.dims(operands[0].rank), strict=True)):
                    raise ShapeError(f"the operands must have one shape, but are {operands[0]} and {other}")
        return TensorType(dtype, broadcast([operand.shape for operand in operands]))

    def evaluate(self, *operands: Array) -> Array:
        return np.asarray(FUNCTIONS[self.function](*operands), operands[0].dtype)


@dataclass(frozen=True)
class Cast(Op):
    dtype: DType

    def infer(self, x: TensorType) -> TensorType:
        return TensorType(self.dtype, x.known_shape, items=x.items if self.dtype.kind == "i" else None)

    def evaluate(self, x: Array) -> Array:
        return x.astype(self.dtype)
