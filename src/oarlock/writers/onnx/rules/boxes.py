"""Operators that make and clip boxes."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import INT64, Value
from oarlock.ops.emitter import TO_THE_END
from oarlock.writers.onnx.rules.sequences import count_below
from oarlock.writers.onnx.translator import Translator, translates


@translates(ops.Priors)
def priors(g: Translator, op: ops.Priors, size: Value, image_size: Value) -> Value:
    across_and_down = g.integers([1, 0])
    if op.steps:
        steps = g.constant(op.steps, op.dtype)
    else:
        steps = g.take(g.divide(g.cast(image_size, op.dtype), g.cast(size, op.dtype)), across_and_down)
    down, across = (g.cast(g.count_up(g.cast(g.take(size, axis), INT64)), op.dtype) for axis in (0, 1))
    cells = g.add(
        g.multiply(g.unsqueeze(down, 1, 2, 3), g.constant([0, 1], op.dtype)),
        g.multiply(g.unsqueeze(across, 1, 2), g.constant([1, 0], op.dtype)),
    )
    centres = g.multiply(g.add(cells, g.constant(op.centre, op.dtype)), steps)
    return g.add(g.join(-1, centres, centres), _corners(g, op, g.floor(g.reduce("mean", steps, 0))))


def _corners(g: Translator, op: ops.Priors, cell: Value) -> Value:
    """Of each box, from the centre of a cell of that many pixels."""
    corners = []
    for width, height, density in op.shapes:
        box = g.constant([[-width / 2, -height / 2, width / 2, height / 2]], op.dtype)
        if density is not None:
            spots = g.constant(np.tile(np.indices((density, density)).reshape(2, -1).T[:, ::-1], 2) + 0.5, op.dtype)
            box = g.add(box, g.subtract(g.multiply(spots, g.floor(g.divide(cell, density))), g.divide(cell, 2)))
        corners.append(box)
    return g.join(0, *corners)


@translates(ops.BoxClip)
def box_clip(g: Translator, op: ops.BoxClip, boxes: Value, images: Value, *offsets: Value) -> Value:
    sizes = g.divide(g.take(images, g.integers([1, 0, 1, 0]), 1), g.slice(images, 1, 2, 3))
    lasts = g.subtract(g.elementwise("round_half_away", sizes), 1)
    if offsets and boxes.type.rank > 1:
        rows = g.count_up(g.size(boxes))
        owners = count_below(g, g.slice(offsets[0], 0, 1, TO_THE_END), g.add(rows, 1))
        lasts = g.unsqueeze(g.take(lasts, owners), *[1] * (boxes.type.rank - 2))
    else:
        lasts = g.take(lasts, 0)
    return g.relu(g.minimum(boxes, lasts))
