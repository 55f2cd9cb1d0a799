"""Non-maximum suppression. ONNX's own knows only ordinary boxes and a fixed threshold, so the others take a loop."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.frontends.detection import as_rows, detection_rows, drop_unless, halves, rank
from oarlock.ir import FLOAT32, INT64, UNKNOWN, Value
from oarlock.writers.common import InexpressibleError
from oarlock.writers.common.composer import Composer
from oarlock.writers.common.compositions.boxes import overlaps_of
from oarlock.writers.common.compositions.sequences import lengths_of, owners_and_places
from oarlock.writers.onnx.translator import Translator, translates


@translates(ops.Suppress)
def suppress(g: Translator, op: ops.Suppress, boxes: Value, offsets: Value) -> Value:
    """In each round, every group keeps its first undecided box, and drops those that any kept box overlaps too much."""
    dtype = boxes.type.dtype
    if boxes.type.shape[1] != 4:
        raise InexpressibleError("it compares polygons")

    def keep_firsts(
        g: Composer,
        kept: Value,
        left: Value,
        worst: Value,
        threshold: Value,
        rounds: Value,
        boxes: Value,
        groups: Value,
    ) -> list[Value]:
        owners = g.take(groups, left)
        is_first = g.less(g.slice(g.join(0, g.integers([-1]), owners), 0, 0, -1), owners)
        firsts = g.take(left, g.positions_of(is_first))
        leaders = g.take(firsts, g.subtract(g.apply(ops.Scan("sum", 0), g.cast(is_first, INT64)), 1))
        overlaps = overlaps_of(g, g.take(boxes, left), g.take(boxes, leaders), op.inclusive, op.needs_area)
        worst = g.where(g.less(overlaps, worst), worst, overlaps)  # A NaN stays, and suppresses.
        if op.shrink < 1:
            threshold = g.where(g.less(0.5, threshold), g.multiply(threshold, op.shrink), threshold)
        stays = g.positions_of(g.both(g.elementwise("less_equal", worst, threshold), g.negate(is_first)))
        rounds = g.subtract(rounds, 1)
        goes_on = g.less(0, g.minimum(g.size(stays), rounds))
        return [goes_on, g.join(0, kept, firsts), g.take(left, stays), g.take(worst, stays), threshold, rounds]

    count, groups = g.size(boxes), owners_and_places(g, lengths_of(g, offsets))[0]
    rounds = count if op.limit is None else g.constant(op.limit, INT64)
    left = g.count_up(count if op.limit != 0 else 0)
    worst = g.expand(g.number(-math.inf, dtype), g.shape(left))
    start = [g.integers([]), left, worst, g.number(op.threshold, dtype), rounds]
    kept, *_ = g.loop(keep_firsts, start, g.reshape(boxes, [count, 4]), groups)
    return _marked(g, kept, count)


def _marked(g: Translator, positions: Value, count: Value) -> Value:
    """A vector that is true at the positions."""
    return g.apply(ops.ScatterAt(along=0), g.expand(g.constant(False), [count]), positions, g.constant(True))


@translates(ops.Detect)
def detect(g: Translator, op: ops.Detect, scores: Value, boxes: Value) -> list[Value]:
    """Leaves out the spare rows, which `TrimRows` cuts off in any case."""
    images, classes, count = (g.size(scores, axis) for axis in range(3))
    numbers = g.reshape(g.count_up(g.multiply(images, classes)), [images, classes, 1])
    groups = drop_unless(g, g.elementwise("not_equal", g.unsqueeze(g.count_up(classes), 1), op.background), numbers)
    found = rank(g, ops.Rank(op.candidates, op.threshold), scores, groups, g.multiply(images, classes))
    owners, labels = g.divide(found.groups, classes), g.elementwise("floor_remainder", found.groups, classes)
    numbers = g.add(g.multiply(owners, count), g.elementwise("floor_remainder", found.positions, g.maximum(count, 1)))
    candidates = g.take(as_rows(g, boxes), numbers)
    if _is_ordinary(op.suppress):
        kept = g.take(_survivors(g, op, scores, boxes, found.positions), found.positions)
    else:
        kept = g.apply(op.suppress, candidates, found.offsets)
    best = rank(g, ops.Rank(op.suppress.limit, keeps_order=True), found.scores, drop_unless(g, kept, owners), images)
    rows = detection_rows(g, g.take(labels, best.positions), best.scores, g.take(candidates, best.positions))
    return [rows, g.unsqueeze(g.take(numbers, best.positions), 1), best.offsets]


def _is_ordinary(op: ops.Suppress) -> bool:
    return op.needs_area and not op.inclusive and op.shrink >= 1 and 0 <= op.threshold <= 1


def _survivors(g: Translator, op: ops.Detect, scores: Value, boxes: Value, candidates: Value) -> Value:
    """Which of the flattened scores ONNX's operator keeps, given the positions of those that take part."""
    shape, (near, far) = g.shape(scores), halves(g, g.cast(boxes, FLOAT32))
    total, lowest = g.reduce("prod", shape, 0), g.number(-math.inf, FLOAT32)
    scores = g.where(g.reshape(_marked(g, candidates, total), shape), g.cast(scores, FLOAT32), lowest)
    boxes = g.join(-1, near, g.maximum(near, far))  # It would turn an inverted box over, which has no area here.
    limit = g.size(scores, 2) if op.suppress.limit is None else g.constant(op.suppress.limit, INT64)
    settings = map(g.vector, (limit, g.number(op.suppress.threshold, FLOAT32), lowest))
    kept = g.call("NonMaxSuppression", boxes, scores, *settings, dtype=INT64, shape=(UNKNOWN, 3))
    image, label, number = (g.take(kept, column, 1) for column in range(3))
    group = g.add(g.multiply(image, g.take(shape, 1)), label)
    return _marked(g, g.add(g.multiply(group, g.take(shape, 2)), number), total)
