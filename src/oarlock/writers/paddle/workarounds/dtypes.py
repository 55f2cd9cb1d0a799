"""Many operators have no kernel for bools, or for numbers of fewer than 32 bits."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import FLOAT32, INT32, DType, Op, Value
from oarlock.writers.paddle.inference import WORKAROUNDS, InferenceTranslator

_HAVE_NARROW_KERNELS = ("logical_", "bitwise_", "where")


@WORKAROUNDS.register(
    ops.Gather, ops.GatherAt, ops.ScatterAt, ops.Pad, ops.Slice, ops.Tile, ops.Repeat, ops.Expand, ops.Resize
)
@WORKAROUNDS.register(ops.ArgBest, ops.TopK, ops.Unique, ops.Scan, ops.MatMul, ops.Elementwise, ops.Flatten)
def widened(t: InferenceTranslator, op: Op, x: Value, *others: Value) -> list[Value] | None:
    dtype = x.type.dtype
    if dtype.itemsize >= INT32.itemsize or (
        isinstance(op, ops.Elementwise) and op.function.startswith(_HAVE_NARROW_KERNELS)
    ):
        return None
    results = t.apply_all(op, *(t.cast(y, _wide(dtype)) if y.type.dtype == dtype else y for y in (x, *others)))
    return [t.cast(result, wanted.type.dtype) for result, wanted in zip(results, t.results, strict=True)]


@WORKAROUNDS.register(ops.Squeeze, ops.Unsqueeze, ops.Reduce, ops.Softmax, ops.Section)
def widened_halves(t: InferenceTranslator, op: Op, x: Value, *others: Value) -> list[Value] | None:
    return widened(t, op, x, *others) if x.type.dtype.kind == "f" else None


def _wide(dtype: DType) -> DType:
    return FLOAT32 if dtype.kind == "f" else INT32
