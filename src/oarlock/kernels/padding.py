"""Zeros around an image, for kernels that would rather not check each window."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from oarlock.ir import (
    Dim,
    Shape,
    ceil_divide,
    maximum,
    product,
)
from oarlock.jit import Int, Pointer
from oarlock.kernels.grids import unravel
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import Access, Reach, TensorRef

STRETCH_ITEMS = 2**11


def pad(k: Kernel, dtype: str, axes: int, /, x: Pointer, y: Pointer, batch: Int, planes: Int) -> None:
    """From [batch, planes, *axes] to [batch, *outer axes, planes, last axis].

    Each axis has three more arguments: the padding before it, its size, and its padded size.
    """
    *outer, (left, size, padded) = ([k.next_int() for _ in range(3)] for _ in range(axes))
    counts = [count for *_, count in outer]
    with k.share(math.prod(counts, start=batch)) as unit, k.loop(planes) as plane:
        image, *indices = unravel(unit, counts)
        line, copied = image * planes + plane, size
        for index, (before, length, _) in zip(indices, outer, strict=True):
            line, copied = line * length + index - before, k.select((index - before).within(length), copied, 0)
        source, destination = x.as_items(dtype) + line * size, y.as_items(dtype) + (unit * planes + plane) * padded
        for start, stop in ((0, left), (left + copied, padded)):
            for position, count in k.vectors(stop - start):
                destination.store(start + position, k.vector(0), count)
        for position, count in k.vectors(copied):
            destination.store(left + position, source.load(position, count), count)


def pad_signals(
    k: Kernel, dtype: str, /, x: Pointer, y: Pointer, batch: Int, stretches: Int, left: Int, size: Int, padded: Int
) -> None:
    """A batch may be one long line, so threads share out stretches of it."""
    with k.share(batch * stretches) as unit:
        line, stretch = divmod(unit, stretches)
        source, destination = x.as_items(dtype) + line * size, y.as_items(dtype) + line * padded
        start, stop = stretch * STRETCH_ITEMS, ((stretch + 1) * STRETCH_ITEMS).at_most(padded)
        first, last = (edge.at_least(start).at_most(stop) for edge in (left, left + size))
        for begin, end in ((start, first), (last, stop)):
            for position, count in k.vectors(end - begin):
                destination.store(begin + position, k.vector(0), count)
        for position, count in k.vectors(last - first):
            destination.store(first + position, source.load(first - left + position, count), count)


def pad_pixels(plan: Plan, x: TensorRef, before: Shape, reach: Shape) -> TensorRef:
    """Puts `before` zeros ahead of a channels-last image along each axis, and enough after it to be `reach` long."""
    batch, *image, channels = x.shape
    axes = list(zip(before, image, reach, strict=True))
    is_needed = functools.reduce(operator.or_, ((ahead > 0) | (wanted > size) for ahead, size, wanted in axes))
    y = plan.allocate(x.dtype, batch, *(maximum(ahead + size, wanted) for ahead, size, wanted in axes), channels)
    *outer, (ahead, size, padded) = zip(before, image, y.shape[1:-1], strict=True)
    with plan.when(is_needed):
        lines = x.reading(Reach(before=before[0]))
        _launch(plan, lines, y, 1, [*outer, (ahead * channels, size * channels, padded * channels)])
    return plan.either(is_needed, y, x)


def pad_planes(plan: Plan, x: TensorRef, before: Shape, reach: Shape) -> TensorRef:
    """The same, from channels first to [batch, lines, channels, columns]."""
    (batch, channels, height, width), (top, left) = x.shape, before
    y = plan.allocate(x.dtype, batch, maximum(top + height, reach[0]), channels, maximum(left + width, reach[1]))
    _launch(plan, x.at(), y, channels, [(top, height, y.shape[1]), (left, width, y.shape[3])])
    return y


def _launch(plan: Plan, x: Access, y: TensorRef, planes: Dim, axes: Sequence[tuple[Dim, Dim, Dim]]) -> None:
    work = 4 * y.size // plan.target.lanes
    if len(axes) == 1:
        batch, stretches = y.shape[0], ceil_divide(axes[0][2], STRETCH_ITEMS)
        plan.launch(plan.compile(pad_signals, y.dtype.name), batch * stretches, work, x, y, batch, stretches, *axes[0])
        return
    kernel, lines = plan.compile(pad, y.dtype.name, len(axes)), product(y.shape[: len(axes)])
    sizes = y.shape[0], planes, *(size for axis in axes for size in axis)
    plan.launch(kernel, lines, work, x, y.writing(), *sizes)
