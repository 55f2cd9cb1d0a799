"""Short lists of integers, such as shapes. The compiler keeps their items in registers, as `Size`s."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import numpy as np

from oarlock import ops
from oarlock.ir import (
    BOOL,
    INT32,
    INT64,
    UNKNOWN,
    Dim,
    Op,
    ShapeError,
    TensorType,
    all_known,
    ensure,
    maximum,
    minimum,
    product,
)
from oarlock.ir.sizes import truncate_divide
from oarlock.ir.types import MOST_AXES
from oarlock.ops.shapes import known_items
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

READABLE = (INT64, INT32, BOOL, np.dtype(np.uint8))
"""The dtypes that the engine can read into a register."""

_DIVISIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "divide": truncate_divide,
    "truncate_divide": truncate_divide,
    "floor_divide": operator.floordiv,
    "floor_remainder": operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., Dim]] = {
    **_DIVISIONS,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "minimum": minimum,
    "maximum": maximum,
}


def read_operands(op: Op, count: int) -> range:
    """The positions of those whose items must be in registers."""
    return range(count)[slice(None) if isinstance(op, ops.IntegerList) else op.shape_operands]


def _length(op: Op, inputs: Sequence[TensorType], index: int) -> int | None:
    """An operand's number of items. If the model leaves it open, the operator may still allow only one."""
    if isinstance(length := product(inputs[index].shape), int):
        return length
    match op.head if isinstance(op, ops.Fused) else op.region if isinstance(op, ops.SetSlice) else op:
        case ops.Slice(axes=axes) as sliced if not isinstance(sliced, ops.Section):
            return len(axes)
        case ops.Resize(axis_count=count):
            return count
        case ops.Pad():
            return inputs[0].rank
        case ops.Range():
            return 1
    return None


def is_readable(op: Op, inputs: Sequence[TensorType], index: int) -> bool:
    if inputs[index].value is not None:
        return True
    length = _length(op, inputs, index)
    return inputs[index].dtype in (INT64, INT32) and length is not None and length <= MOST_AXES


def with_items(plan: Plan, op: Op, inputs: Sequence[TensorRef], index: int) -> TensorRef:
    """An operand that `is_readable`, with its items in registers."""
    x, length = inputs[index], _length(op, [x.type for x in inputs], index)
    if x.type.value is not None or x.type.items is not None:
        return x
    assert length is not None
    plan.require(x.size == length)
    return x.viewed(TensorType(x.dtype, x.shape, items=tuple(plan.read(x, place) for place in range(length))))


def are_in_registers(type: TensorType) -> bool:
    """Whether a shape rule has worked out all items of its result. Narrow ones are then required to fit."""
    if type.items is None or type.dtype not in (INT32, INT64) or any(item is UNKNOWN for item in type.items):
        return False
    if type.dtype == INT32 and not ensure(*(fits for item in type.items for fits in (item >= -(2**31), item < 2**31))):
        raise ShapeError
    return True


def computed(op: Op, inputs: Sequence[TensorType], result: TensorType) -> TensorType:
    """An operator's result, with its items if this is arithmetic on lists that are in registers."""
    if not isinstance(op, ops.Elementwise) or op.function not in _FUNCTIONS or all(x.items is None for x in inputs):
        return result
    lists = [items for x in inputs if all_known(x.shape) and (items := known_items(x)) is not None]
    if len(lists) < len(inputs) or not all_known(shape := result.shape) or not 0 < product(shape) <= MOST_AXES:
        return result
    if op.function in _DIVISIONS and not ensure(*(divisor != 0 for divisor in lists[1])):
        raise ShapeError
    places = np.broadcast(*(np.arange(len(items)).reshape(x.shape) for items, x in zip(lists, inputs, strict=True)))
    items = tuple(_FUNCTIONS[op.function](*map(operator.getitem, lists, place)) for place in places)
    return TensorType(result.dtype, result.shape, items=items)
