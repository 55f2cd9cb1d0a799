"""Operators that take or replace a range of items on some axes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from oarlock.ir import (
    UNKNOWN,
    Array,
    Dim,
    Op,
    Shape,
    ShapeError,
    TensorType,
    all_known,
    ensure,
    every,
    maximum,
    minimum,
    product,
    select,
    surely,
)
from oarlock.ops.elementwise import common_dtype
from oarlock.ops.shapes import Squeeze, known_items, moved_items


class Span(NamedTuple):
    """The positions that are taken on one axis."""

    start: Dim
    length: Dim
    step: Dim = 1

    @property
    def positions(self) -> range | None:
        """None unless they are known."""
        if not all_known(fields := tuple(self)):
            return None
        start, length, step = fields
        return range(start, start + length * step, step)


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

    def span(self, index: int, size: Dim, start: Dim, end: Dim, step: Dim) -> Span:
        """On the `index`th of `axes`."""
        if self.axes[index] in self.indexed_axes:
            end = select((start == -1) & (end == 0), size, end)
        lowest = select(step < 0, -1, 0)
        first, stop = (minimum(maximum(at + select(at < 0, size, 0), lowest), size + lowest) for at in (start, end))
        distance = select(step < 0, first - stop, stop - first)
        length = maximum((distance - 1) // select(step < 0, -step, step) + 1, 0)
        if not ensure(self.may_be_empty or length > 0, self.may_cross or distance >= 0):
            raise ShapeError(f"{start} to {end} takes nothing from axis {self.axes[index]}, whose size is {size}")
        return Span(first, length, step)

    def spans(self, x: TensorType, starts: TensorType, ends: TensorType, *steps: TensorType) -> dict[int, Span]:
        """By axis."""
        firsts, seconds = starts.integers(len(self.axes)), ends.integers(len(self.axes))
        if not len(firsts) == len(seconds) == len(self.axes):
            raise ShapeError(f"{len(self.axes)} axes need as many bounds, but got {list(firsts)} and {list(seconds)}")
        strides = steps[0].integers(len(self.axes)) if steps else self.steps or (1,) * len(self.axes)
        if len(strides) != len(self.axes) or not ensure(*(stride != 0 for stride in strides)):
            raise ShapeError(f"{len(self.axes)} axes need as many steps other than 0, but got {list(strides)}")
        spans = {}
        for index, axis in enumerate(map(x.axis, self.axes)):
            bounds = x.shape[axis], firsts[index], seconds[index], strides[index]
            is_open = any(bound is UNKNOWN for bound in bounds)
            spans[axis] = Span(UNKNOWN, UNKNOWN) if is_open else self.span(index, *bounds)
        if len(spans) < len(self.axes):
            raise ShapeError(f"the axes {list(self.axes)} name one axis twice")
        return spans

    def positions(self, vector: TensorType, *bounds: TensorType) -> range | None:
        """Those that are taken of a vector, if they are known."""
        span = self.spans(vector, *bounds).get(0)
        return span.positions if span else None

    def infer(self, x: TensorType, *bounds: TensorType) -> TensorType:
        sizes, spans = list(x.shape), self.spans(x, *bounds)
        for axis, span in spans.items():
            sizes[axis] = span.length
        if (
            x.rank == 1
            and (items := known_items(x)) is not None
            and spans
            and (taken := spans[0].positions) is not None
        ):
            return TensorType.of_integers(tuple(items[index] for index in taken), x.dtype)
        if x.items and all(span.positions is not None for span in spans.values()):
            return moved_items(x, lambda places: _taken(places, spans)) or TensorType(x.dtype, tuple(sizes))
        return TensorType(x.dtype, tuple(sizes))

    def evaluate(self, x: Array, *bounds: Array) -> Array:
        return _taken(x, self.spans(TensorType.of(x), *map(TensorType.of, bounds)))


def _taken(x: Array, spans: dict[int, Span]) -> Array:
    for axis, span in spans.items():
        x = x[(slice(None),) * axis + (_as_slice(span.positions),)]
    return x


def _as_slice(taken: range | None) -> slice:
    return slice(taken.start, None if taken.stop < 0 else taken.stop, taken.step) if taken else slice(0)


class Crop(Slice):
    """A slice that is given as offsets and sizes, and must lie inside the operand. A size of -1 takes the rest."""

    def span(self, index: int, size: Dim, start: Dim, end: Dim, step: Dim) -> Span:
        length = select(end == -1, size - start, end)
        if not ensure(start >= 0, length >= 0, start + length <= size):
            raise ShapeError(f"{end} items from offset {start} don't fit axis {self.axes[index]}, whose size is {size}")
        if not ensure(self.may_be_empty or (end != 0) | (size == 0)):
            raise ShapeError(f"a size of 0 takes nothing from axis {self.axes[index]}")
        return Span(start, length)

    def infer(self, x: TensorType, *bounds: TensorType) -> TensorType:
        sizes = list(super().infer(x, *bounds).shape)
        for axis, size in zip(self.axes, bounds[1].integers(len(self.axes)), strict=True):
            if surely(size >= 0):
                sizes[axis] = size
        return TensorType(x.dtype, tuple(sizes))


class Section(Slice):
    """One of the parts that fill the one axis of `axes`. The bounds are the sizes of all parts, and this one's number.

    Parts of size -1 share equally what the others leave.
    """

    def spans(self, x: TensorType, starts: TensorType, ends: TensorType, *steps: TensorType) -> dict[int, Span]:
        axis, (number,) = x.axis(self.axes[0]), ends.integers()
        stated, fixed, shared, are_valid = _parts(starts)
        if x.shape[axis] is UNKNOWN or fixed[-1] is UNKNOWN or not isinstance(number, int):
            return {axis: Span(UNKNOWN, UNKNOWN)}
        share = (x.shape[axis] - fixed[-1]) // maximum(shared[-1], 1)
        if number >= len(stated) or not ensure(are_valid, share >= 0, fixed[-1] + shared[-1] * share == x.shape[axis]):
            wanted = f"{len(stated)} equal parts" if set(stated) == {-1} else f"parts of {list(stated)}"
            raise ShapeError(f"axis {axis} of {x} can't be split into {wanted}")
        return {axis: Span(fixed[number] + shared[number] * share, select(stated[number] == -1, share, stated[number]))}

    def infer(self, x: TensorType, *bounds: TensorType) -> TensorType:
        part, (number,) = super().infer(x, *bounds), bounds[1].integers()
        stated, sizes = _parts(bounds[0]).stated, list(part.shape)
        if sizes[self.axes[0]] is UNKNOWN and isinstance(number, int) and number < len(stated) and stated[number] >= 0:
            sizes[self.axes[0]] = stated[number]
            return TensorType(x.dtype, tuple(sizes))
        return part


class _Parts(NamedTuple):
    stated: Shape
    fixed: Shape
    """Before each part and after the last, the total of the sizes that are stated."""
    shared: Shape
    """Likewise, the number of parts that take a share."""
    are_valid: Dim


def _parts(sizes: TensorType) -> _Parts:
    # Every part asks, and there may be thousands. What a tape has recorded can't be kept.
    return _count_parts(sizes) if sizes.value is None else _constant_parts(sizes)


def _count_parts(sizes: TensorType) -> _Parts:
    stated = sizes.integers()
    fixed = 0, *itertools.accumulate(maximum(size, 0) for size in stated)
    shared = 0, *itertools.accumulate(size == -1 for size in stated)
    return _Parts(stated, fixed, shared, every(size >= -1 for size in stated))


_constant_parts = functools.lru_cache(maxsize=8)(_count_parts)


class SetSlice(Op):
    """The operand with one region replaced. Operands: the tensor, the region's new items, and its bounds."""

    region: Slice
    dropped_axes: tuple[int, ...] = ()
    new_axes: tuple[int, ...] = ()
    """The new items broadcast against the region without `dropped_axes`, and with a 1 before each of `new_axes`."""

    shape_operands = slice(2, None)

    def arranged(self, for_region: Sequence[Dim], filler: int, rank: int) -> Shape:
        """From an item for each of the region's axes, one for each axis to broadcast against, of at least `rank`."""
        dropped = {axis % len(for_region) for axis in self.dropped_axes if for_region}
        items = [item for axis, item in enumerate(for_region) if axis not in dropped]
        for axis in sorted(self.new_axes, reverse=True):
            items.insert(axis - sum(dropped < axis for dropped in self.dropped_axes), filler)
        return (filler,) * (rank - len(items)) + tuple(items)

    def infer(self, x: TensorType, update: TensorType, *bounds: TensorType) -> TensorType:
        region = self.region.infer(x, *bounds)
        if not surely(is_empty := product(region.shape) == 0) and is_empty is not UNKNOWN:
            Squeeze(self.dropped_axes).shape(TensorType(x.dtype, tuple(select(is_empty, 1, n) for n in region.shape)))
            target = self.arranged(region.shape, 1, update.rank)
            given = (1,) * (len(target) - update.rank) + update.shape
            if not ensure(*(is_empty | (old == 1) | (old == new) for old, new in zip(given, target, strict=True))):
                raise ShapeError(f"{update} can't be expanded to {list(target)}")
        return TensorType(common_dtype((x, update)), x.shape)

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(operands[0].dtype, operands[0].known_shape),)

    def evaluate(self, x: Array, update: Array, *bounds: Array) -> Array:
        result = x.copy()
        if (region := self.region.evaluate(result, *bounds)).size:
            if update.size != region.size:
                target = cast("tuple[int, ...]", self.arranged(region.shape, 1, update.ndim))
                update = np.broadcast_to(update, target)
            region[...] = update.reshape(region.shape)
        return result
