"""Walks several tensors at once, each with strides of its own, in blocks of rows and columns."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, NamedTuple

from oarlock.jit import Int, Ints, Variable
from oarlock.kernels.kernel import Kernel, P

BLOCK_ITEMS = 4096
SHORTEST_LINE = 2048


class Axis(NamedTuple):
    size: int
    strides: tuple[int, ...]
    """One for each tensor."""


def contiguous_strides(shape: Sequence[int]) -> list[int]:
    strides, stride = [], 1
    for size in reversed(shape):
        strides.append(stride)
        stride *= size
    return strides[::-1]


def broadcast_strides(shape: Sequence[int], rank: int) -> list[int]:
    own = (0 if size == 1 else stride for size, stride in zip(shape, contiguous_strides(shape), strict=True))
    return [*[0] * (rank - len(shape)), *own]


def merged_axes(shape: Sequence[int], *strides: Sequence[int]) -> list[Axis]:
    """At least two axes, and otherwise as few as can describe the same walk."""
    axes: list[Axis] = []
    for size, steps in zip(shape, zip(*strides, strict=True), strict=True):
        if axes and axes[-1].strides == tuple(step * size for step in steps):
            axes[-1] = Axis(axes[-1].size * size, steps)
        elif size != 1:
            axes.append(Axis(size, steps))
    return [Axis(1, (0,) * len(strides))] * (2 - len(axes)) + axes


def has_long_lines(shape: Sequence[int]) -> bool:
    """Whether a walk loses nothing by going line by line."""
    return len(shape) == 4 and shape[2] * shape[3] >= SHORTEST_LINE


def lined_axes(shape: Sequence[int], *strides: Sequence[int]) -> list[Axis]:
    """The same, but with no block across two lines."""
    outer = [Axis(shape[axis], tuple(steps[axis] for steps in strides)) for axis in (0, 1)]
    return outer + merged_axes(shape[2:], *(steps[2:] for steps in strides))


def axis_arguments(axes: Sequence[Axis]) -> list[int]:
    return [number for axis in reversed(axes) for number in (axis.size, *axis.strides)]


def locate(k: Kernel, index: Int, axes: Ints, rank: Int, tensors: Sequence[P]) -> list[P]:
    """The `index`th place in each tensor, along axes that `axis_arguments` describes."""
    remaining, places = Variable(index), list(map(Variable, tensors))
    with k.loop(rank) as number:
        axis = axes + number * (len(tensors) + 1)
        remaining.value, position = divmod(remaining.value, axis[0])
        for field, place in enumerate(places, 1):
            place.value += position * axis[field]
    return [place.value for place in places]


def walk_arguments(axes: Sequence[Axis], widest: int = BLOCK_ITEMS) -> tuple[int, list[int]]:
    """The number of blocks, and the arguments that `walk` reads. The last two axes are the rows and the columns."""
    *outer, rows, columns = axes
    width = min(columns.size, widest)
    height = BLOCK_ITEMS // width
    blocks = math.prod(axis.size for axis in outer) * -(-rows.size // height) * -(-columns.size // width)
    return blocks, [blocks, height, width, len(outer), *axis_arguments(axes)]


class Block(NamedTuple, Generic[P]):
    starts: list[P]
    rows: Int
    columns: Int
    row_strides: list[Int]
    column_strides: list[Int]


@contextmanager
def walk(k: Kernel, tensors: Sequence[P]) -> Iterator[Block[P]]:
    """A loop over this tile's blocks. It takes all of the kernel's remaining arguments."""
    blocks, height, width, outer_rank = (k.next_int() for _ in range(4))
    columns, *column_strides = (k.next_int() for _ in range(len(tensors) + 1))
    rows, *row_strides = (k.next_int() for _ in range(len(tensors) + 1))
    outer_axes = k.remaining_ints()
    with k.share(blocks) as block:
        rest, across = divmod(block, (columns + width - 1) // width)
        rest, down = divmod(rest, (rows + height - 1) // height)
        row, column = down * height, across * width
        starts = [
            tensor + row * row_stride + column * column_stride
            for tensor, row_stride, column_stride in zip(tensors, row_strides, column_strides, strict=True)
        ]
        sizes = (rows - row).at_most(height), (columns - column).at_most(width)
        yield Block(locate(k, rest, outer_axes, outer_rank, starts), *sizes, row_strides, column_strides)
