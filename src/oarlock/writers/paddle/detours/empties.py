"""Tensors without items, such as the boxes of a detector that has found nothing."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, INT64, UNKNOWN, Shape, TensorType, Value, all_known
from oarlock.writers.common.decompositions.slices import is_plain
from oarlock.writers.paddle.inference import InferenceTranslator, detours
from oarlock.writers.paddle.operators.slicing import sliced
from oarlock.writers.paddle.patterns import number


@detours(ops.Slice)
def empty_slice(t: InferenceTranslator, op: ops.Slice, x: Value, *bounds: Value) -> Value | None:
    """oneDNN can't give an empty slice."""
    if x.type.dtype != FLOAT32 or not is_plain(op, *bounds) or x.type.known_shape is None:
        return None
    starts, ends = (bound.type.integers(len(op.axes)) for bound in bounds[:2])
    spans = zip(op.axes, starts, ends, strict=True)
    has_items = all(t.result.type.shape[axis] > 0 or (start == 0 and end > 0) for axis, start, end in spans)
    is_forward = len(bounds) == 2 and min(op.steps or [1]) > 0
    if not is_forward or (has_items and not t.may_be_empty(x)):
        return None
    return sliced(t, op, x, *bounds, strided=True)


@detours(ops.Reshape)
def empty_reshape(t: InferenceTranslator, op: ops.Reshape, x: Value, target: Value) -> Value | None:
    """After `reshape2`, an empty tensor counts as never written. So there is a spare row meanwhile."""
    shape = t.result.type.known_shape
    if not t.may_be_empty(x) or not shape:
        return None
    if all_known(shape) and 0 in shape:
        return t.constant(np.empty(shape), x.type.dtype)
    row = shape[1:]
    if not all_known(row) or 0 in row:
        return t.in_doubles(op, x, target)
    items = t.apply(ops.Flatten(0), x)
    if math.prod(row) == 1:
        return t.unsqueeze(items, *[1] * len(row))
    outputs = {"Out": TensorType(x.type.dtype, (UNKNOWN, *row)), "XShape": TensorType(x.type.dtype, (0, UNKNOWN))}
    filled = t.join(0, items, t.constant(np.zeros(math.prod(row)), x.type.dtype))
    return t.slice(t.call_all("reshape2", {"X": filled}, outputs, shape=(-1, *row))[0], 0, 0, -1)


@detours(ops.Elementwise)
def empty_broadcast(t: InferenceTranslator, op: ops.Elementwise, *operands: Value) -> Value | None:
    """Paddle 2.6 can't broadcast against an empty tensor."""
    if len(operands) == 1 or not t.may_be_empty(t.result) or op.function == "where":
        return None
    x, y = operands
    setting = None if y.name else number(y, x)
    if (op.function, setting) == ("maximum", 0) or (op.function in ("add", "multiply") and setting is not None):
        return None  # Those have operators of one operand.
    shape = t.result.type.shape
    if not any(_spread_axes(each, shape) for each in operands):
        return None
    sizes = [_size(t, operands, axis - len(shape)) for axis in range(len(shape))]
    return t.apply(op, *(_spread(t, each, shape, sizes) for each in operands))


@detours(ops.Expand)
def empty_expand(t: InferenceTranslator, op: ops.Expand, x: Value, target: Value) -> Value | None:
    """`expand_v2` takes no size of 0."""
    if op.exact or not t.may_be_empty(t.result) or (x.constant is not None and x.type.rank == 0):
        return None
    shape, count = t.result.type.shape, len(target.type.integers())
    sizes = [t.take(target, at) for at in range(count)]
    return _spread(t, x, shape, [*[1] * (len(shape) - count), *sizes])


def _size(t: InferenceTranslator, operands: tuple[Value, ...], axis: int) -> Value | int:
    """Of the result, on an axis that counts from the end."""
    if isinstance(size := t.result.type.shape[axis], int):
        return size
    x = next(x for x in operands if x.type.rank >= -axis and x.type.shape[axis] is UNKNOWN)
    return t.size(x, x.type.axis(axis))


def _spread_axes(x: Value, shape: Shape) -> list[int]:
    """Those of the result that the operand lacks, or is sure to be repeated along."""
    new = len(shape) - x.type.rank
    repeated = (axis for axis, size in enumerate(x.type.shape, new) if size == 1 and shape[axis] not in (1,))
    return [*range(new), *repeated]


def _spread(t: InferenceTranslator, x: Value, shape: Shape, sizes: list[Value | int]) -> Value:
    if x.constant is not None and x.constant.size == 1:
        return t.expand(t.scalar(x), sizes)
    axes = _spread_axes(x, shape)
    x = t.unsqueeze(x, *[0] * (len(shape) - x.type.rank))
    for axis in axes:
        x = t.apply(ops.Gather(axis, from_end=False), x, t.expand(t.constant(0, INT64), [sizes[axis]]))
    return x


@detours(ops.Concat)
def empty_concat(t: InferenceTranslator, op: ops.Concat, *parts: Value) -> Value | None:
    """`concat` crashes unless some part has items, so there is a spare row meanwhile."""
    if len(parts) == 1 or not all(map(t.may_be_empty, parts)):
        return None
    free = [axis for axis, size in enumerate(t.result.type.shape) if not size > 0]
    if not free:
        return None
    axis, joins_rows = free[0], free[0] == t.result.type.axis(op.axis)

    def spare(x: Value) -> Value:
        return t.expand(t.number(0, x.type.dtype), [t.sizes(x, 0, axis), 1, t.sizes(x, axis + 1)])

    def join(along: int, *pieces: Value) -> Value:
        result = ops.Concat(along).infer(*(piece.type for piece in pieces))
        return t.call_all("concat", {"X": pieces}, {"Out": result}, axis=along)[0]

    if joins_rows:
        return t.slice(join(axis, *parts, spare(parts[0])), axis, 0, -1)
    return t.slice(join(op.axis, *(join(axis, x, spare(x)) for x in parts)), axis, 0, -1)
