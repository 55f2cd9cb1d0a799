"""Operators that rank items. ONNX's, too, put the first of equal items first."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.ir import INT64, Value
from oarlock.writers.onnx.composer import Composer
from oarlock.writers.onnx.rules.sequences import count_below, lengths_of, stable_order
from oarlock.writers.onnx.translator import Translator, translates


@translates(ops.TopK)
def top_k(g: Translator, op: ops.TopK, x: Value, k: Value) -> list[Value]:
    count = g.cast(g.vector(k), INT64)
    return g.call_all("TopK", op.unranked(x.type), x, count, axis=op.axis, largest=int(op.largest))


@translates(ops.ArgBest)
def arg_best(g: Translator, op: ops.ArgBest, x: Value) -> Value:
    return g.call("ArgMax" if op.largest else "ArgMin", x, dtype=INT64, axis=op.axis, keepdims=int(op.keep_dims))


@translates(ops.Rank)
def rank(g: Translator, op: ops.Rank, scores: Value, groups: Value, count: Value) -> list[Value]:
    scores, groups = g.vector(scores), g.vector(g.expand(groups, g.shape(scores)))
    takes_part = g.less(-1, groups)
    if op.threshold is not None:
        takes_part = g.both(takes_part, g.less(op.threshold, scores))
    positions = g.positions_of(takes_part)

    def sort(positions: Value, keys: Value | None, largest: bool = False) -> Value:
        return g.take(positions, stable_order(g, g.take(keys, positions) if keys else positions, largest))

    positions = sort(sort(sort(positions, None, largest=True) if op.last_first else positions, scores, True), groups)
    owners = g.take(groups, positions)
    offsets = count_below(g, owners, g.count_up(g.add(count, 1)))
    if op.limit is not None:
        places = g.subtract(g.count_up(g.size(positions)), g.take(offsets, owners))
        positions = g.take(positions, g.positions_of(g.less(places, op.limit)))
        offsets = g.apply(ops.SequenceOffsets(), g.minimum(lengths_of(g, offsets), op.limit))
    if op.keeps_order:
        positions = sort(sort(positions, None), groups)
    return [positions, g.take(scores, positions), g.take(groups, positions), offsets]


@translates(ops.TrimRows)
def trim_rows(g: Translator, op: ops.TrimRows, rows: Value, offsets: Value) -> Sequence[Value]:
    count = g.take(offsets, -1)
    trimmed = g.slice(rows, 0, 0, count)
    if not op.marks_empty:
        return trimmed, offsets

    def mark(g: Composer, rows: Value, offsets: Value) -> list[Value]:
        return [g.constant([[-1]], rows.type.dtype), g.integers([0, 1])]

    return g.branch(g.equal(count, 0), mark, lambda g, *found: found, trimmed, offsets)
