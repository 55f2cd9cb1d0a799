"""Operators that reorder, repeat or join items."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.ir import (
    UNKNOWN,
    Array,
    Dim,
    Op,
    ShapeError,
    TensorType,
    agreed,
    ensure,
    surely,
)
from oarlock.ir.types import MOST_AXES
from oarlock.ops.elementwise import common_dtype
from oarlock.ops.shapes import known_items, moved_items


class Transpose(Op):
    order: tuple[int, ...]

    def infer(self, x: TensorType) -> TensorType:
        if sorted(self.order) != list(range(len(self.order))):
            raise ShapeError(f"{list(self.order)} is not an order of axes")
        sizes = x.dims(len(self.order))
        return moved_items(x, self.evaluate) or TensorType(x.dtype, tuple(sizes[axis] for axis in self.order))

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.order)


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
                elif not ensure(sizes[index] == size):
                    raise ShapeError(f"{' and '.join(map(str, parts))} may differ only on axis {axis}")
                else:
                    sizes[index] = agreed(sizes[index], size)
        dtype = common_dtype(parts)
        if len(sizes) == 1 and surely(sizes[0] <= MOST_AXES) and any(map(known_items, parts)):
            return TensorType.of_integers(tuple(item for part in parts for item in part.integers()), dtype)
        return TensorType(dtype, tuple(sizes))

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)


class Tile(Op):
    """NumPy's `tile`. An integer vector gives the number of copies along each of the last axes."""

    shape_operands = slice(1, None)

    def infer(self, x: TensorType, times: TensorType) -> TensorType:
        counts = times.integers()
        if not ensure(*(count >= 0 for count in counts)):
            raise ShapeError(f"can't make {list(counts)} copies of {x}")
        sizes, counts = (1,) * (len(counts) - x.rank) + x.shape, (1,) * (x.rank - len(counts)) + counts
        return TensorType(x.dtype, tuple(size * count for size, count in zip(sizes, counts, strict=True)))

    def evaluate(self, x: Array, times: Array) -> Array:
        return np.tile(x, times.reshape(-1).tolist())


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


def inverse_order(order: Sequence[int]) -> tuple[int, ...]:
    """The order of axes that undoes `order`."""
    return tuple(order.index(axis) for axis in range(len(order)))
