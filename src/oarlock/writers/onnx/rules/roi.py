"""Regions of interest."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, FLOAT64, INT64, Value
from oarlock.ops.decompositions import windows
from oarlock.ops.emitter import TO_THE_END
from oarlock.ops.rules import InexpressibleError
from oarlock.writers.onnx.translator import RULES, Translator

RULES.register(ops.RoiAlign, ops.RoiPool)(windows.channels_first)


@RULES.register(ops.RoiAlign)
def roi_align(g: Translator, op: ops.RoiAlign, x: Value, boxes: Value, numbers: Value) -> Value:
    if op.aligned:
        g.needs_opset(16)
    return g.call(
        "RoiAlign",
        x,
        g.cast(boxes, x.type.dtype),
        numbers,
        output_height=op.bins[0],
        output_width=op.bins[1],
        sampling_ratio=op.samples or 0,
        spatial_scale=float(op.scale),
        coordinate_transformation_mode=None if g.opset < 16 else "half_pixel" if op.aligned else "output_half_pixel",
    )


@RULES.register(ops.RoiPool)
def roi_pool(g: Translator, op: ops.RoiPool, x: Value, boxes: Value, numbers: Value) -> Value:
    boxes = g.cast(boxes, FLOAT32)
    if op.kind == "position_mean":
        return _position_means(g, op, x, boxes, numbers)
    if op.kind == "argmax":
        raise InexpressibleError("nothing there tells where a region's maxima stand")
    regions = g.concat(1, g.unsqueeze(g.cast(numbers, FLOAT32), 1), boxes)
    return g.call("MaxRoiPool", x, regions, pooled_shape=op.bins, spatial_scale=float(op.scale))


def _position_means(g: Translator, op: ops.RoiPool, x: Value, boxes: Value, numbers: Value) -> Value:
    """Each bin's sum is read from the four corners of a table of running totals."""
    totals = windows.pad_image(g, g.cast(x, FLOAT64), [1, 1], [0, 0])
    totals = g.apply(ops.Scan("sum", 3), g.apply(ops.Scan("sum", 2), totals))
    channels, height, width = (g.size(totals, axis) for axis in (1, 2, 3))
    planes = g.add(g.unsqueeze(g.multiply(numbers, channels), 1, 2, 3), g.reshape(g.arange(channels), [-1, *op.bins]))
    top, bottom = (g.unsqueeze(edge, 1, 3) for edge in _edges(g, op, x, boxes, 0))
    left, right = (g.unsqueeze(edge, 1, 1) for edge in _edges(g, op, x, boxes, 1))

    def strip(row: Value) -> Value:
        starts = g.multiply(g.add(g.multiply(planes, height), row), width)
        return g.subtract(*(g.take(g.vector(totals), g.add(starts, column)) for column in (right, left)))

    pixels = g.maximum(g.multiply(g.subtract(bottom, top), g.subtract(right, left)), 1)
    return g.cast(g.divide(g.subtract(strip(bottom), strip(top)), g.cast(pixels, FLOAT64)), FLOAT32)


def _edges(g: Translator, op: ops.RoiPool, x: Value, boxes: Value, axis: int) -> list[Value]:
    """Where each region's bins start and stop along an axis of the image."""
    first, last = (g.elementwise("round_half_away", g.slice(boxes, 1, at, at + 1)) for at in (1 - axis, 3 - axis))
    start, stop = g.multiply(first, op.scale), g.multiply(g.add(last, 1), op.scale)
    step = g.divide(g.maximum(g.subtract(stop, start), 0.1), op.bins[axis])
    edges = g.add(g.multiply(g.constant(np.arange(op.bins[axis] + 1), FLOAT32), step), start)
    bounds = g.floor(g.slice(edges, 1, 0, -1)), g.elementwise("ceil", g.slice(edges, 1, 1, TO_THE_END))
    return [g.clip(g.cast(bound, INT64), 0, g.size(x, axis + 2)) for bound in bounds]
