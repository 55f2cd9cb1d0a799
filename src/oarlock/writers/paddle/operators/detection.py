"""Suppression, and pooling regions of interest."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import INT32, INT64, UNKNOWN, TensorType, Value
from oarlock.ops import Layout
from oarlock.writers.common import InexpressibleError
from oarlock.writers.paddle.patterns import made_by
from oarlock.writers.paddle.translator import Translator, writes


def _suppressed(t: Translator, op: ops.Detect, scores: Value, boxes: Value) -> tuple[Value, Value, Value]:
    """The results of `Detect`, without the spare rows."""
    suppress, (images, _, columns) = op.suppress, boxes.type.dims(3)
    rows, numbers, counts = t.call_all(
        "multiclass_nms3",
        {"BBoxes": boxes, "Scores": scores},
        {
            "Out": TensorType(boxes.type.dtype, (UNKNOWN, columns + 2)),
            "Index": TensorType(INT32, (UNKNOWN, 1)),
            "NmsRoisNum": TensorType(INT32, (images,)),
        },
        background_label=op.background,
        score_threshold=float(op.threshold),
        nms_top_k=-1 if op.candidates is None else op.candidates,
        nms_threshold=float(suppress.threshold),
        nms_eta=float(suppress.shrink),
        keep_top_k=-1 if suppress.limit is None else suppress.limit,
        normalized=not suppress.inclusive,
    )
    ends = t.apply(ops.Scan("sum", 0), t.cast(counts, INT64))
    return rows, t.cast(numbers, INT64), t.apply(ops.Concat(0), t.integers([0]), ends)


@writes(ops.Detect)
def detect(t: Translator, op: ops.Detect, scores: Value, boxes: Value) -> list[Value] | None:
    if op.suppress.needs_area:
        return None
    *tables, offsets = _suppressed(t, op, scores, boxes)
    images, classes, count = (t.sizes(scores, axis, axis + 1) for axis in range(3))
    room = t.multiply(
        classes, t.elementwise("minimum", count, ops.TO_THE_END if op.candidates is None else op.candidates)
    )
    room = t.elementwise("minimum", room, ops.TO_THE_END if op.suppress.limit is None else op.suppress.limit)
    spare = t.integers([t.elementwise("subtract", t.multiply(images, room), t.sizes(tables[0], 0, 1)), 0])
    return [*(t.apply(ops.Pad(), x, t.integers([0, 0]), spare, t.number(0, x.type.dtype)) for x in tables), offsets]


@writes(ops.TrimRows)
def trim_rows(t: Translator, op: ops.TrimRows, rows: Value, offsets: Value) -> list[Value] | None:
    made, node = made_by(rows, ops.Detect), rows.producer
    if op.marks_empty or not made or not node or offsets is not node.outputs[2]:
        return None
    return [_suppressed(t, made[0], *made[1])[node.outputs.index(rows)], offsets]


@writes(ops.RoiAlign, ops.RoiPool)
def regions(t: Translator, op: ops.RoiAlign | ops.RoiPool, x: Value, boxes: Value, numbers: Value) -> Value | None:
    """Paddle takes the regions image by image, and how many each image has."""
    if op.layout is not Layout.CHANNELS_FIRST:
        return None
    if (made := made_by(numbers, ops.RowImages)) and not made[0].from_offsets:
        return _pooled(t, op, x, boxes, made[1][0])
    images = t.apply(ops.Range(), t.constant(0, INT64), t.sizes(x, 0, 1), t.constant(1, INT64))
    belongs = t.elementwise("equal", t.reshape(images, [-1, 1]), numbers)
    order = t.reshape(t.slice(t.apply(ops.NonZero(), belongs), 1, 1, 2), [-1])
    pick = ops.Gather(from_end=False)
    pooled = _pooled(t, op, x, t.apply(pick, boxes, order), t.apply(ops.Reduce("sum", (1,)), t.cast(belongs, INT64)))
    return t.apply(pick, pooled, t.apply_all(ops.TopK(largest=False), order, t.shape(order))[1])


def _pooled(t: Translator, op: ops.RoiAlign | ops.RoiPool, x: Value, boxes: Value, counts: Value) -> Value:
    inputs, result = {"X": x, "ROIs": t.cast(boxes, x.type.dtype), "RoisNum": t.cast(counts, INT32)}, t.result.type
    settings = {"pooled_height": op.bins[0], "pooled_width": op.bins[1], "spatial_scale": float(op.scale)}
    if isinstance(op, ops.RoiAlign):
        return t.call("roi_align", inputs, sampling_ratio=op.samples or -1, aligned=op.aligned, **settings)
    if op.kind == "position_mean":
        if not isinstance(channels := result.shape[1], int):
            raise InexpressibleError("its number of channels isn't known until the model runs: fix the input's shape")
        return t.call("psroi_pool", inputs, output_channels=channels, **settings)
    outputs = {"Out": result, "Argmax": TensorType(INT64, result.shape)}
    return t.cast(t.call_all("roi_pool", inputs, outputs, **settings)[op.kind == "argmax"], x.type.dtype)
