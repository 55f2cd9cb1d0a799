"""Operators that reshape, pick, repeat or join items."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.ir import BOOL, INT32, INT64, UNKNOWN, TensorType, Value, all_known
from oarlock.ops.rules import InexpressibleError
from oarlock.writers.lite.tensor_limits import EMPTY
from oarlock.writers.lite.translator import SUBSTITUTES, LiteTranslator, Request
from oarlock.writers.paddle.sizes import LARGEST


@SUBSTITUTES.register("concat", "slice", "transpose2", "expand_v2", "flip", "split", "pad", "gather")
def widened(t: LiteTranslator, request: Request) -> list[Value] | None:
    """Bools and int32 move as int64 where they have no kernel."""
    dtype, slot = request.x.type.dtype, next(iter(request.inputs))
    crashes = request.type == "gather" and dtype == BOOL  # Its kernel goes by the indices' dtype alone.
    if (t.has_kernel(request) and not crashes) or dtype not in (BOOL, INT32):
        return None
    inputs = {**request.inputs, slot: [t.cast(x, INT64) for x in request.inputs[slot]]}
    outputs = {name: [replace(type, dtype=INT64) for type in types] for name, types in request.outputs.items()}
    results = t.call_all(request.type, inputs, outputs, **request.attributes)
    return [t.cast(result, dtype) for result in results[: len(request.outputs["Out"])]]


@SUBSTITUTES.register("reshape2", "squeeze2")
def to_scalar(t: LiteTranslator, request: Request) -> tuple[Value, ...] | None:
    if request.results[0].known_shape != ():
        return None
    return t.call_unchanged(replace(request, type="reshape2", inputs={"X": [request.x]}, attributes={"shape": (1,)}))


@SUBSTITUTES.register("reshape2")
def same_rows(t: LiteTranslator, request: Request) -> tuple[Value, ...] | None:
    """Lite doesn't resolve a size of -1 in an empty tensor, such as a detector's rows. So 0 copies the size instead."""
    shape, old = request.attributes["shape"], request.x.type.shape
    if len(request.inputs) > 1 or shape[:1] != (-1,) or not old or 0 in shape or not all_known(row := old[1:]):
        return None
    return t.call_unchanged(request.set(shape=(0, *shape[1:]))) if math.prod(row) == math.prod(shape[1:]) else None


@SUBSTITUTES.register("unsqueeze2")
def from_scalar(t: LiteTranslator, request: Request) -> Value | None:
    return None if request.x.type.rank else t.reshape(request.x, [1] * request.results[0].rank)


@SUBSTITUTES.register("fill_constant")
def fill(t: LiteTranslator, request: Request) -> None:
    if request.results[0].dtype.kind == "i" and float(np.float32(number := request.attributes["value"])) != number:
        raise InexpressibleError(f"Lite fills in single precision, which doesn't hold {number:.0f}")


@SUBSTITUTES.register("tile")
def tile(t: LiteTranslator, request: Request) -> tuple[Value, ...] | None:
    """Lite would append the tensors to the attribute."""
    return t.call_unchanged(request.set(repeat_times=())) if "repeat_times_tensor" in request.inputs else None


@SUBSTITUTES.register("pad3d")
def pad(t: LiteTranslator, request: Request) -> None:
    if "Paddings" in request.inputs:
        raise InexpressibleError("Lite pads only by fixed widths: fix the input's shape")


@SUBSTITUTES.register("slice", "strided_slice")
def empty_slice(t: LiteTranslator, request: Request) -> None:
    spans = zip(*(request.attributes[name] for name in ("starts", "ends", "infer_flags")), strict=True)
    if any(flag == 1 and (end in (0, start) or start == LARGEST) for start, end, flag in spans):
        raise InexpressibleError(EMPTY)


@SUBSTITUTES.register("strided_slice")
def strided_slice(t: LiteTranslator, request: Request) -> Value:
    """Lite's `strided_slice` is wrong for steps on several axes. The steps here are all positive."""
    settings = dict(request.attributes)
    steps, (result,) = settings.pop("strides"), request.results
    sizes = [UNKNOWN if axis in settings["axes"] else size for axis, size in enumerate(result.shape)]
    (x,) = t.call_all("slice", request.inputs, {"Out": TensorType(result.dtype, tuple(sizes))}, **settings)
    for axis, step in zip(settings["axes"], steps, strict=True):
        if step > 1:
            positions = t.apply(ops.Range(), t.integers([0]), t.sizes(x, axis, axis + 1), t.integers([step]))
            x = t.apply(ops.Gather(axis, from_end=False), x, positions)
    return x


@SUBSTITUTES.register("where_index", "range")
def sized_by_data(t: LiteTranslator, request: Request) -> None:
    if request.type == "where_index" or _reads_data(request.operands):
        raise InexpressibleError("its result may be empty, which ends Lite's process")


def _reads_data(values: list[Value]) -> bool:
    """Whether the values depend on more than constants and shapes."""
    pending, seen = list(values), set(values)
    while pending:
        node = (value := pending.pop()).producer
        if node is None and value.constant is None:
            return True
        if node and not isinstance(node.op, ops.ShapeOf):
            pending += set(node.inputs) - seen
            seen.update(node.inputs)
    return False
