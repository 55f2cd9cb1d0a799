"""Non-maximum suppression. ONNX's own knows only ordinary boxes and a fixed threshold, so the others take a loop."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.frontends.detection import as_rows, detection_rows, drop_unless, halves, rank
from oarlock.ir import FLOAT32, INT64, UNKNOWN, Value
from oarlock.writers.common import InexpressibleError
from oarlock.writers.onnx.composer import Composer
from oarlock.writers.onnx.rules.sequences import lengths_of, owners_and_places
from oarlock.writers.onnx.translator import Translator, translates


def _overlaps(g: Composer, first: Value, second: Value, inclusive: bool, needs_area: bool = False) -> Value:
    """Intersection over union, of boxes that broadcast."""

    def area(spans: Value) -> Value:
        return g.reduce("prod", g.add(spans, 1) if inclusive else spans, -1)

    def is_inverted(spans: Value) -> Value:
        return g.less(g.reduce("min", spans, -1), 0)

    (near, far), (other_near, other_far) = halves(g, first), halves(g, second)
    shared = g.subtract(g.minimum(far, other_far), g.maximum(near, other_near))
    if needs_area:
        apart = g.negate(g.less(-inclusive, g.reduce("min", shared, -1)))
    else:
        apart = is_inverted(g.minimum(g.subtract(far, other_near), g.subtract(other_far, near)))
    own = (g.subtract(far, near), g.subtract(other_far, other_near))
    total = g.add(*(g.where(is_inverted(spans), 0, area(spans)) for spans in own))
    return g.where(apart, 0, g.divide(area(shared), g.subtract(total, area(shared))))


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
        overlaps = _overlaps(g, g.take(boxes, left), g.take(boxes, leaders), op.inclusive, op.needs_area)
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
    numbers = g.add(g.multiply(owners, count), g.elementwise("floor_remainder", found.positions, count))
    candidates = g.take(as_rows(g, boxes), numbers)
    if (
        op.suppress == ops.Suppress(op.suppress.threshold, limit=op.suppress.limit, needs_area=True)
        and 0 <= op.suppress.threshold <= 1
    ):
        kept = g.take(_survivors(g, op, scores, boxes, found.positions), found.positions)
    else:
        kept = g.apply(op.suppress, candidates, found.offsets)
    best = rank(g, ops.Rank(op.suppress.limit, keeps_order=True), found.scores, drop_unless(g, kept, owners), images)
    rows = detection_rows(g, g.take(labels, best.positions), best.scores, g.take(candidates, best.positions))
    return [rows, g.unsqueeze(g.take(numbers, best.positions), 1), best.offsets]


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
    return _marked(
        g, g.add(g.multiply(g.add(g.multiply(image, g.take(shape, 1)), label), g.take(shape, 2)), number), total
    )


@translates(ops.Decay)
def decay(g: Translator, op: ops.Decay, boxes: Value, offsets: Value) -> Value:
    """One group at a time, since each takes a square table."""

    def decay_group(g: Composer, done: Value, group: Value, boxes: Value, offsets: Value) -> list[Value]:
        following = g.add(group, 1)
        own = g.slice(boxes, 0, g.take(offsets, group), g.take(offsets, following))
        places = g.count_up(g.size(own))
        overlaps = _overlaps(g, g.unsqueeze(own, 1), own, op.inclusive)
        overlaps = g.where(g.less(places, g.unsqueeze(places, 1)), overlaps, 0)
        worst = g.reduce("max", g.where(g.less(0, overlaps), overlaps, 0), 1)
        if op.sigma is None:
            decays = g.divide(g.subtract(1, overlaps), g.subtract(1, worst))
        else:
            gaps = g.subtract(g.multiply(worst, worst), g.multiply(overlaps, overlaps))
            decays = g.elementwise("exp", g.multiply(gaps, op.sigma))
        factors = g.reduce("min", g.where(g.less(decays, 1), decays, 1), 1)
        return [g.less(g.add(following, 1), g.size(offsets)), g.join(0, done, factors), following]

    # Empty groups are left out. A spare box makes sure that there is one.
    boxes = g.join(0, boxes, g.constant(np.zeros((1, 4)), boxes.type.dtype))
    lengths = g.join(0, lengths_of(g, offsets), g.integers([1]))
    offsets = g.apply(ops.SequenceOffsets(), g.take(lengths, g.positions_of(g.less(0, lengths))))
    factors, _ = g.loop(decay_group, [g.constant([], boxes.type.dtype), g.constant(0, INT64)], boxes, offsets)
    return g.slice(factors, 0, 0, -1)
