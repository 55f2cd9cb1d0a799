"""Tensor arrays. Paddle's change in place, so each write goes to a copy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from oarlock import ops
from oarlock.ir import INT32, INT64, UNKNOWN, TensorType, Value
from oarlock.writers.common.composer import Composer
from oarlock.writers.paddle.calls import UPDATED
from oarlock.writers.paddle.translator import Translator, writes


def _index(t: Translator, index: Value) -> Value:
    return t.cast(t.reshape(index, [1]), INT64)


@writes(ops.ArrayWrite)
def write(t: Translator, op: ops.ArrayWrite, array: Value, index: Value, x: Value) -> Value:
    return t.call("write_to_array", {"X": x, "I": _index(t, index), UPDATED: array})


@writes(ops.ArrayRead)
def read(t: Translator, op: ops.ArrayRead, array: Value, index: Value) -> Value:
    return t.call("read_from_array", {"X": array, "I": _index(t, index)})


@writes(ops.ArrayLength)
def length(t: Translator, op: ops.ArrayLength, array: Value) -> Value:
    return t.scalar(t.call_all("lod_array_length", {"X": array}, {"Out": TensorType(INT64, (1,))})[0])


@writes(ops.ArrayJoin)
def join(t: Translator, op: ops.ArrayJoin, array: Value) -> list[Value]:
    outputs = {"Out": t.result.type, "OutIndex": TensorType(INT32, (UNKNOWN,))}
    joined, sizes = t.call_all("tensor_array_to_tensor", {"X": array}, outputs, axis=op.axis, use_stack=op.stacks)
    return [joined, t.cast(sizes, INT64)]


@writes(ops.ArrayFill)
def fill(t: Translator, op: ops.ArrayFill, x: Value, count: Value) -> Value:
    return _made(t, t.cast(t.scalar(count), INT64), lambda g, position, x: x, x)


@writes(ops.ArrayTake)
def take(t: Translator, op: ops.ArrayTake, array: Value, indices: Value) -> Value:
    def item(g: Composer, position: Value, array: Value, indices: Value) -> Value:
        return g.apply(ops.ArrayRead(), array, g.take(indices, position))

    return _made(t, t.size(indices), item, array, indices)


def _made(t: Translator, count: Value, item: Callable[..., Value], *source: Value) -> Value:
    """An array of `item` of a composer, each position and `source`."""

    def append(g: Composer, array: Value, count: Value, *source: Value) -> list[Value]:
        position = g.apply(ops.ArrayLength(), array)
        return [
            g.less(g.add(position, 1), count),
            g.apply(ops.ArrayWrite(), array, position, item(g, position, *source)),
        ]

    assert t.result.type.element
    empty = Value(replace(TensorType.of_tensors(t.result.type.element), value=ops.array_of([])))
    return t.branch(
        t.less(0, count),
        lambda g, array, *fixed: g.loop(append, [array], *fixed),
        lambda g, array, *fixed: [array],
        empty,
        count,
        *source,
    )[0]
