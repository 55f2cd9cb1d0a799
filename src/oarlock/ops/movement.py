"""Operators that pick, reorder, repeat or join items."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from oarlock.ir import UNKNOWN, Array, Dim, Op, Shape, ShapeError, TensorType, all_known, product
from oarlock.ir.types import MOST_AXES
from oarlock.ops.elementwise import common_dtype
from oarlock.ops.shapes import Expand, Squeeze, known_items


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
        dtype = common_dtype(parts)
        if len(sizes) == 1 and sizes[0] <= MOST_AXES and any(map(known_items, parts)):
            return TensorType.of_integers(tuple(item for part in parts for item in part.integers()), dtype)
        return TensorType(dtype, tuple(sizes))

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)


@dataclass(frozen=True)
class Tile(Op):
    """NumPy's `tile`. An integer vector gives the number of copies along each of the last axes."""

    shape_operands = slice(1, None)

    def infer(self, x: TensorType, times: TensorType) -> TensorType:
        counts = times.integers()
        if any(count < 0 for count in counts):
            raise ShapeError(f"can't make {list(counts)} copies of {x}")
        sizes, counts = (1,) * (len(counts) - x.rank) + x.shape, (1,) * (x.rank - len(counts)) + counts
        return TensorType(x.dtype, tuple(size * count for size, count in zip(sizes, counts, strict=True)))

    def evaluate(self, x: Array, times: Array) -> Array:
        return np.tile(x, times.reshape(-1).tolist())


@dataclass(frozen=True)
class Repeat(Op):
    """NumPy's `repeat`. An integer vector gives the number of copies of each item along `axis`, or one for all."""

    axis: int

    shape_operands = slice(1, None)

    def infer(self, x: TensorType, times: TensorType) -> TensorType:
        sizes, axis, length = list(x.shape), x.axis(self.axis), times.dims(1, "the counts")[0]
        if times.dtype.kind != "i" or (length != 1 and length != sizes[axis]):
            raise ShapeError(f"expected a count for each item along axis {axis} of {x}, but got {times}")
        if times.value is None:
            sizes[axis] = UNKNOWN
        elif (times.value < 0).any():
            raise ShapeError(f"can't make {times.value.min()} copies of an item")
        else:
            sizes[axis] = sum(times.value.tolist()) * (sizes[axis] if length == 1 else 1)
        return TensorType(x.dtype, tuple(sizes))

    def evaluate(self, x: Array, times: Array) -> Array:
        return np.repeat(x, times, self.axis)


@dataclass(frozen=True)
class Slice(Op):
    """Takes a range on each of `axes`. Two integer vectors give the starts and ends, with Python's meaning.

    A third may give the steps, in place of `steps`.
    """

    axes: tuple[int, ...]
    steps: tuple[int, ...] | None = None
    may_be_empty: bool = True
    indexed_axes: tuple[int, ...] = ()
    """Axes on which the bounds are `i` and `i + 1`, so that -1 to 0 means the last item."""
    may_cross: bool = True
    """Whether an end before the start takes nothing, or is an error."""

    shape_operands = slice(1, None)

    def span(self, index: int, size: int, start: int, end: int, step: int) -> range:
        """The positions that are taken on the `index`th of `axes`."""
        if (start, end) == (-1, 0) and self.axes[index] in self.indexed_axes:
            end = size
        taken = range(size)[start:end:step]
        crossed = (taken.stop - taken.start) * step < 0
        if (not taken and not self.may_be_empty) or (crossed and not self.may_cross):
            raise ShapeError(f"{start} to {end} takes nothing from axis {self.axes[index]}, whose size is {size}")
        return taken

    def spans(self, x: TensorType, starts: TensorType, ends: TensorType, *steps: TensorType) -> dict[int, range | None]:
        """The positions that are taken, by axis; None where they aren't known yet."""
        firsts, seconds = starts.integers(len(self.axes)), ends.integers(len(self.axes))
        if not len(firsts) == len(seconds) == len(self.axes):
            raise ShapeError(f"{len(self.axes)} axes need as many bounds, but got {list(firsts)} and {list(seconds)}")
        strides = steps[0].integers(len(self.axes)) if steps else self.steps or (1,) * len(self.axes)
        if len(strides) != len(self.axes) or 0 in strides:
            raise ShapeError(f"{len(self.axes)} axes need as many steps other than 0, but got {list(strides)}")
        spans = {}
        for index, axis in enumerate(map(x.axis, self.axes)):
            bounds = (x.shape[axis], firsts[index], seconds[index], strides[index])
            spans[axis] = self.span(index, *bounds) if all_known(bounds) else None
        if len(spans) < len(self.axes):
            raise ShapeError(f"the axes {list(self.axes)} name one axis twice")
        return spans

    def infer(self, x: TensorType, *bounds: TensorType) -> TensorType:
        sizes, spans = list(x.shape), self.spans(x, *bounds)
        for axis, span in spans.items():
            sizes[axis] = UNKNOWN if span is None else len(span)
        if x.rank == 1 and (items := known_items(x)) is not None and (span := spans.get(0)) is not None:
            return TensorType.of_integers(tuple(items[index] for index in span), x.dtype)
        return TensorType(x.dtype, tuple(sizes))

    def evaluate(self, x: Array, *bounds: Array) -> Array:
        spans = self.spans(TensorType.of(x), *map(TensorType.of, bounds))
        for axis, span in spans.items():
            x = x[(slice(None),) * axis + (_as_slice(span),)]
        return x


def _as_slice(span: range | None) -> slice:
    return slice(span.start, None if span.stop < 0 else span.stop, span.step) if span else slice(0)


@dataclass(frozen=True)
class Crop(Slice):
    """A slice that is given as offsets and sizes, and must lie inside the operand. A size of -1 takes the rest."""

    def span(self, index: int, size: int, start: int, end: int, step: int) -> range:
        stop = size if end == -1 else start + end
        if not 0 <= start <= stop <= size:
            raise ShapeError(f"{end} items from offset {start} don't fit axis {self.axes[index]}, whose size is {size}")
        if end == 0 < size and not self.may_be_empty:
            raise ShapeError(f"a size of 0 takes nothing from axis {self.axes[index]}")
        return range(start, stop)

    def infer(self, x: TensorType, *bounds: TensorType) -> TensorType:
        sizes = list(super().infer(x, *bounds).shape)
        for axis, size in zip(self.axes, bounds[1].integers(len(self.axes)), strict=True):
            if size >= 0:
                sizes[axis] = size
        return TensorType(x.dtype, tuple(sizes))


@dataclass(frozen=True)
class Section(Slice):
    """One of the parts that fill the one axis of `axes`. The bounds are the sizes of all parts, and this one's number.

    Parts of size -1 share equally what the others leave.
    """

    def spans(self, x: TensorType, starts: TensorType, ends: TensorType, *steps: TensorType) -> dict[int, range | None]:
        axis, (number,) = x.axis(self.axes[0]), ends.integers()
        stated, edges = _division(x.shape[axis], starts)
        if edges is None or not isinstance(number, int):
            return {axis: None}
        if number + 1 >= len(edges):
            wanted = f"{len(stated)} equal parts" if set(stated) == {-1} else f"parts of {list(stated)}"
            raise ShapeError(f"axis {axis} of {x} can't be split into {wanted}")
        return {axis: range(edges[number], edges[number + 1])}

    def infer(self, x: TensorType, *bounds: TensorType) -> TensorType:
        part, (number,) = super().infer(x, *bounds), bounds[1].integers()
        stated, _ = _division(x.shape[self.axes[0]], bounds[0])
        sizes = list(part.shape)
        if sizes[self.axes[0]] is UNKNOWN and isinstance(number, int) and number < len(stated) and stated[number] >= 0:
            sizes[self.axes[0]] = stated[number]
            return TensorType(x.dtype, tuple(sizes))
        return part


@functools.lru_cache(maxsize=8)  # Every part asks, and there may be thousands.
def _division(size: Dim, sizes: TensorType) -> tuple[Sequence[Dim], list[int] | None]:
    """The stated sizes, and the parts' edges if those can be told. Parts that don't fill the axis have none."""
    stated = sizes.integers()
    if not isinstance(size, int) or not all_known(stated):
        return stated, None
    share = (size - sum(part for part in stated if part != -1)) // max(stated.count(-1), 1)
    parts = [share if part == -1 else part for part in stated]
    return stated, [0, *itertools.accumulate(parts)] if min(parts, default=0) >= 0 and sum(parts) == size else []


@dataclass(frozen=True)
class SetSlice(Op):
    """The operand with one region replaced. Operands: the tensor, the region's new items, and its bounds."""

    region: Slice
    dropped_axes: tuple[int, ...] = ()
    new_axes: tuple[int, ...] = ()
    """The new items broadcast against the region without `dropped_axes`, and with a 1 before each of `new_axes`."""

    shape_operands = slice(2, None)

    def _target(self, region: TensorType, rank: int) -> Shape:
        """The shape to broadcast against, with at least `rank` axes."""
        sizes = list(Squeeze(self.dropped_axes).shape(region))
        for axis in sorted(self.new_axes, reverse=True):
            sizes.insert(axis - sum(dropped < axis for dropped in self.dropped_axes), 1)
        return (1,) * (rank - len(sizes)) + tuple(sizes)

    def infer(self, x: TensorType, update: TensorType, *bounds: TensorType) -> TensorType:
        region = self.region.infer(x, *bounds)
        if product(region.shape) != 0:
            Expand(exact=True).infer(update, TensorType.of_integers(self._target(region, update.rank)))
        return TensorType(common_dtype((x, update)), x.shape)

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(operands[0].dtype, operands[0].known_shape),)

    def evaluate(self, x: Array, update: Array, *bounds: Array) -> Array:
        result = x.copy()
        if (region := self.region.evaluate(result, *bounds)).size:
            if update.size != region.size:
                target = cast("tuple[int, ...]", self._target(TensorType.of(region), update.ndim))
                update = np.broadcast_to(update, target)
            region[...] = update.reshape(region.shape)
        return result


def inverse_order(order: Sequence[int]) -> tuple[int, ...]:
    """The order of axes that undoes `order`."""
    return tuple(order.index(axis) for axis in range(len(order)))
