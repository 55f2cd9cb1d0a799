"""Walks several tensors at once, each with strides of its own, in blocks of rows and columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, NamedTuple

from oarlock.ir import (
    Dim,
    Shape,
    Size,
    ceil_divide,
    maximum,
    minimum,
    possibly,
    product,
    select,
    surely,
)
from oarlock.jit import Int, Ints, Variable
from oarlock.program.kernel import Kernel, P
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

BLOCK_ITEMS = 4096
SHORTEST_LINE = 2048


class Axis(NamedTuple):
    size: Dim
    strides: Shape
    """One for each tensor."""


def contiguous_strides(shape: Sequence[Dim]) -> list[Dim]:
    strides: list[Dim] = [1]
    for size in reversed(shape[1:]):
        strides.append(strides[-1] * size)
    return strides[::-1][: len(shape)]


def broadcast_strides(shape: Sequence[Dim], result: Sequence[Dim]) -> list[Dim]:
    added = len(result) - len(shape)
    axes = zip(shape, result[added:], contiguous_strides(shape), strict=True)
    own = (
        stride if isinstance(size, Size) and size is whole else select(size == 1, 0, stride)
        for size, whole, stride in axes
    )
    return [*[0] * added, *own]


def merged_axes(shape: Sequence[Dim], *strides: Sequence[Dim]) -> list[Axis]:
    """At least two axes, and otherwise as few as can describe the same walk at any size."""
    axes: list[Axis] = []
    for size, steps in zip(shape, zip(*strides, strict=True), strict=True):
        if surely(size == 1):
            continue
        if axes and all(surely(outer == step * size) for outer, step in zip(axes[-1].strides, steps, strict=True)):
            axes[-1] = Axis(axes[-1].size * size, steps)
        else:
            axes.append(Axis(size, steps))
    return [Axis(1, (0,) * len(strides))] * (2 - len(axes)) + axes


def lined_axes(shape: Sequence[Dim], *strides: Sequence[Dim]) -> list[Axis]:
    """The same, but with no block across two lines."""
    outer = [Axis(shape[axis], tuple(steps[axis] for steps in strides)) for axis in (0, 1)]
    return outer + merged_axes(shape[2:], *(steps[2:] for steps in strides))


def by_lines_or_not(plan: Plan, y: TensorRef) -> Iterator[bool]:
    """The `for` body is for the sizes at which a walk loses nothing by going line by line, and then for the rest."""
    is_long = y.is_images and y.shape[2] * y.shape[3] >= SHORTEST_LINE
    for by_lines, condition in ((True, is_long), (False, is_long == 0)):
        if possibly(condition):
            with plan.when(condition):
                yield by_lines


def axis_arguments(axes: Sequence[Axis]) -> list[Dim]:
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


def walk_arguments(axes: Sequence[Axis], widest: int = BLOCK_ITEMS) -> tuple[Dim, list[Dim]]:
    """The number of blocks, and the arguments that `walk` reads. The last two axes are the rows and the columns."""
    *outer, rows, columns = axes
    width = maximum(minimum(columns.size, widest), 1)
    height = BLOCK_ITEMS // width
    blocks = product(
        [*(axis.size for axis in outer), ceil_divide(rows.size, height), ceil_divide(columns.size, widest)]
    )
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
