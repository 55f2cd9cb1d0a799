"""Non-maximum suppression: from scored boxes to rows of label, score and box."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.detection import (
    as_rows,
    count_up,
    counts_of,
    decode_boxes,
    detection_rows,
    drop_unless,
    expect,
    rank,
    size,
    take,
)
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.regions import row_images
from oarlock.ir import INT32, Value
from oarlock.ops import Emitter
from oarlock.ops.groups import MarkEmpty, Rank
from oarlock.ops.suppression import Decay, Suppress


def _limit(op: Operator, name: str) -> int | None:
    limit = op.attribute(name, -1)
    return None if limit < 0 else limit


def _suppress(op: Operator, inclusive: bool) -> Suppress:
    # No class can bring more boxes into the result than the whole image may have.
    threshold, shrink = op.attribute("nms_threshold", 0.3), op.attribute("nms_eta", 1.0)
    return Suppress(threshold, inclusive, shrink, _limit(op, "keep_top_k"))


class _Candidates:
    """The boxes that score high enough, ranked within each class of each image.

    Scores are [images, classes, boxes] for boxes that the classes share, or [rows, classes] with a box for each score.
    """

    def __init__(self, g: Emitter, op: Operator) -> None:
        self._g, self._op = g, op
        scores, boxes, counts = op.input("Scores"), op.input("BBoxes"), op.optional("RoisNum")
        known_shape = scores.type.known_shape
        self.shared = not (counts or op.lod("BBoxes")) if known_shape is None else len(known_shape) != 2
        if self.shared:
            scores = expect(g, scores, [-1, -1, -1], "Scores")
            self.images, places = size(g, scores), size(g, scores, 2)
            boxes = expect(g, boxes, [self.images, places, -1], "BBoxes")
            numbers, labels = count_up(g, self.images, [-1, 1, 1]), count_up(g, size(g, scores, 1), [-1, 1])
        else:
            boxes = expect(g, boxes, [g.shape(scores), 4], "BBoxes")
            numbers, self.images = row_images(g, scores, counts, op.lod("BBoxes"))
            numbers, labels = g.reshape(numbers, [-1, 1]), count_up(g, size(g, scores, 1))
        self.classes = size(g, scores, 1)
        wanted = g.elementwise("not_equal", labels, op.attribute("background_label", 0))
        groups = drop_unless(g, wanted, g.add(g.multiply(numbers, self.classes), labels))
        ranker = Rank(_limit(op, "nms_top_k"), op.attribute("score_threshold", 0.0))
        self.ranking = rank(g, ranker, scores, groups, g.multiply(self.images, self.classes))
        self.image_numbers = g.elementwise("floor_divide", self.ranking.groups, self.classes)
        self.box_numbers = self.ranking.positions
        if self.shared:
            place = g.elementwise("floor_remainder", self.ranking.positions, places)
            self.box_numbers = g.add(g.multiply(self.image_numbers, places), place)
        self.boxes = take(g, as_rows(g, boxes), self.box_numbers)

    def output(self, chosen: Value, scores: Value, offsets: Value, count_slot: str) -> None:
        g, op = self._g, self._op
        labels = g.elementwise("floor_remainder", take(g, self.ranking.groups, chosen), self.classes)
        rows = detection_rows(g, labels, scores, take(g, self.boxes, chosen))
        if op.type == "multiclass_nms" and not op.has("Index"):
            rows, offsets = g.apply_all(MarkEmpty(), rows, offsets)
        counted = op.type in ("multiclass_nms3", "matrix_nms") and op.version >= releases.COUNTED_DETECTIONS
        lod = () if counted else (offsets,)
        op.output(rows, lod=lod)
        op.output(g.reshape(g.cast(take(g, self.box_numbers, chosen), INT32), [-1, 1]), "Index", lod)
        op.output(g.cast(counts_of(g, offsets), INT32), count_slot)


@imports("multiclass_nms", "multiclass_nms2", "multiclass_nms3")
def multiclass_nms(g: Emitter, op: Operator) -> None:
    found = _Candidates(g, op)
    kept = g.apply(_suppress(op, not op.attribute("normalized", True)), found.boxes, found.ranking.offsets)
    ranker = Rank(_limit(op, "keep_top_k"), keeps_order=True)
    best = rank(g, ranker, found.ranking.scores, drop_unless(g, kept, found.image_numbers), found.images)
    chosen, scores = best.positions, best.scores
    if not found.shared:  # Then each class lists its boxes in their old order.
        lateness, groups = (take(g, x, chosen) for x in (found.box_numbers, found.ranking.groups))
        order = rank(g, Rank(), g.multiply(lateness, -1), groups, g.multiply(found.images, found.classes)).positions
        chosen, scores = take(g, chosen, order), take(g, scores, order)
    found.output(chosen, scores, best.offsets, "NmsRoisNum")


@imports("matrix_nms")
def matrix_nms(g: Emitter, op: Operator) -> None:
    found, sigma = _Candidates(g, op), op.attribute("gaussian_sigma", 2.0)
    decay = Decay(not op.attribute("normalized", True), sigma if op.attribute("use_gaussian", False) else None)
    scores = g.multiply(found.ranking.scores, g.apply(decay, found.boxes, found.ranking.offsets))
    ranker = Rank(_limit(op, "keep_top_k"), op.attribute("post_threshold", 0.0))
    best = rank(g, ranker, scores, found.image_numbers, found.images)
    found.output(best.positions, best.scores, best.offsets, "RoisNum")


@imports("nms")
def nms(g: Emitter, op: Operator) -> None:
    if not 0 <= (threshold := op.attribute("iou_threshold", 1.0)) <= 1:
        raise ModelError(f"iou_threshold must be from 0 to 1, but is {threshold}")
    boxes = expect(g, op.input("Boxes"), [-1, 4], "Boxes")
    kept = g.apply(Suppress(threshold, needs_area=True), boxes, g.integers([0, size(g, boxes)]))
    groups = drop_unless(g, kept, g.integers([0]))
    op.output(rank(g, Rank(), groups, groups, g.integers([1])).positions, "KeepBoxesIdxs")


@imports("retinanet_detection_output")
def retinanet_detection_output(g: Emitter, op: Operator) -> None:
    tables = [op.some_inputs(slot) for slot in ("Scores", "BBoxes", "Anchors")]
    if len({len(table) for table in tables}) > 1:
        raise ModelError("Scores, BBoxes and Anchors must each have a tensor for every level")
    images, classes = size(g, tables[0][0]), size(g, tables[0][0], 2)
    info = expect(g, op.input("ImInfo"), [-1, 3], "ImInfo")
    levels = []
    for level, (scores, deltas, anchors) in enumerate(zip(*tables, strict=True), 1):
        scores = expect(g, scores, [images, -1, classes], "Scores")
        deltas = expect(g, deltas, [g.sizes(scores, 0, 2), 4], "BBoxes")
        anchors = expect(g, anchors, [size(g, scores, 1), 4], "Anchors")
        threshold = op.attribute("score_threshold", 0.0)
        ranker = Rank(_limit(op, "nms_top_k"), threshold if level < len(tables[0]) else 0.0)
        found = rank(g, ranker, scores, count_up(g, images, [-1, 1, 1]), images)
        rows, labels = (g.elementwise(part, found.positions, classes) for part in ("floor_divide", "floor_remainder"))
        priors = take(g, anchors, g.elementwise("floor_remainder", rows, size(g, anchors)))
        boxes = decode_boxes(g, take(g, as_rows(g, deltas), rows), priors, inclusive=True)
        boxes = g.elementwise("divide", boxes, take(g, g.slice(info, 1, 2, 3), found.groups))
        boxes = g.apply(ops.BoxClip(), boxes, info, found.offsets)
        levels.append((found.scores, g.add(g.multiply(found.groups, classes), labels), boxes))

    scores, groups, boxes = (g.apply(ops.Concat(0), *parts) for parts in zip(*levels, strict=True))
    found = rank(g, Rank(), scores, groups, g.multiply(images, classes))
    boxes = take(g, boxes, found.positions)
    kept = g.apply(_suppress(op, inclusive=True), boxes, found.offsets)
    numbers = drop_unless(g, kept, g.elementwise("floor_divide", found.groups, classes))
    best = rank(g, Rank(_limit(op, "keep_top_k")), found.scores, numbers, images)
    labels = g.add(g.elementwise("floor_remainder", take(g, found.groups, best.positions), classes), 1)
    op.output(detection_rows(g, labels, best.scores, take(g, boxes, best.positions)), lod=(best.offsets,))
