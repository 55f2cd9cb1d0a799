"""Depthwise convolution along one axis, where windows can be far wider than an image's.

A few channels of a stretch of the signal are copied to the scratch memory, with their padding. In place, pixels that
lie a power of two apart would compete for a few sets of the cache.
"""

from __future__ import annotations

import math

from oarlock.frozen import Frozen
from oarlock.ir import FLOAT32, INT8, Array, DType, Shape, ceil_divide, product
from oarlock.jit import Float, Floats, Index, Int, Pointer, Variable
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.grids import Grid
from oarlock.kernels.product import Panels
from oarlock.ops import Window
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_FLOATS
from oarlock.program.plan import Plan
from oarlock.program.tensor import Access, TensorRef

PIXELS = 8
TAPS = 4
"""So many of each are in registers together, and share their loads."""
STRETCH = 256
"""Results."""
MOST_STAGED = 2**13
"""Pixels."""


class Filter(Frozen):
    dtype: str
    channels: int
    stride: int
    dilation: int
    odd_taps: int
    """Those left after whole groups. Layers with the same number share a kernel."""
    epilogue: Epilogue


def filter_signals(
    k: Kernel,
    f: Filter,
    /,
    signals: Pointer,
    weights: Floats,
    y: Pointer,
    taps: Int,
    batch: Int,
    size: Int,
    before: Int,
    results: Int,
    stretches: Int,
    origin: Int,
    signal_stride: Int,
    pixel_stride: Int,
) -> None:
    """A unit is a stretch of as many channels as fill a cache line."""
    x, finish, width = signals.as_items(f.dtype), f.epilogue.start(k, y), CACHE_LINE_FLOATS
    blocks, rest = -(-f.channels // width), f.channels % width

    def stage(source: Pointer, start: Int, length: Int, channels: int) -> None:
        first, stop = (0 - start).at_least(0).at_most(length), (size - start).at_least(0).at_most(length)
        for ends in ((0, first), (stop, length)):
            with k.loop(*ends) as pixel:
                for skip in range(0, width, k.lanes):
                    k.scratch.store(pixel * width + skip, k.vector(0))
        with k.loop(first, stop) as pixel:
            items = source.as_items(f.dtype) + pixel * f.channels
            for skip in range(0, channels, k.lanes):
                k.scratch.store(pixel * width + skip, items.floats(skip, channels - skip))

    def add_taps(sums: list[Variable[Float]], items: Floats, factors: Floats, count: int) -> None:
        for step, pixel, tap in sorted(
            (pixel * f.stride + tap * f.dilation, pixel, tap) for pixel in range(PIXELS) for tap in range(count)
        ):
            item, factor = items.load(step * width, constant=True), factors.load(tap * k.lanes, constant=True)
            sums[pixel].value = item.multiply_add(factor, sums[pixel].value)

    def convolve(first: Int, channel: Int, skip: Int, lanes: Index) -> None:
        sums = [Variable(k.vector(0)) for _ in range(PIXELS)]
        items, factors = Variable(k.scratch + first * (f.stride * width) + skip), Variable(weights + channel * taps)
        with k.loop(taps // TAPS, is_hot=True):
            add_taps(sums, items.value, factors.value, TAPS)
            items.value += TAPS * f.dilation * width
            factors.value += TAPS * k.lanes
        add_taps(sums, items.value, factors.value, f.odd_taps)
        offset = origin + signal * signal_stride + (first_result + first) * pixel_stride + channel
        for pixel, total in enumerate(sums):
            with k.when(first + pixel < count):
                (finish.y + offset + pixel * pixel_stride + width).prefetch()
                finish.store(total.value, offset + pixel * pixel_stride, channel, lanes)

    with k.share(batch * stretches * blocks) as unit:
        line, block = divmod(unit, blocks)
        signal, stretch = divmod(line, stretches)
        first_result, first_channel = stretch * STRETCH, block * width
        count, start = (results - first_result).at_most(STRETCH), first_result * f.stride - before
        length = ((count + PIXELS - 1) // PIXELS * PIXELS - 1) * f.stride + (taps - 1) * f.dilation + 1
        source, is_whole = x + (signal * size + start) * f.channels + first_channel, block < f.channels // width
        with k.when(is_whole):
            stage(source, start, length, width)
        if rest:
            with k.when(~is_whole):
                stage(source, start, length, rest)
        with k.loop(0, count, PIXELS) as first:
            for pixel in range(PIXELS):  # The next unit's.
                (source + ((first + pixel) * f.stride + taps * f.dilation // 2) * f.channels + width).prefetch()
            with k.loop(0, (f.channels - first_channel).at_most(width), k.lanes) as skip:
                channel = first_channel + skip
                convolve(first, channel, skip, f.channels - channel if f.channels % k.lanes else k.lanes)


def suits(window: Window, weights: Array, groups: int) -> bool:
    is_depthwise = groups == len(weights) > 1 and weights.shape[1] == 1
    return is_depthwise and len(window.sizes) == 1 and window.reach(0, STRETCH) <= MOST_STAGED


def _pack(weights: Array, panels: Panels) -> Array:
    return panels.pack(weights[:, 0].T.astype(FLOAT32))


class SignalFilter:
    """The kernel and its packed weights, which are given as [channels, 1, taps]."""

    def __init__(self, plan: Plan, dtype: DType, window: Window, weights: Array, tail: Tail) -> None:
        (channels, _, taps), lanes = weights.shape, plan.target.lanes
        settings = Filter(dtype.name, channels, window.strides[0], window.dilations[0], taps % TAPS, tail.epilogue)
        self._kernel, panels = plan.compile(filter_signals, settings), Panels(channels, lanes, 1, 1)
        self._vectors, self._blocks = panels.count * taps, math.ceil(channels / CACHE_LINE_FLOATS)
        self._weights = plan.pack(self._vectors * lanes, _pack, weights, panels)
        if dtype == INT8:
            plan.note_arithmetic("int8")
        self._plan, self._window, self._tail = plan, window, tail

    def launch(self, x: TensorRef, y: Access, before: Shape, counts: Shape, grid: Grid) -> None:
        (batch, size, _), stretches = x.shape, ceil_divide(counts[0], STRETCH)
        units, staged = product((batch, stretches, self._blocks)), self._window.reach(0, STRETCH) * CACHE_LINE_FLOATS
        work = product((batch, counts[0] + PIXELS, self._vectors)) + units * self._plan.vectors(staged)
        sizes = *self._window.sizes, batch, size, *before, *counts, stretches, *grid
        self._plan.launch(self._kernel, units, work, x, self._weights, y, *sizes, *self._tail.arguments, scratch=staged)
