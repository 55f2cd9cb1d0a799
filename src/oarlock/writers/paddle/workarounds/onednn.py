"""By default, Paddle Inference hands operators to oneDNN, which has other meanings for some. It takes no float64."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, UNKNOWN, Shape, Value, all_known, surely
from oarlock.ops.decompositions.slices import section
from oarlock.writers.paddle.inference import WORKAROUNDS, InferenceTranslator
from oarlock.writers.paddle.operands import channel_vector, shaped_like, size_origins
from oarlock.writers.paddle.operators.arithmetic import ARITHMETIC


@WORKAROUNDS.register(ops.Elementwise)
def broadcast(t: InferenceTranslator, op: ops.Elementwise, x: Value, *others: Value) -> Value | None:
    """oneDNN broadcasts only the second operand. Where Paddle swaps the operands for that, a quotient is inverted."""
    if op.function not in ("add", "subtract", "multiply", "divide") or x.type.dtype != FLOAT32:
        return None
    (y,) = others
    if y.type.known_shape == () or shaped_like(x) is shaped_like(y):
        return None
    if op.function == "divide":
        if x.constant is not None and x.type.rank == 0 and x.constant == 1:
            return t.call("reciprocal", {"X": y})
        is_whole = _are_ranked(x, y) and all(second == 1 or first > 1 for first, second in _pairs(x, y))
        return None if is_whole else t.in_doubles(op, x, y)
    if not _are_ranked(x, y) or not _spreads(x, y):
        return None
    if _spreads(y, x):
        return t.in_doubles(op, x, y)
    return t.add(t.multiply(y, -1), x) if op.function == "subtract" else t.apply(op, y, x)


def _are_ranked(*operands: Value) -> bool:
    return all(x.type.known_shape is not None for x in operands)


def _pairs(x: Value, y: Value) -> list[Shape]:
    rank = max(x.type.rank, y.type.rank)
    return list(zip(*((1,) * (rank - each.type.rank) + each.type.shape for each in (x, y)), strict=True))


def _spreads(x: Value, y: Value) -> bool:
    return x.type.rank < y.type.rank or any(own == 1 and (size is UNKNOWN or size != 1) for own, size in _pairs(x, y))


@WORKAROUNDS.register(ops.Elementwise)
def by_channel(t: InferenceTranslator, op: ops.Elementwise, x: Value, *others: Value) -> Value | None:
    """Paddle 3 forgets the `axis` of an operator that it merges with an activation."""
    if op.function not in ("add", "subtract", "multiply") or len(x.type.known_shape or ()) <= 2:
        return None
    if x.type.shape[1] == 1 or not (vector := channel_vector(t, others[0], x, 1)):
        return None
    spread = t.reshape(vector, [1, -1, *[1] * (x.type.rank - 2)])
    return t.call(ARITHMETIC[op.function], {"X": x, "Y": spread}, axis=-1)


@WORKAROUNDS.register(ops.Elementwise)
def integer_abs(t: InferenceTranslator, op: ops.Elementwise, x: Value, *others: Value) -> Value | None:
    """Paddle would fuse `abs` into the sum before it, and hand that to oneDNN, which lacks these integer types."""
    return t.maximum(x, t.multiply(x, -1)) if op.function == "abs" and x.type.dtype.kind == "i" else None


@WORKAROUNDS.register(ops.Pad)
def pad(t: InferenceTranslator, op: ops.Pad, *operands: Value) -> Value | None:
    """oneDNN's padding writes past the end of the result."""
    return t.in_doubles(op, *operands)


@WORKAROUNDS.register(ops.Expand)
def expand(t: InferenceTranslator, op: ops.Expand, x: Value, shape: Value) -> Value | None:
    """oneDNN's `expand` can't keep a size that is given as -1 in a tensor."""
    return t.in_doubles(op, x, shape) if not all_known(x.type.shape) else None


@WORKAROUNDS.register(ops.MatMul)
def batches(t: InferenceTranslator, op: ops.MatMul, x: Value, y: Value) -> Value | None:
    """Where the ranks are equal, Paddle takes an older operator that doesn't broadcast."""
    if not _are_ranked(x, y) or x.type.rank != y.type.rank:
        return None
    pairs = enumerate(_pairs(x, y)[:-2])
    if all(surely(a == b) or size_origins(x, axis) == size_origins(y, axis) for axis, (a, b) in pairs):
        return None
    # oneDNN's passes fail where they merge a transposition into either operand of this.
    return t.in_doubles(op, x, y) or t.apply(ops.Squeeze((0,)), t.apply(op, t.unsqueeze(x, 0), y))


@WORKAROUNDS.register(ops.Resize)
def nearest(t: InferenceTranslator, op: ops.Resize, x: Value, target: Value) -> Value | None:
    """oneDNN always takes the pixel under the centre, which agrees with Paddle only for whole factors."""
    if op.method != "nearest":
        return None
    image, factors = x.type.dims(op.axis_count + 2)[2:], target.constant
    if factors is not None and factors.dtype.kind != "f":
        factors = factors / np.array(image) if all_known(image) else None
    if op.alignment is ops.Alignment.ORIGIN and factors is not None and not (factors % 1).any():
        return None
    return t.in_doubles(op, x, target, count=1)


@WORKAROUNDS.register(ops.Section)
def uneven_split(t: InferenceTranslator, op: ops.Section, x: Value, sizes: Value, number: Value) -> Value | None:
    """oneDNN's `split` doesn't read a size of -1 as the remainder."""
    parts = set(sizes.type.integers())
    return section(t, op, x, sizes, number) if -1 in parts and len(parts) > 1 else None


@WORKAROUNDS.register(ops.Reduce)
def extreme(t: InferenceTranslator, op: ops.Reduce, x: Value) -> Value | None:
    """oneDNN's max is never minus infinity, as that of a masked row is, and its min is never infinity."""
    return t.in_doubles(op, x) if op.kind in ("max", "min") and not t.from_paddle else None
