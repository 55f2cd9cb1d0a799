"""Pooling, and where max pooling finds its maxima, which encoder-decoder networks unpool by."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.frozen import Frozen
from oarlock.ir import (
    FLOAT32,
    Dim,
    ceil_divide,
    minimum,
    product,
)
from oarlock.ir.sizes import LARGEST_INTEGER
from oarlock.jit import Float, Floats, Index, Int, Variable, maths
from oarlock.kernels.grids import unravel
from oarlock.kernels.lowering import fixed, is_channels_last, lowers
from oarlock.kernels.reduction import COMBINATIONS, reduce, reduce_row
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import Reach, TensorRef

SIDE_BY_SIDE = 4
LARGE_WINDOW = 16
"""Pixels."""
LOWEST_FLOAT = float(np.finfo(FLOAT32).min)


class _Windows:
    """Those along one axis, in a kernel. Takes the arguments that `_along` gives."""

    def __init__(self, k: Kernel, is_adaptive: bool) -> None:
        self.size, self.count, self._stride, self._extent, self._before, self._low, self._high = (
            k.next_int() for _ in range(7)
        )
        self._is_adaptive = is_adaptive

    def bounds(self, index: Int) -> tuple[Int, Int, Int]:
        """A window's start and stop inside the image, and its divisor."""
        if self._is_adaptive:
            start, stop = index * self.size // self.count, ((index + 1) * self.size + self.count - 1) // self.count
            return start, stop, stop - start
        start = index * self._stride - self._before
        stop = start + self._extent
        first, last = (edge.at_least(0).at_most(self.size) for edge in (start, stop))
        return first, last, stop.at_most(self._high) - start.at_least(self._low)

    def sliding(self) -> tuple[Int, Int]:
        """The range of those that are wholly inside the image, if they are a pixel apart. Otherwise it is empty."""
        first = self._before.at_most(self.count)
        stop = (self.size + self._before - self._extent + 1).at_most(self.count).at_least(first)
        return first, self._stride.equals(1).choose(stop, first)


class _Along(NamedTuple):
    size: Dim
    windows: Dim
    stride: Dim
    extent: Dim
    before: Dim
    low: Dim
    high: Dim
    """The part of a window from `low` to `high` counts in its divisor."""

    @property
    def pixels_met(self) -> Dim:
        """By all windows together. One more for each stands for its upkeep."""
        return self.windows * (minimum(self.extent, self.size) + 1)


def _along(op: ops.Pooling, axis: int, size: Dim, count: Dim) -> _Along:
    if not isinstance(op, ops.Pool):
        # The kernel multiplies these two, so the product is among the arguments, which can't have overflowed.
        return _Along(size, count, size, ceil_divide(size, count) + 1, 0, 0, size * count)
    before, extent = op.window.padding(axis, size)[0], op.window.sizes[axis]
    counted = {
        ops.Divisor.INSIDE: (0, size),
        ops.Divisor.PADDED: (-before, size + before),
        ops.Divisor.WINDOW: (-before, LARGEST_INTEGER),
    }
    return _Along(size, count, op.window.strides[axis], extent, before, *counted[op.divisor])


class Method(Frozen):
    kind: str
    is_adaptive: bool
    axes: int
    channels: int | None
    by_lines: bool
    """Whether the lines that a row of windows meets are pooled into one first, which makes a window cost its sides."""


def pool(k: Kernel, method: Method, /, x: Floats, y: Floats, batch: Int, given_channels: Int) -> None:
    channels, (combine, neutral) = method.channels or given_channels, COMBINATIONS[method.kind]
    *outer, across = (_Windows(k, method.is_adaptive) for _ in range(method.axes))
    counts, line_floats = [axis.count for axis in outer], across.size * channels

    def lines() -> Iterator[Floats]:
        with ExitStack() as loops:
            line = image
            for axis, (first, stop, _) in zip(outer, bounds, strict=True):
                line = line * axis.size + loops.enter_context(k.loop(first, stop))
            yield x + line * line_floats

    def pixels(left: Index, right: Int) -> Iterator[Floats]:
        for line in [k.scratch] if method.by_lines else lines():
            with k.loop(left, right) as column:
                yield line + column * channels

    def pool_items(
        sources: Callable[[], Iterator[Floats]], size: Index, destination: Floats, start: Float, divisor: Int | None
    ) -> None:
        """Combines `size` items from each of the places that `sources` loops over."""
        factor = 1 / divisor.to_float() if method.kind == "mean" and divisor is not None else None

        def pool_vectors(position: Index, lanes: list[Index]) -> None:
            totals = [Variable(start.spread()) for _ in lanes]
            for source in sources():
                for vector, (total, count) in enumerate(zip(totals, lanes, strict=True)):
                    total.value = combine(total.value, (source + position).load(vector * k.lanes, count))
            for vector, (total, count) in enumerate(zip(totals, lanes, strict=True)):
                result = total.value if factor is None else total.value * factor
                (destination + position).store(vector * k.lanes, result, count)

        grouped = size // (SIDE_BY_SIDE * k.lanes) * (SIDE_BY_SIDE * k.lanes)
        with k.loop(0, grouped, SIDE_BY_SIDE * k.lanes) as position:
            pool_vectors(position, [k.lanes] * SIDE_BY_SIDE)
        for skip, count in k.vectors(size - grouped):
            pool_vectors(grouped + skip, [count])

    def start_of(*spans: tuple[Int, Int, Int]) -> Float:
        has_pixels = functools.reduce(operator.and_, (first < stop for first, stop, _ in spans))
        return maths.where(has_pixels, neutral, max(neutral, LOWEST_FLOAT))

    def pool_windows(first: Int, count: Index) -> None:
        """Several can only be pooled as one if they are whole, and a pixel apart."""
        span = left, right, divisor = across.bounds(first)
        destination, divisor = y + (unit * across.count + first) * channels, math.prod(divisors, start=divisor)
        pool_items(lambda: pixels(left, right), count * channels, destination, start_of(*bounds, span), divisor)

    def pool_run(column: Int) -> None:
        """The pixels of a window of one channel lie across the lanes."""
        span = left, right, divisor = across.bounds(column)
        total = combine(
            reduce_row(k, method.kind, right - left, (k.scratch + left).load).lane(0), start_of(*bounds, span)
        )
        mean = total / math.prod(divisors, start=divisor).to_float()
        y[unit * across.count + column] = mean if method.kind == "mean" else total

    with k.share(math.prod(counts, start=batch)) as unit:
        image, *indices = unravel(unit, counts)
        bounds = [axis.bounds(index) for axis, index in zip(outer, indices, strict=True)]
        divisors = [divisor for *_, divisor in bounds]
        if method.by_lines:
            pool_items(lines, line_floats, k.scratch, k.scalar(neutral), None)
            first, stop = across.sliding()
            with k.when(first < stop):
                pool_windows(first, stop - first)
            with k.loop(across.count - (stop - first)) as other:
                column, is_one_channel = (
                    k.select(other < first, other, other + (stop - first)),
                    k.integer(channels).equals(1),
                )
                with k.when(is_one_channel):
                    pool_run(column)
                with k.when(~is_one_channel):
                    pool_windows(column, 1)
        else:
            with k.loop(across.count) as column:
                pool_windows(column, 1)


def _goes_by_lines(op: ops.Pooling, channels: Dim, lanes: int) -> bool:
    """It pays where large windows overlap, or a pixel doesn't fill a vector."""
    if not isinstance(op, ops.Pool) or math.prod(op.window.sizes) < LARGE_WINDOW:
        return False
    has_few_channels = (fixed(channels) or 0) < lanes
    return has_few_channels or (op.spatial_rank > 1 and op.window.sizes[-1] >= 2 * op.window.strides[-1])


@lowers(ops.Pooling, when=is_channels_last)
def lower_pool(plan: Plan, op: ops.Pooling, x: TensorRef, y: TensorRef) -> None:
    (batch, *image, channels), is_adaptive = x.shape, isinstance(op, ops.AdaptivePool)
    if isinstance(op, ops.AdaptivePool) and set(op.counts) == {1}:
        reduce(plan, op.kind, x, y, batch, product(image), channels)
        return
    axes = [_along(op, axis, size, y.shape[1 + axis]) for axis, size in enumerate(image)]
    by_lines = _goes_by_lines(op, channels, plan.target.lanes)
    if len(axes) == 1:  # Threads share out rows, so a signal is a column where it can be.
        axes.insert(0 if by_lines else 1, _Along(1, 1, 1, 1, 0, 0, 1))
    (*outer, across), down = axes, axes[0]
    lines = x.reading(Reach(down.extent, down.stride, down.before, divisor=down.windows if is_adaptive else 1))
    kernel = plan.compile(pool, Method(op.kind, is_adaptive, len(axes), fixed(channels), by_lines))
    units, met = (product((batch, *sizes)) for sizes in zip(*((a.windows, a.pixels_met) for a in outer), strict=True))
    scratch, line_work = across.size * channels if by_lines else 0, across.pixels_met * plan.vectors(channels)
    work = 2 * (met * plan.vectors(scratch) + units * line_work if by_lines else met * line_work)
    sizes = batch, channels, *(size for axis in axes for size in axis)
    plan.launch(kernel, units, work, lines, y.writing(), *sizes, scratch=scratch)


def maximum_positions(k: Kernel, is_adaptive: bool, /, x: Floats, planes: Int) -> None:
    y, down, across = k.next_items("int32"), _Windows(k, is_adaptive), _Windows(k, is_adaptive)
    with k.share(planes * down.count) as unit, k.loop(across.count) as column:
        plane, row = divmod(unit, down.count)
        best, position = Variable(k.scalar(-math.inf)), Variable(k.integer(-1))
        with k.loop(*down.bounds(row)[:2]) as at_row, k.loop(*across.bounds(column)[:2]) as at_column:
            place = at_row * across.size + at_column
            item = x[plane * down.size * across.size + place]
            wins = item > best.value
            best.value, position.value = maths.where(wins, item, best.value), k.select(wins, place, position.value)
        y[unit * across.count + column] = position.value


@lowers(ops.MaximumPositions, when=lambda op, _: op.pooling.spatial_rank == 2)
def lower_maximum_positions(plan: Plan, op: ops.MaximumPositions, x: TensorRef, y: TensorRef) -> None:
    down, across = (_along(op.pooling, axis, x.shape[axis + 2], y.shape[axis + 2]) for axis in (0, 1))
    planes, kernel = product(x.shape[:2]), plan.compile(maximum_positions, isinstance(op.pooling, ops.AdaptivePool))
    work = 6 * planes * down.pixels_met * across.pixels_met
    plan.launch(kernel, planes * down.windows, work, x, planes, y, *down, *across)
