"""Operators that pick, reorder or join items."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oarlock.ir import UNKNOWN, Array, Dim, Op, ShapeError, TensorType, all_known
from oarlock.ops.elementwise import common_dtype


@dataclass(frozen=True)
class Transpose(Op):
    order: tuple[int, ...]

    def infer(self, x: TensorType) -> TensorType:
        if sorted(self.order) != list(range(len(self.order))):
            raise ShapeError(f"{list(self.order)} is not an order of axes")
        sizes = x.dims(len(self.order))
        return TensorType(x.dtype, tuple(sizes[axis] for axis in self.order))

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.order)


@dataclass(frozen=True)
class Concat(Op):
    axis: int

    def infer(self, *parts: TensorType) -> TensorType:
        axis = parts[0].axis(self.axis)
        sizes: list[Dim] = [UNKNOWN] * parts[0].rank
        sizes[axis] = 0
        for part in parts:
            for index, size in enumerate(part.dims(len(sizes), "each part")):
                if index == axis:
                    sizes[index] += size
                elif sizes[index] != size:
                    raise ShapeError(f"{' and '.join(map(str, parts))} may differ only on axis {axis}")
                elif size is not UNKNOWN:
                    sizes[index] = size
        return TensorType(common_dtype(parts), tuple(sizes))

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)


@dataclass(frozen=True)
class Slice(Op):
    """Takes a range on each of `axes`. Two integer vectors give the starts and ends, with Python's meaning."""

    axes: tuple[int, ...]
    steps: tuple[int, ...] | None = None
    may_be_empty: bool = True
    indexed_axes: tuple[int, ...] = ()
    """Axes on which the bounds are `i` and `i + 1`, so that -1 to 0 means the last item."""

    shape_operands = slice(1, None)

    def span(self, index: int, size: int, start: int, end: int) -> range:
        """The positions that are taken on the `index`th of `axes`."""
        if (start, end) == (-1, 0) and self.axes[index] in self.indexed_axes:
            end = size
        taken = range(size)[start : end : self.steps[index] if self.steps else 1]
        if not taken and not self.may_be_empty:
            raise ShapeError(f"{start} to {end} takes nothing from axis {self.axes[index]}, whose size is {size}")
        return taken

    def spans(self, x: TensorType, starts: TensorType, ends: TensorType) -> dict[int, range | None]:
        """The positions that are taken, by axis; None where they aren't known yet."""
        firsts, seconds = starts.integers(), ends.integers()
        if not len(firsts) == len(seconds) == len(self.axes):
            raise ShapeError(f"{len(self.axes)} axes need as many bounds, but got {list(firsts)} and {list(seconds)}")
        spans = {}
        for index, axis in enumerate(map(x.axis, self.axes)):
            bounds = (x.shape[axis], firsts[index], seconds[index])
            spans[axis] = self.span(index, *bounds) if all_known(bounds) else None
        if len(spans) < len(self.axes):
            raise ShapeError(f"the axes {list(self.axes)} name one axis twice")
        return spans

    def infer(self, x: TensorType, starts: TensorType, ends: TensorType) -> TensorType:
        sizes, spans = list(x.shape), self.spans(x, starts, ends)
        for axis, span in spans.items():
            sizes[axis] = UNKNOWN if span is None else len(span)
        if x.items is not None and x.rank == 1 and (span := spans.get(0)) is not None:
            return TensorType.of_integers(tuple(x.items[index] for index in span), x.dtype)
        return TensorType(x.dtype, tuple(sizes))

    def evaluate(self, x: Array, starts: Array, ends: Array) -> Array:
        for axis, span in self.spans(TensorType.of(x), TensorType.of(starts), TensorType.of(ends)).items():
            assert span is not None
            x = x[(slice(None),) * axis + (_as_slice(span),)]
        return x


def _as_slice(span: range) -> slice:
    return slice(span.start, None if span.stop < 0 else span.stop, span.step) if span else slice(0)


@dataclass(frozen=True)
class Crop(Slice):
    """A slice that is given as offsets and sizes, and must lie inside the operand. A size of -1 takes the rest."""

    def span(self, index: int, size: int, start: int, end: int) -> range:
        stop = size if end == -1 else start + end
        if not 0 <= start <= stop <= size:
            raise ShapeError(f"{end} items from offset {start} don't fit axis {self.axes[index]}, whose size is {size}")
        return range(start, stop)

    def infer(self, x: TensorType, starts: TensorType, ends: TensorType) -> TensorType:
        sizes = list(super().infer(x, starts, ends).shape)
        for axis, size in zip(self.axes, ends.integers(), strict=True):
            if size >= 0:
                sizes[axis] = size
        return TensorType(x.dtype, tuple(sizes))


def inverse_order(order: Sequence[int]) -> tuple[int, ...]:
    """The order of axes that undoes `order`."""
    return tuple(order.index(axis) for axis in range(len(order)))
