"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter
from oarlock.ops.detection_steps import corners, drop_unless, extents, halves, rank


@imports("NonMaxSuppression")
def non_max_suppression(g: Emitter, node: Node) -> Results:
    scores = g.expect(node.input(1), [-1, -1, -1], "scores")
    images, classes, count = (g.size_vector(scores, axis) for axis in range(3))
    boxes = _as_corners(g, node, g.as_rows(g.expect(node.input(0), [images, count, 4], "boxes")))
    limit, overlap = g.scalar(node.optional(2) or g.number(0, INT64)), node.optional(3)
    group_count = g.multiply(images, classes)
    groups, least = g.arange(group_count, [images, classes, 1]), node.known(4)
    if least is None and node.has(4):
        groups = drop_unless(g, g.less(g.scalar(node.input(4)), scores), groups)
    found = rank(g, ops.Rank(threshold=None if least is None else _number(least.tolist())), scores, groups, group_count)
    owners, labels = (g.elementwise(part, found.groups, classes) for part in ("floor_divide", "floor_remainder"))
    numbers = g.elementwise("floor_remainder", found.positions, count)
    boxes = g.take(boxes, g.add(g.multiply(owners, count), numbers))

    most, threshold = g.evaluate_now(limit), node.known(3)
    if overlap and threshold is None:
        kept = _kept_one_by_one(g, boxes, found.groups, g.scalar(overlap))
    else:
        share = 0.0 if threshold is None else _number(threshold.tolist())
        if not 0 <= share <= 1:
            raise ModelError(f"iou_threshold must be from 0 to 1, but is {share}")
        suppress = ops.Suppress(share, limit=None if most is None else min(max(int(most), 1), 2**31), needs_area=True)
        kept = g.apply(suppress, boxes, found.offsets)
    best = rank(g, ops.Rank(), found.scores, drop_unless(g, kept, found.groups), group_count)
    if most is None or most < 1 or (overlap and threshold is None):
        standings = g.subtract(g.arange(g.size(best.groups)), g.take(best.offsets, best.groups))
        positions = g.take(best.positions, g.nonzero(g.less(standings, limit)))
    else:
        positions = best.positions
    return g.take(g.concat(1, *(g.unsqueeze(column, 1) for column in (owners, labels, numbers))), positions)


def _number(contents: object) -> float:
    while isinstance(contents, list) and len(contents) == 1:
        contents = contents[0]
    if not isinstance(contents, int | float):
        raise ModelError("each threshold must be one number")
    return float(contents)


def _as_corners(g: Emitter, node: Node, boxes: Value) -> Value:
    """The lesser corner comes first."""
    pair = halves(g, boxes)
    if node.attribute("center_point_box", False):
        return corners(g, *pair)
    return g.concat(1, g.minimum(*pair), g.maximum(*pair))


def _kept_one_by_one(g: Emitter, boxes: Value, groups: Value, threshold: Value) -> Value:
    """As `Suppress`, for a threshold that only running the model tells. A spare box ends the list."""

    def step(g: Emitter, at: Value, kept: Value, boxes: Value, groups: Value, threshold: Value) -> Sequence[Value]:
        box, numbers = g.take(boxes, at), g.arange(g.size(boxes))
        (near, far), (nears, fars) = halves(g, box), halves(g, boxes)
        common = g.reduce("prod", g.relu(g.subtract(g.minimum(far, fars), g.maximum(near, nears))), -1)
        both = g.add(*(g.reduce("prod", extents(g, x, False), -1) for x in (box, boxes)))
        clashes = g.logical_and(g.less(threshold, g.divide(common, g.subtract(both, common))), g.less(0, common))
        are_later = g.less(at, numbers)
        are_rivals = g.logical_and(are_later, g.equal(groups, g.take(groups, at)))
        kept = g.logical_and(kept, g.logical_not(g.logical_and(are_rivals, clashes)))
        following = g.reduce("min", g.where(g.logical_and(kept, are_later), numbers, g.size(boxes)), 0)
        return g.less(following, g.size(boxes)), following, kept

    boxes = g.concat(0, boxes, g.constant([[0, 0, 0, 0]], boxes.type.dtype))
    groups = g.concat(0, groups, g.integers([-1]))
    start = g.number(0, INT64), g.equal(groups, groups)
    return g.slice(g.loop(step, start, boxes, groups, threshold)[1], 0, 0, -1)
