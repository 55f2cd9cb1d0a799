"""The steps that detectors are composed of, whichever framework they come from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from oarlock import ops
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter, Integers, Operand


class Ranking(NamedTuple):
    """The results of `Rank`."""

    positions: Value
    scores: Value
    groups: Value
    offsets: Value


def rank(g: Emitter, ranker: ops.Rank, scores: Value, groups: Value, count: Value) -> Ranking:
    return Ranking(*g.apply_all(ranker, scores, groups, count))


def drop_unless(g: Emitter, kept: Value, groups: Value) -> Value:
    """Groups for `Rank` that leave out the items which aren't `kept`."""
    return g.elementwise("where", kept, groups, g.constant(-1, INT64))


def expect(g: Emitter, x: Value, shape: Integers, role: str) -> Value:
    return g.apply(ops.Expect(role), x, g.integers(shape))


def size(g: Emitter, x: Value, axis: int = 0) -> Value:
    return g.sizes(x, axis, axis + 1)


def count_up(g: Emitter, count: Value, shape: Integers = (-1,)) -> Value:
    """The numbers from 0 to below `count`."""
    return g.reshape(g.apply(ops.Range(), g.constant(0, INT64), count, g.constant(1, INT64)), shape)


def take(g: Emitter, x: Value, positions: Value | Sequence[int], axis: int = 0) -> Value:
    return g.apply(ops.Gather(axis), x, positions if isinstance(positions, Value) else g.integers(positions))


def as_rows(g: Emitter, x: Value) -> Value:
    """Merges all axes but the last."""
    return g.apply(ops.Flatten(0, -2), x)


def counts_of(g: Emitter, offsets: Value) -> Value:
    return g.elementwise("subtract", g.slice(offsets, 0, 1, size(g, offsets)), g.slice(offsets, 0, 0, -1))


def halves(g: Emitter, boxes: Value) -> tuple[Value, Value]:
    """The first two and the last two of four columns."""
    return g.slice(boxes, -1, 0, 2), g.slice(boxes, -1, 2, 4)


def extents(g: Emitter, boxes: Value, inclusive: bool) -> Value:
    """Widths and heights. The far corner of an `inclusive` box is a pixel of it."""
    near, far = halves(g, boxes)
    spans = g.elementwise("subtract", far, near)
    return g.add(spans, 1) if inclusive else spans


def centres_and_extents(g: Emitter, boxes: Value, inclusive: bool) -> tuple[Value, Value]:
    sizes = extents(g, boxes, inclusive)
    return g.add(halves(g, boxes)[0], g.multiply(sizes, 0.5)), sizes


def corners(g: Emitter, centres: Value, sizes: Value, inclusive: bool = False) -> Value:
    reach = g.multiply(sizes, 0.5)
    near, far = g.elementwise("subtract", centres, reach), g.add(centres, reach)
    return g.apply(ops.Concat(-1), near, g.add(far, -1) if inclusive else far)


def decode_boxes(
    g: Emitter, deltas: Value, priors: Value, inclusive: bool, most_growth: Operand | None = None
) -> Value:
    """Moves each prior by its first two deltas times its size, and scales it by the exponentials of the others."""
    centres, sizes = centres_and_extents(g, priors, inclusive)
    shifts, growth = halves(g, deltas)
    if most_growth is not None:
        growth = g.elementwise("minimum", growth, most_growth)
    moved = g.add(g.multiply(shifts, sizes), centres)
    return corners(g, moved, g.multiply(g.elementwise("exp", growth), sizes), inclusive)


def detection_rows(g: Emitter, labels: Value, scores: Value, boxes: Value) -> Value:
    """Rows of label, score and box."""
    columns = (g.reshape(g.cast(column, boxes.type.dtype), [-1, 1]) for column in (labels, scores))
    return g.apply(ops.Concat(1), *columns, boxes)
