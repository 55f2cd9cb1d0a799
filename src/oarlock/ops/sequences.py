"""Operators on sequences of different lengths, stored as rows and a vector of offsets."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oarlock.ir import INT64, UNKNOWN, Array, Op, ShapeError, TensorType


def sequence_spans(offsets: Array, rows: int) -> list[slice]:
    """The rows of each sequence."""
    bounds = offsets.tolist()
    if not bounds:
        raise ShapeError("the input has no LoD")
    if bounds[0] != 0 or bounds[-1] != rows or bounds != sorted(bounds):
        raise ShapeError(f"the LoD offsets {bounds} must rise from 0 to {rows}")
    return list(itertools.starmap(slice, itertools.pairwise(bounds)))


@dataclass(frozen=True)
class KeepOffsets(Op):
    """The offsets if two shapes have as many rows, and otherwise an empty vector, which stands for no LoD."""

    shape_operands = slice(1, None)

    def infer(self, offsets: TensorType, before: TensorType, after: TensorType) -> TensorType:
        if before.value is None or after.value is None:
            return TensorType(INT64, (UNKNOWN,))
        return TensorType(INT64, offsets.shape if before.integers()[:1] == after.integers()[:1] else (0,))

    def evaluate(self, offsets: Array, before: Array, after: Array) -> Array:
        return offsets if np.array_equal(before[:1], after[:1]) else offsets[:0]


@dataclass(frozen=True)
class JoinOffsets(Op):
    """The offsets of several batches of sequences, laid end to end. If one has no LoD, the result has none."""

    def infer(self, *batches: TensorType) -> TensorType:
        lengths = [offsets.shape[0] for offsets in batches]
        return TensorType(INT64, (0 if 0 in lengths else sum(lengths) - len(lengths) + 1,))

    def evaluate(self, *batches: Array) -> Array:
        if not all(map(len, batches)):
            return np.empty(0, INT64)
        return np.cumsum(np.concatenate([[0], *map(np.diff, batches)]), dtype=INT64)


SEQUENCE_POOLS: dict[str, Callable[[Array], Array]] = {
    "first": lambda rows: rows[0],
    "last": lambda rows: rows[-1],
    "max": lambda rows: rows.max(0),
    "min": lambda rows: rows.min(0),
    "sum": lambda rows: rows.sum(0),
    "average": lambda rows: rows.mean(0),
    "sqrt": lambda rows: rows.sum(0) / np.sqrt(len(rows)),
}


@dataclass(frozen=True)
class SequencePool(Op):
    """One row for each sequence, by one of `SEQUENCE_POOLS`."""

    kind: str
    empty_value: float = 0.0

    def infer(self, x: TensorType, offsets: TensorType) -> TensorType:
        x.axis(0)
        if offsets.shape[0] == 0:
            raise ShapeError("the input has no LoD")
        return TensorType(x.dtype, (offsets.shape[0] - 1, *x.shape[1:]))

    def evaluate(self, x: Array, offsets: Array) -> Array:
        y = np.full((len(offsets) - 1, *x.shape[1:]), self.empty_value, x.dtype)
        for index, span in enumerate(sequence_spans(offsets, len(x))):
            if span.stop > span.start:
                y[index] = SEQUENCE_POOLS[self.kind](x[span])
        return y


@dataclass(frozen=True)
class CtcAlign(Op):
    """Drops blanks and repeats from sequences of labels. Gives the labels, or one -1 if none is left, and offsets."""

    blank: int
    merge_repeats: bool

    sized_by_data = True

    def infer(self, labels: TensorType, offsets: TensorType) -> tuple[TensorType, TensorType]:
        if labels.dims(2, "the labels")[1] != 1:
            raise ShapeError(f"the labels must have one column, but are {labels}")
        return TensorType(labels.dtype, (UNKNOWN, 1)), TensorType(INT64, offsets.shape)

    def evaluate(self, labels: Array, offsets: Array) -> tuple[Array, Array]:
        kept = labels[:, 0] != self.blank
        for span in sequence_spans(offsets, len(labels)):
            if self.merge_repeats:
                kept[span][1:] &= np.diff(labels[span, 0]) != 0
        kept_before = np.cumsum([0, *kept], dtype=INT64)
        return labels[kept] if kept.any() else np.full((1, 1), -1, labels.dtype), kept_before[offsets]
