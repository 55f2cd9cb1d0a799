"""The loss of YOLOv3."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.losses import logistic_loss
from oarlock.ir import INT64, Value
from oarlock.ops import TO_THE_END, Emitter


def _overlap(g: Emitter, shared: Value, sizes: Value, other_sizes: Value) -> Value:
    """Intersection over union, from pairs of width and height along the last axis."""
    both, one, other = (g.reduce("prod", pairs, -1) for pairs in (shared, sizes, other_sizes))
    return g.divide(both, g.subtract(g.add(one, other), both))


def _shared(g: Emitter, first: list[Value], second: list[Value]) -> Value:
    """The size of the intersection of boxes, each given by its centre and its size."""
    lows, highs = ([g.affine(size, half, centre) for centre, size in (first, second)] for half in (-0.5, 0.5))
    return g.relu(g.subtract(g.minimum(*highs), g.maximum(*lows)))


@imports("yolov3_loss")
def yolov3_loss(g: Emitter, op: Operator) -> None:
    x, listed, mask, classes = op.input(), op.ints("anchors"), op.ints("anchor_mask"), op.attribute("class_num", 1)
    if not mask or len(listed) % 2 or not all(0 <= index < len(listed) // 2 for index in mask) or classes < 1:
        raise ModelError(f"can't pick {list(mask)} of the anchors {list(listed)} for {classes} classes")
    x.type.dims(4, "X")
    dtype, (batch, height, width) = x.type.dtype, (g.size(x, axis) for axis in (0, 2, 3))
    maps = g.transpose(g.reshape(x, [batch, len(mask), classes + 5, height, width]), (0, 1, 3, 4, 2))
    # As in Paddle, the height stands for both sides, except in finding a box's cell.
    side, grid = g.cast(height, dtype), g.cast(g.integers([width, height]), dtype)
    anchors = g.constant(np.reshape(listed, (-1, 2)), dtype)
    anchors = g.divide(anchors, g.multiply(side, op.attribute("downsample_ratio", 32)))

    boxes = g.expect(op.input("GTBox"), [batch, -1, 4], "GTBox")
    centres, sizes, each = g.slice(boxes, 2, 0, 2), g.slice(boxes, 2, 2, 4), g.sizes(boxes, 0, 2)
    is_box = g.reduce("all", g.elementwise("greater_equal", sizes, 1e-6), 2)
    scores = g.expect(op.optional("GTScore") or g.expand(g.number(1, dtype), each), each, "GTScore")

    # A prediction that overlaps any box enough has no loss for objectness, unless it is that box's own.
    across, down = g.arange(width, [-1, 1]), g.arange(height, [-1, 1, 1])
    corners = g.cast(g.add(g.multiply(across, g.integers([1, 0])), g.multiply(down, g.integers([0, 1]))), dtype)
    stretch = op.attribute("scale_x_y", 1.0)
    moves = g.affine(g.elementwise("sigmoid", g.slice(maps, 4, 0, 2)), stretch, (1 - stretch) / 2)
    spans = g.multiply(g.elementwise("exp", g.slice(maps, 4, 2, 4)), g.unsqueeze(g.take(anchors, mask), 1, 2))
    found = [
        g.unsqueeze(g.apply(ops.Flatten(1, 3), part), 2) for part in (g.divide(g.add(corners, moves), side), spans)
    ]
    wanted = [g.unsqueeze(part, 1) for part in (centres, sizes)]
    is_near = g.less(op.attribute("ignore_thresh", 0.7), _overlap(g, _shared(g, found, wanted), found[1], wanted[1]))
    is_ignored = g.reduce("any", g.logical_and(is_near, g.unsqueeze(is_box, 1)), 2)

    # Each box belongs to the anchor that is most like it, in the cell of its centre.
    shapes = g.unsqueeze(sizes, 2)
    best = g.apply(ops.ArgBest(2), _overlap(g, g.minimum(shapes, anchors), shapes, anchors))
    slots = g.take(g.integers([mask.index(index) if index in mask else -1 for index in range(len(listed) // 2)]), best)
    is_own = g.logical_and(is_box, g.less(-1, slots))
    cells = g.cast(g.multiply(centres, grid), INT64)
    places = g.add(g.multiply(g.add(g.multiply(slots, height), g.take(cells, 1, 2)), width), g.take(cells, 0, 2))
    rows = g.apply(ops.Flatten(1, 3), maps)
    chosen = g.expand(g.unsqueeze(g.where(is_own, places, 0), 2), [each, classes + 5])
    own = g.apply(ops.GatherAt(1, from_end=False), rows, chosen)

    shift = logistic_loss(g, g.slice(own, 2, 0, 2), g.subtract(g.multiply(centres, side), g.cast(cells, dtype)))
    growth = g.subtract(g.slice(own, 2, 2, 4), g.elementwise("log", g.divide(sizes, g.take(anchors, best))))
    misplaced = g.reduce("sum", g.add(shift, g.elementwise("abs", growth)), 2)
    misplaced = g.multiply(misplaced, g.subtract(2, g.reduce("prod", sizes, 2)))
    doubt = min(1 / classes, 1 / 40) if op.attribute("use_label_smooth", True) else 0
    labels = g.unsqueeze(g.expect(g.cast(op.input("GTLabel"), INT64), each, "GTLabel"), 2)
    targets = g.where(g.equal(labels, g.arange(classes)), g.number(1 - doubt, dtype), doubt)
    mislabelled = g.reduce("sum", logistic_loss(g, g.slice(own, 2, 5, TO_THE_END), targets), 2)
    of_boxes = g.where(is_own, g.multiply(g.add(misplaced, mislabelled), scores), 0)

    # The boxes of other anchors write their scores to a spare place.
    marks = g.concat(1, g.where(is_ignored, g.number(-1, dtype), 0), g.expand(g.number(0, dtype), [batch, 1]))
    marks = g.apply(ops.ScatterAt(1, from_end=False), marks, g.where(is_own, places, g.size(rows, 1)), scores)
    marks = g.slice(marks, 1, 0, -1)
    is_object = g.less(1e-5, marks)
    of_cells = logistic_loss(g, g.take(rows, 4, 2), g.cast(is_object, dtype))
    of_cells = g.where(is_object, g.multiply(of_cells, marks), g.where(g.less(-0.5, marks), of_cells, 0))
    op.output(g.add(g.reduce("sum", of_boxes, 1), g.reduce("sum", of_cells, 1)), "Loss")
