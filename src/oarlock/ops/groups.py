"""Operators on items that belong to numbered groups, such as the candidates of each class in each image."""

from __future__ import annotations

import numpy as np

from oarlock.ir import (
    FLOAT32,
    INT64,
    UNKNOWN,
    Array,
    Op,
    ShapeError,
    TensorType,
    ensure,
    ensure_equal,
)
from oarlock.ops.elementwise import broadcast
from oarlock.ops.sequences import sequence_spans


class RowImages(Op):
    """The number of the image that each row belongs to. Operands: each image's count of rows, and the total."""

    from_offsets: bool = False
    """The first operand holds offsets instead."""

    shape_operands = slice(1, None)

    def infer(self, table: TensorType, rows: TensorType) -> TensorType:
        if table.dtype.kind not in "iu":
            raise ShapeError(f"the counts of boxes must be integers, but are {table}")
        if not ensure(table.dims(1, "the counts of boxes")[0] >= self.from_offsets):
            raise ShapeError("the input has no LoD")
        return TensorType(INT64, rows.integers())

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(INT64, (UNKNOWN,)),)

    def evaluate(self, table: Array, rows: Array) -> Array:
        counts = table.tolist()
        if self.from_offsets:
            counts = [span.stop - span.start for span in sequence_spans(table, rows.item())]
        if min(counts, default=0) < 0 or sum(counts) != rows.item():
            raise ShapeError(f"the counts of boxes {counts} must add up to {rows.item()}, and none be negative")
        return np.repeat(np.arange(len(counts), dtype=INT64), counts)


class Rank(Op):
    """Picks the best items of each group, and lists them by group and then by falling score.

    Operands: the scores, the items' groups (which broadcast against them; a negative one drops its item), and the count
    of groups. Results: the picked items' flat positions, scores and groups, and the offsets of each group's.
    """

    limit: int | None = None
    """How many items a group may keep."""
    threshold: float | None = None
    """What a score must be above."""
    last_first: bool = False
    """Of equal scores, the last wins, and not the first."""
    keeps_order: bool = False
    """Lists each group's items by position instead."""

    shape_operands = slice(2, None)
    sized_by_data = True

    def infer(self, scores: TensorType, groups: TensorType, count: TensorType) -> tuple[TensorType, ...]:
        if scores.dtype.kind not in "fi" or groups.dtype != INT64 or groups.rank > scores.rank:
            raise ShapeError(f"can't rank {scores} in the groups {groups}")
        if not ensure_equal(broadcast([scores.shape, groups.shape]), scores.shape):
            raise ShapeError(f"can't rank {scores} in the groups {groups}")
        return *self.unranked(scores)[:3], TensorType(INT64, (count.integers()[0] + 1,))

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return tuple(TensorType(dtype, (UNKNOWN,)) for dtype in (INT64, operands[0].dtype, INT64, INT64))

    def evaluate(self, scores: Array, groups: Array, count: Array) -> tuple[Array, ...]:
        groups, flat = np.broadcast_to(groups, scores.shape), scores.reshape(-1)
        positions = np.flatnonzero(groups >= 0 if self.threshold is None else flat > self.threshold)
        owners = groups.flat[positions]
        if owners.max(initial=-1) >= count.item():
            raise ShapeError(f"there are {count.item()} groups, but an item belongs to number {owners.max()}")
        if self.last_first:
            positions, owners = positions[::-1], owners[::-1]
        order = _falling_order(flat[positions], owners)
        # The dropped items come first, so they lie before the first group's start.
        starts = np.searchsorted(owners[order], np.arange(count.item() + 1))
        counts = np.diff(starts) if self.limit is None else np.minimum(np.diff(starts), self.limit)
        offsets = np.concatenate([[0], np.cumsum(counts)], dtype=INT64)
        order = order[np.arange(offsets[-1]) + np.repeat(starts[:-1] - offsets[:-1], counts)]
        if self.keeps_order:
            order = order[np.lexsort((positions[order], owners[order]))]
        positions = positions[order].astype(INT64, copy=False)
        return positions, flat[positions], owners[order], offsets


def _falling_order(scores: Array, groups: Array) -> Array:
    """A stable order by rising group and then falling score."""
    index_bits = len(scores).bit_length()
    if scores.dtype != FLOAT32 or int(np.abs(groups).max(initial=0)).bit_length() + index_bits > 31:
        return np.lexsort((-scores, groups))
    # One plain sort of packed keys is many times faster. Adding zero turns -0 into 0.
    bits = (scores + 0).view(np.int32)
    falling = (bits ^ (~(bits >> 31) & 0x7FFFFFFF)).view(np.uint32)
    keys = (groups << 32 | falling) << index_bits | np.arange(len(scores))
    return np.asarray(np.sort(keys) & (1 << index_bits) - 1)


class TrimRows(Op):
    """The rows that the offsets cover, and the offsets."""

    marks_empty: bool = False
    """If there are none, gives a single [[-1]] as one sequence instead."""

    sized_by_data = True

    def infer(self, rows: TensorType, offsets: TensorType) -> tuple[TensorType, TensorType]:
        if self.marks_empty:
            return TensorType(rows.dtype, (UNKNOWN, UNKNOWN)), TensorType(INT64, (UNKNOWN,))
        return TensorType(rows.dtype, (UNKNOWN, rows.dims(2)[1])), TensorType(INT64, offsets.dims(1))

    def evaluate(self, rows: Array, offsets: Array) -> tuple[Array, Array]:
        if self.marks_empty and offsets[-1] == 0:
            return np.full((1, 1), -1, rows.dtype), np.arange(2, dtype=INT64)
        return rows[: offsets[-1]], offsets


class ListDetections(Op):
    """The rows that the offsets cover, each after its image's number. If there are none, a row of -1 for each image."""

    COLUMNS = 6
    """Of the rows: label, score and corners."""

    sized_by_data = True

    def infer(self, rows: TensorType, offsets: TensorType) -> TensorType:
        return TensorType(rows.dtype, (UNKNOWN, 1 + self.COLUMNS))

    def evaluate(self, rows: Array, offsets: Array) -> Array:
        images = np.arange(len(offsets) - 1, dtype=rows.dtype)
        if offsets[-1] == 0:
            return np.column_stack([images, np.full((len(images), self.COLUMNS), -1, rows.dtype)])
        return np.column_stack([images.repeat(np.diff(offsets)), rows[: offsets[-1]]])
