"""Caffe's table of detections."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.detection import count_up, size
from oarlock.ir import Value
from oarlock.ops import Emitter
from oarlock.writers.common.registry import decomposes


@decomposes(ops.ListDetections)
def list_detections(g: Emitter, op: ops.ListDetections, rows: Value, offsets: Value) -> Value:
    """The rows of -1 stand first, and are cut off if there are others."""
    dtype = rows.type.dtype
    rows, offsets = g.apply_all(ops.TrimRows(), rows, offsets)
    count, images = size(g, rows), g.add(size(g, offsets), -1)
    owners = g.apply(ops.RowImages(from_offsets=True), offsets, count)
    numbers = g.reshape(g.cast(g.apply(ops.Concat(0), count_up(g, images), owners), dtype), [-1, 1])
    blanks = g.apply(ops.Expand(), g.number(-1, dtype), g.integers([images, op.COLUMNS]))
    table = g.apply(ops.Concat(1), numbers, g.apply(ops.Concat(0), blanks, rows))
    return g.slice(table, 0, g.multiply(g.elementwise("minimum", count, 1), images), ops.TO_THE_END)
