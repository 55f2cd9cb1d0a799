"""What rules need to know about the shapes of their operands."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import UNKNOWN, Value, surely
from oarlock.writers.paddle.translator import Translator


def channel_vector(t: Translator, value: Value, x: Value, axis: int) -> Value | None:
    """A constant as a vector, if it has an item for each place along one axis of `x`, and no more."""
    array, rank = value.constant, x.type.rank
    if array is None or array.ndim > rank or x.type.shape[axis] is UNKNOWN or array.size != x.type.shape[axis]:
        return None
    sizes = (1,) * (rank - array.ndim) + array.shape
    return t.reshape(value, [-1]) if sizes[axis] == array.size else None


def shaped_like(value: Value) -> Value:
    """An earlier value that is sure to have the same shape."""
    while value.producer and isinstance(value.producer.op, ops.Elementwise | ops.Cast):
        shaped = {x for x in value.producer.inputs if x.type.known_shape != ()}
        if len(shaped) != 1:
            break
        (value,) = shaped
    return value


def size_origins(value: Value, axis: int) -> set[tuple[Value, int]]:
    """The earliest axes that an open size is broadcast from. Two sizes with the same origins are equal."""
    waiting, seen, origins = [(value, axis)], set(), set()
    while waiting:
        if (place := waiting.pop()) not in seen:
            seen.add(place)
            if earlier := _earlier_axes(*place):
                waiting += earlier
            else:
                origins.add(place)
    return origins


def _earlier_axes(value: Value, axis: int) -> list[tuple[Value, int]]:
    if not (node := value.producer) or not node.inputs or any(x.type.known_shape is None for x in node.inputs):
        return []
    op, x, back = node.op, node.inputs[0], axis - value.type.rank
    is_batch = isinstance(op, ops.MatMul) and back < -2 and all(x.type.rank >= 2 for x in node.inputs)
    if is_batch or isinstance(op, ops.Elementwise | ops.Quantize | ops.Dequantize | ops.Softmax | ops.Cast):
        return [
            (x, x.type.rank + back) for x in node.inputs if x.type.rank >= -back and not surely(x.type.shape[back] == 1)
        ]
    if isinstance(op, ops.Transpose):
        return [(x, op.order[axis])]
    if isinstance(op, ops.Slice) and x.type.rank == value.type.rank and axis not in map(x.type.axis, op.axes):
        return [(x, axis)]
    if isinstance(op, ops.Squeeze) and op.axes == (0,) and x.type.rank == value.type.rank + 1:
        return [(x, axis + 1)]
    if isinstance(op, ops.Reshape) and op.zero_copies and surely(node.inputs[1].type.integers()[axis] == 0):
        return [(x, axis)] if axis < x.type.rank else []
    return []
