"""Convolution of each channel alone, or in groups narrower than a vector. The channels lie across the lanes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import (
    FLOAT32,
    INT8,
    Array,
    DType,
    Shape,
    TensorType,
    product,
)
from oarlock.jit import Floats, Int, Items, Pointer, Variable
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.grids import Grid, place_on, unravel
from oarlock.kernels.product import Panels
from oarlock.ops import Window
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_BYTES
from oarlock.program.plan import Plan
from oarlock.program.tensor import Access, Reach, TensorRef

PIXELS = 7
"""Computed side by side, so that they share their loads. Many networks' maps are a multiple of 7 wide."""
WIDEST_SHARED_WINDOW = 15
MOST_PREFETCHED_PIXELS = 64
LARGEST_WINDOW = 512
"""A side of one. The code grows with it."""
STRETCH_FLOATS = 2**14
"""Long lines are cut into stretches, so that those which the next row reads again are still cached."""


class Filter(Frozen):
    dtype: str
    """Of the input. Products of int8 are exact in floats, and no dot product adds up across pixels."""
    channels: int
    group: int
    """The channels in one."""
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    overhang: tuple[int, int]
    """The most padding to the left and right. Only the one window of a too small image reaches further."""
    epilogue: Epilogue


def depthwise(
    k: Kernel,
    f: Filter,
    /,
    images: Pointer,
    weights: Floats,
    zeros: Pointer,
    y: Pointer,
    batch: Int,
) -> None:
    """Its other arguments are the image's sizes, the padding before each axis, the windows along each, and the grid."""
    sizes, before, counts, grid = ([k.next_int() for _ in range(len(f.sizes) + more)] for more in (0, 0, 0, 2))
    (height, width), left, columns, pixel_stride = sizes[-2:], before[-1], counts[-1], grid[-1]
    x, finish = images.as_items(f.dtype), f.epilogue.start(k, y)
    (filter_rows, filter_columns), (down, across), (row_gap, column_gap) = (
        f.sizes[-2:],
        f.strides[-2:],
        f.dilations[-2:],
    )
    line_stride, tap_floats = width * (row_gap * f.channels), f.group * filter_columns * k.lanes
    is_volume, slice_stride = len(f.sizes) == 3, height * width * (f.dilations[0] * f.channels)

    def taps_inside(axis: int, window: Int) -> tuple[Int, Int, Int]:
        """Where a window starts, and the range of its taps that meet the image."""
        start, gap = window * f.strides[axis] - before[axis], f.dilations[axis]
        first, stop = (((edge - start).at_least(0) + gap - 1) // gap for edge in (0, sizes[axis]))
        return start, first, stop.at_most(f.sizes[axis])

    def lines(first_line: Items, first_taps: Floats) -> Iterator[tuple[Items, Floats]]:
        """The `for` body runs for each line of a window that is inside the image, and gets that line's weights too."""
        with k.loop(*slice_taps) if is_volume else nullcontext(0) as tap:
            line = Variable(first_line + (tap * slice_stride if is_volume else 0))
            taps = Variable(first_taps + tap * (filter_rows * tap_floats))
            with k.loop(first_tap, stop_tap):
                items, factors = line.value, taps.value
                yield items, factors
                line.value, taps.value = items + line_stride, factors + tap_floats

    def convolve(pixels: int, column: Int) -> None:
        """LLVM moves nothing out of a loop here, so what the channels share is worked out first."""
        start, last = column * across - left, (pixels - 1) * across + (filter_columns - 1) * column_gap
        corner = x + ((image * height + first_row) * width + start) * f.channels
        first_line, first_taps = corner + first_tap * line_stride, weights + first_tap * tap_floats
        first_offset = place_on(grid, [*indices, column])
        offsets, ahead = [first_offset + pixel * pixel_stride for pixel in range(pixels)], pixels * pixel_stride
        new_lines = [corner + new_row * line_stride for new_row in range(max(filter_rows - down, 0), filter_rows)]
        met = sorted((p * across + t * column_gap, p, t) for p in range(pixels) for t in range(filter_columns))
        for channel, count in k.vectors(f.channels):
            sums = [Variable(k.vector(0)) for _ in range(pixels)]
            for items, factors in lines(first_line + channel, first_taps + channel * (math.prod(f.sizes) * f.group)):
                for member, (step, pixel, tap) in itertools.product(range(f.group), met):
                    source = items + step * f.channels
                    if pixels == 1 or step < f.overhang[0] or step > last - f.overhang[1]:
                        source = (start + step).within(width).choose(source, zeros.as_items(f.dtype))
                    item = source.floats(0, count, constant=True)
                    if f.group > 1:
                        item = item.shuffled(item, [lane - lane % f.group + member for lane in range(k.lanes)])
                    factor = factors.load((member * filter_columns + tap) * k.lanes, constant=True)
                    sums[pixel].value = item.multiply_add(factor, sums[pixel].value)
            for offset, total in zip(offsets, sums, strict=True):
                finish.store(total.value, offset + channel, channel, count)
            # The CPU can't foresee these strides. The next pixels need what no earlier row has read.
            with k.when((k.integer(channel) % items_in_line).equals(0)):
                for offset in offsets:
                    (finish.y + ahead + channel + offset).prefetch()
                for new_line, step in itertools.product(new_lines, range(min(pixels * across, MOST_PREFETCHED_PIXELS))):
                    (new_line + channel + (last + 1 + step) * f.channels).prefetch()

    items_in_line = CACHE_LINE_BYTES // np.dtype(f.dtype).itemsize
    shared = PIXELS if filter_columns <= WIDEST_SHARED_WINDOW else 2
    stretch = -(-STRETCH_FLOATS // (f.channels * across * shared)) * shared
    with k.loop(0, columns, stretch) as first_column, k.share(math.prod(counts[:-1], start=batch)) as unit:
        indices = unravel(unit, counts[:-1])
        image, (first_row, first_tap, stop_tap) = indices[0], taps_inside(-2, indices[-1])
        if is_volume:
            first_slice, *slice_taps = taps_inside(0, indices[1])
            image = image * sizes[0] + first_slice
        with (
            k.when(columns >= shared),
            k.loop(first_column, (first_column + stretch).at_most(columns), shared) as column,
        ):
            convolve(shared, column.at_most(columns - shared))
        with k.when(columns < shared), k.loop(columns) as column:
            convolve(1, column)


def suits(weights: Array, groups: int, lanes: int) -> bool:
    outputs, group, *sizes = weights.shape
    if max(sizes) > LARGEST_WINDOW:
        return False
    is_narrow = group < lanes and lanes % group == 0 and sizes[-1] <= WIDEST_SHARED_WINDOW
    return groups > 1 and outputs == groups * group and (group == 1 or is_narrow)


def _pack(weights: Array, panels: Panels) -> Array:
    return panels.pack(np.moveaxis(weights, 1, -2).reshape(len(weights), -1).T.astype(FLOAT32))


class Depthwise:
    """The kernel and its packed weights, which are given as [channels, group, *window]."""

    def __init__(self, plan: Plan, dtype: DType, window: Window, weights: Array, tail: Tail, repeat: int) -> None:
        if len(window.sizes) == 1:  # A signal is an image of one line.
            steps = (1, *window.sizes), (1, *window.strides), (1, *window.dilations)
            window, weights = Window(*steps, (0, *window.before), (0, *window.after), window.same), weights[:, :, None]
        channels, lanes, extent = len(weights), plan.target.lanes, window.extents[-1]
        overhang = ((extent - 1) // 2, extent // 2) if window.same else (window.before[-1], window.after[-1])
        shapes = dtype.name, channels, weights.shape[1], window.sizes, window.strides, window.dilations, overhang
        self._kernel, panels = plan.compile(depthwise, Filter(*shapes, tail.epilogue)), Panels(channels, lanes, 1, 1)
        self._vectors = panels.count * weights[0].size
        self._weights = plan.pack(self._vectors * lanes, _pack, weights, panels)
        if dtype == INT8:
            plan.note_arithmetic("int8")
        self._plan, self._window, self._tail, self._repeat = plan, window, tail, repeat

    def launch(self, x: TensorRef, y: Access, before: Shape, counts: Shape, grid: Grid) -> None:
        if len(counts) == 1:
            x = x.viewed(TensorType(x.dtype, (x.shape[0], 1, *x.shape[1:])))
            before, counts, grid = (0, *before), (1, *counts), (*grid[:2], 0, grid[2])
        plan, (batch, *image, _) = self._plan, x.shape
        lines = x.reading(Reach(self._window.extents[0], self._window.strides[0], before[0], self._repeat))
        pointers = lines, self._weights, plan.constant(np.zeros(plan.target.lanes, FLOAT32)), y
        sizes, work = (batch, *image, *before, *counts, *grid), product((batch, *counts, 2 * self._vectors))
        plan.launch(self._kernel, product((batch, *counts[:-1])), work, *pointers, *sizes, *self._tail.arguments)
