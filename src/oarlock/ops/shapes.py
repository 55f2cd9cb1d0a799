"""Operators that read a tensor's shape, or give its items another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from oarlock.ir import (
    INT64,
    UNKNOWN,
    Array,
    Dim,
    Op,
    Shape,
    ShapeError,
    TensorType,
    UnknownRankError,
    all_known,
    ensure,
    product,
    select,
    surely,
)
from oarlock.ir.types import MOST_AXES
from oarlock.ops.elementwise import broadcast


def known_items(x: TensorType) -> Shape | None:
    """What is known of the contents of a short integer tensor, which may go on to be a shape."""
    if x.value is not None and x.dtype.kind == "i" and x.value.size <= MOST_AXES:
        return tuple(x.value.reshape(-1).tolist())
    return x.items


def moved_items(x: TensorType, move: Callable[[Array], Array]) -> TensorType | None:
    """The type of a partly known table after a move. Exporters rearrange the widths of padding in one."""
    if x.items is None or not all_known(shape := x.shape):
        return None
    places = move(np.arange(len(x.items)).reshape(shape))
    return TensorType.of_integers(tuple(x.items[place] for place in places.flat), x.dtype, places.shape)


class ShapeOf(Op):
    """The one operator that needs no more of its operand than the shape."""

    def infer(self, x: TensorType) -> TensorType:
        return TensorType.of_integers(x.shape)

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(INT64, (UNKNOWN,)),)

    def evaluate(self, x: Array) -> Array:
        return np.array(x.shape, INT64)


class IntegerList(Op):
    """Joins integer scalars and vectors into one vector, and keeps what is known of each item."""

    def infer(self, *pieces: TensorType) -> TensorType:
        return TensorType.of_integers(tuple(item for piece in pieces for item in piece.integers()))

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(INT64, (UNKNOWN,)),)

    def evaluate(self, *pieces: Array) -> Array:
        return np.concatenate([piece.reshape(-1) for piece in pieces], dtype=INT64)


class View(Op):
    """The first operand's items, in the same order, under another shape. Native code moves nothing for a view."""

    shape_operands = slice(1, None)

    def shape(self, *operands: Any, **kwargs: Any) -> Shape:
        raise NotImplementedError

    def infer(self, x: TensorType, *others: TensorType) -> TensorType:
        shape, items = self.shape(x, *others), known_items(x)
        return TensorType(x.dtype, shape) if items is None else TensorType.of_integers(items, x.dtype, shape)

    def evaluate(self, *operands: Array) -> Array:
        return operands[0].reshape(cast("tuple[int, ...]", self.shape(*map(TensorType.of, operands))))


class Reshape(View):
    """One size may be -1, for what the others leave."""

    zero_copies: bool = True
    """Whether a size of 0 stands for the operand's size on that axis."""
    zero_may_be_zero: bool = False
    """Whether it means just 0 after all, where only that fits an empty operand."""

    def shape(self, x: TensorType, target: TensorType) -> Shape:
        wanted = target.integers()
        if not ensure(*(size >= -1 for size in wanted), sum(_is(size, -1) for size in wanted) <= 1):
            raise ShapeError(f"the shape {list(wanted)} may hold one -1, and no other negative size")
        old = (UNKNOWN,) * MOST_AXES if x.known_shape is None else x.shape
        sizes = _reshaped(old, wanted, self.zero_copies)
        if (
            self.zero_may_be_zero
            and (is_plain := (product(sizes) != product(old)) & (product(old) == 0)) is not UNKNOWN
        ):
            plain = _reshaped(old, wanted, zero_copies=False)
            sizes = tuple(select(is_plain, *pair) for pair in zip(plain, sizes, strict=True))
        if not ensure(product(sizes) == product(old)):
            raise ShapeError(f"{x} can't take the shape {list(wanted)}")
        return sizes


def _reshaped(old: Shape, wanted: Shape, zero_copies: bool) -> Shape:
    copies = [zero_copies and axis < len(old) and _is(size, 0) for axis, size in enumerate(wanted)]
    # Copied axes cancel out, so that an unknown or empty batch doesn't hide the size.
    left = product(select(axis < len(copies) and copies[axis], 1, size) for axis, size in enumerate(old))
    taken = product(select(copy | _is(size, -1), 1, size) for copy, size in zip(copies, wanted, strict=True))
    rest = 0 if surely(taken == 0) else left // taken
    sizes = (select(_is(size, -1), rest, size) for size in wanted)
    return tuple(
        select(copy, old[axis], size) if axis < len(old) else size
        for axis, (copy, size) in enumerate(zip(copies, sizes, strict=True))
    )


def _is(size: Dim, marker: int) -> Dim:
    """What is unknown is taken to be a plain size. The result then has an unknown size there in any case."""
    return size is not UNKNOWN and not surely(size >= marker + 1) and size == marker


class Flatten(View):
    """Merges the axes from `first` to `last`."""

    first: int
    last: int = -1

    def shape(self, x: TensorType) -> Shape:
        if x.rank == 0:
            return (1,)
        first, stop = x.axis(self.first), x.axis(self.last) + 1
        if first >= stop:
            raise ShapeError(f"axis {self.first} of {x} comes after axis {self.last}")
        return (*x.shape[:first], product(x.shape[first:stop]), *x.shape[stop:])


class Unflatten(View):
    """Divides one axis into several. One of `sizes` is -1, for what the others leave."""

    axis: int
    sizes: tuple[int, ...]

    def shape(self, x: TensorType) -> Shape:
        axis, factors = x.axis(self.axis), list(self.sizes)
        factors.remove(-1)
        if min(factors) < 1 or not ensure(x.shape[axis] % product(factors) == 0):
            raise ShapeError(f"axis {axis} of {x} can't be divided by {' x '.join(map(str, factors))}")
        rest = x.shape[axis] // product(factors)
        return (*x.shape[:axis], *(rest if size == -1 else size for size in self.sizes), *x.shape[axis + 1 :])


class Squeeze(View):
    """Drops axes of size 1: all of them, if `axes` is None."""

    axes: tuple[int, ...] | None
    strict: bool = True
    """Whether an axis of another size is an error, or just stays."""
    least_rank: int = 0

    def shape(self, x: TensorType) -> Shape:
        if x.rank == 0 and set(self.axes or ()) <= {0, -1}:
            return (1,) * self.least_rank
        axes = set(range(x.rank) if self.axes is None else map(x.axis, self.axes))
        if self.strict:
            for axis in axes:
                if not ensure(x.shape[axis] == 1):
                    raise ShapeError(f"axis {axis} of {x} must have size 1 to be dropped")
        elif not all_known([x.shape[axis] for axis in axes]):
            raise UnknownRankError
        kept = tuple(size for axis, size in enumerate(x.shape) if axis not in axes or surely(size != 1))
        return kept or (1,) * self.least_rank


class Unsqueeze(View):
    """Inserts axes of size 1, one after the other."""

    def shape(self, x: TensorType, axes: TensorType) -> Shape:
        sizes, positions = list(x.shape), axes.integers()
        if not all_known(positions):
            return (UNKNOWN,) * (len(sizes) + len(positions))
        for position in positions:
            if not -len(sizes) - 1 <= position <= len(sizes):
                raise ShapeError(f"can't insert axes {list(positions)} into {x}")
            sizes.insert(position % (len(sizes) + 1), 1)
        return tuple(sizes)


class Align(View):
    """Appends axes of size 1, so that the operand broadcasts against a tensor of the given shape from `axis` on."""

    axis: int

    def shape(self, x: TensorType, other_shape: TensorType) -> Shape:
        other = TensorType(x.dtype, other_shape.integers())
        if x.rank == 0 or x.rank >= other.rank:
            return x.shape
        spare = other.rank - other.axis(self.axis) - x.rank
        if spare < 0 and not ensure(product(x.shape[spare:]) == 1):
            raise ShapeError(f"{x} doesn't fit a tensor of {other.rank} axes from axis {self.axis} on")
        return x.shape[:spare] if spare < 0 else x.shape + (1,) * spare


class Expand(Op):
    """Broadcasts the operand against a shape."""

    exact: bool = False
    """Whether the result must have that very shape, in which -1 then stands for the operand's size."""

    shape_operands = slice(1, None)

    def infer(self, x: TensorType, shape: TensorType) -> TensorType:
        sizes = self._exact_shape(x, shape.integers()) if self.exact else shape.integers()
        if not ensure(*(size >= 0 for size in sizes)):
            raise ShapeError(f"the shape {list(sizes)} has a negative size")
        sizes = broadcast([x.shape, sizes])
        if surely(product(sizes) == 1) and (items := known_items(x)):
            return TensorType.of_integers(items, x.dtype, sizes)
        return TensorType(x.dtype, sizes)

    def _exact_shape(self, x: TensorType, wanted: Shape) -> Shape:
        added = len(wanted) - x.rank
        if added >= 0:
            kept = [select(_is(new, -1), old, new) for old, new in zip(x.shape, wanted[added:], strict=True)]
            if ensure(*((old == 1) | (old == new) for old, new in zip(x.shape, kept, strict=True))):
                return (*wanted[:added], *kept)
        raise ShapeError(f"{x} can't be expanded to {list(wanted)}")

    def evaluate(self, x: Array, shape: Array) -> Array:
        sizes = self.infer(TensorType.of(x), TensorType.of(shape)).shape
        return np.broadcast_to(x, cast("tuple[int, ...]", sizes)).copy()
