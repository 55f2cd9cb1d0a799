"""Tensors without items, such as the boxes of a detector that has found nothing."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.ir import BOOL, FLOAT32, FLOAT64, INT64, UNKNOWN, Shape, TensorType, Value, all_known
from oarlock.ir.patterns import made_by
from oarlock.ops.decompositions.slices import is_plain
from oarlock.ops.reduction import of_no_items
from oarlock.ops.rules import InexpressibleError
from oarlock.writers.common.formulas import number
from oarlock.writers.paddle.inference import WORKAROUNDS, InferenceTranslator
from oarlock.writers.paddle.operands import shaped_like
from oarlock.writers.paddle.operators.slicing import is_crop


@WORKAROUNDS.register(ops.Slice)
def empty_slice(t: InferenceTranslator, op: ops.Slice, x: Value, *bounds: Value) -> Value | None:
    """oneDNN can't give an empty slice."""
    if x.type.dtype != FLOAT32 or not is_plain(op, *bounds) or x.type.known_shape is None:
        return None
    starts, ends = (bound.type.integers(len(op.axes)) for bound in bounds[:2])
    spans = zip(op.axes, starts, ends, strict=True)
    has_items = is_crop(*bounds[:2]) or all(
        t.result.type.shape[axis] > 0 or (start == 0 and end > 0) for axis, start, end in spans
    )
    return None if has_items and not t.may_be_empty(x) else t.in_doubles(op, x, *bounds)


@WORKAROUNDS.register(ops.Reduce)
def empty_total(t: InferenceTranslator, op: ops.Reduce, x: Value) -> Value | None:
    """Paddle 2.6 reduces no empty tensor, so this adds an item that changes nothing."""
    if not (op.kind in ("sum", "prod") or op.may_be_empty) or not x.type.known_shape or x.type.dtype == BOOL:
        return None
    axes = op.reduced_axes(x.type)
    free = [axis for axis in axes if not x.type.shape[axis] > 0]
    if not free or not (t.may_be_empty(x) or (x.type.dtype == INT64 and x.type.rank == 1)):
        return None
    neutral = of_no_items(op.kind, x.type.dtype)
    x = t.cast(x, INT64) if x.type.dtype.kind in "iu" else t.cast(x, FLOAT64) if op.may_be_empty else x
    for axis in free:
        x = t.concat(axis, x, _row(t, x, axis, neutral))
    outputs = {"Out": TensorType(x.type.dtype, t.result.type.shape)}
    (total,) = t.call_all(f"reduce_{op.kind}", {"X": x}, outputs, dim=axes, keep_dim=op.keep_dims, reduce_all=False)
    return t.cast(total, t.result.type.dtype)


def _row(t: InferenceTranslator, like: Value, axis: int, filler: float = 0) -> Value:
    return t.expand(t.number(filler, like.type.dtype), [t.sizes(like, 0, axis), 1, t.sizes(like, axis + 1)])


@WORKAROUNDS.register(ops.MatMul)
def empty_product(t: InferenceTranslator, op: ops.MatMul, x: Value, y: Value) -> Value | None:
    """Paddle leaves a sum of no products unwritten, so this adds one that is 0. oneDNN takes no empty matrix."""
    if not x.type.known_shape or not y.type.known_shape:
        return None
    axes = x.type.rank - 1, max(y.type.rank - 2, 0)
    inner = x.type.shape[axes[0]], y.type.shape[axes[1]]
    if 0 not in inner and not (inner == (UNKNOWN, UNKNOWN) and t.may_be_empty(x) and t.may_be_empty(y)):
        return t.in_doubles(op, x, y) if 0 in (*x.type.shape, *y.type.shape) else None
    x, y = (t.cast(each, FLOAT64) if each.type.dtype.kind == "f" else each for each in (x, y))
    x, y = (t.concat(axis, each, _row(t, each, axis)) for each, axis in zip((x, y), axes, strict=True))
    outputs = {"Out": TensorType(x.type.dtype, t.result.type.shape)}
    (product,) = t.call_all("matmul_v2", {"X": x, "Y": y}, outputs, trans_x=False, trans_y=False)
    return t.cast(product, t.result.type.dtype)


@WORKAROUNDS.register(ops.Flatten, ops.Squeeze)
def empty_view(t: InferenceTranslator, op: ops.View, x: Value) -> Value | None:
    """oneDNN can't take a view of an empty tensor."""
    return t.in_doubles(op, x) if t.may_be_empty(x) else None


@WORKAROUNDS.register(ops.Gather)
def empty_gather(t: InferenceTranslator, op: ops.Gather, x: Value, indices: Value) -> Value | None:
    """Along any axis but the first, Paddle 2.6 leaves the result of an empty tensor unwritten."""
    if not t.may_be_empty(x) or indices.type.rank != 1 or (axis := x.type.axis(op.axis)) == 0:
        return None
    order = list(range(x.type.rank))
    order[0], order[axis] = axis, 0
    return t.transpose(t.apply(ops.Gather(0, op.from_end), t.transpose(x, order), indices), order)


@WORKAROUNDS.register(ops.Reshape)
def empty_reshape(t: InferenceTranslator, op: ops.Reshape, x: Value, target: Value) -> Value | None:
    """After `reshape2`, Paddle takes an empty tensor as unwritten. So a row is added first and cut off after."""
    shape = t.result.type.known_shape
    if not t.may_be_empty(x) or not shape:
        return None
    if all_known(shape) and 0 in shape:
        return t.constant(np.empty(shape), x.type.dtype)
    row = shape[1:]
    if not all_known(row) or 0 in row:
        if not x.is_computed:
            raise InexpressibleError("Paddle can't reshape an input that is declared to have no items")
        return t.in_doubles(op, x, target)
    items = t.apply(ops.Flatten(0), x)
    if math.prod(row) == 1:
        return t.unsqueeze(items, *[1] * len(row))
    outputs = {"Out": TensorType(x.type.dtype, (UNKNOWN, *row)), "XShape": TensorType(x.type.dtype, (0, UNKNOWN))}
    filled = t.concat(0, items, t.constant(np.zeros(math.prod(row)), x.type.dtype))
    return t.slice(t.call_all("reshape2", {"X": filled}, outputs, shape=(-1, *row))[0], 0, 0, -1)


@WORKAROUNDS.register(ops.Elementwise)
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


@WORKAROUNDS.register(ops.Elementwise)
def empty_pair(t: InferenceTranslator, op: ops.Elementwise, *operands: Value) -> Value | None:
    """Paddle 3 merges arithmetic with a `scale` after it, for oneDNN, which takes no empty tensor."""
    is_pair = op.function in ("add", "subtract", "multiply", "divide") and all(map(t.may_be_empty, operands))
    return t.in_doubles(op, *operands) if is_pair else None


@WORKAROUNDS.register(ops.Expand)
def empty_expand(t: InferenceTranslator, op: ops.Expand, x: Value, target: Value) -> Value | None:
    """`expand_v2` takes no size of 0."""
    if op.exact or not t.may_be_empty(t.result) or (x.constant is not None and x.type.rank == 0):
        return None
    if (made := made_by(target, ops.ShapeOf)) and shaped_like(made[1][0]) is shaped_like(x):
        return x
    shape, count = t.result.type.shape, len(target.type.integers())
    sizes: list[Value | int] = [*[1] * (len(shape) - count), *(t.take(target, at) for at in range(count))]
    for axis, (own, size) in enumerate(zip(x.type.shape, sizes[len(shape) - x.type.rank :], strict=True)):
        if own is UNKNOWN and isinstance(size, Value):
            length = t.size(x, axis)
            places = t.minimum(t.arange(t.where(t.equal(length, 1), size, length)), t.subtract(length, 1))
            x = t.apply(ops.Gather(axis, from_end=False), x, places)
    return _spread(t, x, shape, sizes)


def _size(t: InferenceTranslator, operands: tuple[Value, ...], axis: int) -> Value | int:
    """The result's size on an axis that counts from the end."""
    if isinstance(size := t.result.type.shape[axis], int):
        return size
    x = next(x for x in operands if x.type.rank >= -axis and x.type.shape[axis] is UNKNOWN)
    return t.size(x, x.type.axis(axis))


def _spread_axes(x: Value, shape: Shape) -> list[int]:
    """The axes of the result that the operand lacks, or is sure to be repeated along."""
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


@WORKAROUNDS.register(ops.Concat)
def empty_concat(t: InferenceTranslator, op: ops.Concat, *parts: Value) -> Value | None:
    """`concat` crashes if every part is empty. So a row is added first and cut off after."""
    if len(parts) == 1 or not all(map(t.may_be_empty, parts)):
        return None
    free = [axis for axis, size in enumerate(t.result.type.shape) if not size > 0]
    if not free:
        return None
    axis, joins_rows = free[0], free[0] == t.result.type.axis(op.axis)

    def join(along: int, *pieces: Value) -> Value:
        result = ops.Concat(along).infer(*(piece.type for piece in pieces))
        return t.call_all("concat", {"X": pieces}, {"Out": result}, axis=along)[0]

    if joins_rows:
        return t.slice(join(axis, *parts, _row(t, parts[0], axis)), axis, 0, -1)
    return t.slice(join(op.axis, *(join(axis, x, _row(t, x, axis)) for x in parts)), axis, 0, -1)
