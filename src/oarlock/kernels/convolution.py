"""Chooses the kernels for a convolution or a transposed one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.constant_budget import afford_constant
from oarlock.frozen import Frozen
from oarlock.ir import (
    FLOAT32,
    Array,
    Dim,
    DType,
    Shape,
    TensorType,
    ceil_divide,
    product,
    select,
)
from oarlock.kernels import depthwise, signals, winograd
from oarlock.kernels.dense import Dense
from oarlock.kernels.formula import Tail
from oarlock.kernels.grids import Grid
from oarlock.kernels.lowering import is_channels_last, lowers
from oarlock.kernels.padding import pad_pixels, pad_planes
from oarlock.kernels.stacking import stack_slices
from oarlock.kernels.strided import contiguous_strides
from oarlock.ops import Layout, Window
from oarlock.program.plan import Defer, Plan
from oarlock.program.tensor import Access, Reach, TensorRef

MOST_PHASES = 4096

Convolve = Callable[[TensorRef, Access, Shape, Shape, Grid], None]
"""Takes the image, the output, the padding before each axis, the number of windows along each, and the grid that the
results go to. Negative padding skips pixels."""


def _convolver(
    plan: Plan,
    dtype: DType,
    window: Window,
    groups: int,
    weights: Array,
    tail: Tail,
    planar: bool = False,
    repeat: int = 0,
) -> Convolve:
    """With `repeat`, the image is padded already, and each line of windows lies so many lines after the last."""
    if signals.suits(window, weights, groups):
        return signals.SignalFilter(plan, dtype, window, weights, tail).launch
    if depthwise.suits(weights, groups, plan.target.lanes):
        return depthwise.Depthwise(plan, dtype, window, weights, tail, repeat or 1).launch

    (*outer, filter_columns), axes = window.sizes, range(len(window.sizes))
    channels, planes = (1, weights.shape[1]) if planar else (weights.shape[1] * groups, 1)
    # A row of the window is one contiguous run, unless gaps or other groups' channels lie in between.
    whole_rows = window.dilations[-1] == 1 and groups == 1
    loops = (*outer, planes, 1 if whole_rows else filter_columns)
    grouped = weights.reshape(groups, -1, *weights.shape[1:])
    grouped = grouped.transpose((0, 3, 2, 4, 1) if planar else (0, *(3 + axis for axis in axes), 2, 1))
    dense = Dense(plan, dtype, grouped, tail, loops, windows=len(axes))

    def convolve(x: TensorRef, y: Access, before: Shape, counts: Shape, grid: Grid) -> None:
        skipped = [-ahead if repeat else 0 for ahead in before]
        if not repeat:
            x = (pad_planes if planar else pad_pixels)(plan, x, before, tuple(map(window.reach, axes, counts)))
        image, *steps = (*contiguous_strides(x.shape)[:-2], channels)
        source = sum(_times(skipped, steps)), image, *_times(window.strides, steps)
        *gaps, column_gap = _times(window.dilations, steps)
        lines = x.reading(Reach(window.extents[0], window.strides[0], -skipped[0], repeat or 1))
        dense.launch(lines, y, product((x.shape[0], *counts)), *gaps, x.shape[-1], column_gap, *counts, *source, *grid)

    return convolve


def _times(counts: Sequence[Dim], strides: Sequence[Dim]) -> list[Dim]:
    return [count * stride for count, stride in zip(counts, strides, strict=True)]


def _without_taps(plan: Plan, channels: int, axes: int, tail: Tail) -> Convolve:
    """Gives the epilogue zeros. Multiplying the image by 0 would turn its infinities into NaN."""
    dense = Dense(plan, FLOAT32, np.zeros((1, 1, channels), FLOAT32), tail, windows=axes)

    def convolve(x: TensorRef, y: Access, before: Shape, counts: Shape, grid: Grid) -> None:
        zero = plan.constant(np.zeros(1, FLOAT32))
        dense.launch(zero.at(), y, product((x.shape[0], *counts)), *counts, *[0] * len(grid), *grid)

    return convolve


def _suits(op: ops.Conv | ops.ConvTranspose, x: TensorType, weights: TensorType) -> bool:
    phases = math.prod(op.window.strides) if isinstance(op, ops.ConvTranspose) else 1
    is_arranged = is_channels_last(op) or (op.spatial_rank == 2 and op.layout is Layout.FIRST_TO_LAST)
    has_dtypes = op.on_levels or x.dtype == weights.dtype == FLOAT32
    return is_arranged and has_dtypes and weights.value is not None and phases <= MOST_PHASES


@lowers(ops.Conv, when=_suits, any_dtype=True, epilogue=True)
def lower_conv(plan: Plan, op: ops.Conv, x: TensorRef, filters: TensorRef, y: TensorRef, tail: Tail) -> None:
    window, groups, planar, weights = op.window, op.groups, op.layout is Layout.FIRST_TO_LAST, filters.value
    if window.is_pointwise and not planar:
        dense = Dense(plan, x.dtype, weights.reshape(groups, len(weights) // groups, -1).swapaxes(1, 2), tail)
        dense.launch(x.reading(), y.writing(), product(y.shape[:-1]))
        return
    if op.spatial_rank == 3 and _lower_by_slices(plan, op, x, weights, y, tail):
        return
    if op.spatial_rank == 2 and not planar and _is_wide_line(window, weights, groups):
        x, y, window, weights = _merged(x), _merged(y), window.along(slice(1, 2)), weights[:, :, 0]
    before = tuple(window.padding(axis, size)[0] for axis, size in enumerate(x.shape[2:] if planar else x.shape[1:-1]))
    is_direct: Dim = True
    if not planar and winograd.patch_sizes(plan, op, x.dtype, weights):
        weights = plan.kept(filters)
        is_direct = winograd.launch_where_it_pays(plan, op, x, filters, y, before, tail)
    with plan.when(is_direct, Defer.WEIGHTS):
        grid = 0, *contiguous_strides(y.shape)[:-1]
        _convolver(plan, x.dtype, window, groups, weights, tail, planar)(x, y.writing(), before, y.shape[1:-1], grid)


def _lower_by_slices(plan: Plan, op: ops.Conv, x: TensorRef, weights: Array, y: TensorRef, tail: Tail) -> bool:
    """As a 2-D convolution of stacked slices, if that can use Winograd's method."""
    flat, (outputs, channels, _, *sizes) = replace(op, window=op.window.along(slice(1, 3))), weights.shape
    if not winograd.patch_sizes(plan, flat, x.dtype, weights.reshape(outputs, -1, *sizes)):
        return False
    if not afford_constant(weights.nbytes):
        return False
    filters = plan.constant(np.ascontiguousarray(weights.swapaxes(1, 2)).reshape(outputs, -1, *sizes))
    is_stacked = op.window.along(slice(1)).is_pointwise
    images = _merged(x) if is_stacked else stack_slices(plan, x, channels, op.window, y.shape[1])
    lower_conv(plan, flat, images, filters, _merged(y), tail)
    return True


def _is_wide_line(window: Window, weights: Array, groups: int) -> bool:
    """Whether each line of an image is best filtered as a signal."""
    is_wide = window.along(slice(1)).is_pointwise and window.sizes[1] > depthwise.WIDEST_SHARED_WINDOW
    return is_wide and signals.suits(window.along(slice(1, 2)), weights, groups)


def _merged(x: TensorRef) -> TensorRef:
    """Its first axis becomes part of the batch."""
    return x.viewed(TensorType(x.dtype, (x.shape[0] * x.shape[1], *x.shape[2:])))


class _Phase(Frozen):
    """Along one axis of a transposed convolution, every `stride`th result meets the same taps of the filter."""

    remainder: int
    taps: list[int]
    """Last first, which is the order that a convolution meets them in."""
    gap: int
    back: int
    """How many pixels before its own the first of them reads."""

    @staticmethod
    def along(window: Window, axis: int) -> list[_Phase]:
        stride, dilation, phases = window.strides[axis], window.dilations[axis], []
        for remainder in range(stride):
            taps = [tap for tap in reversed(range(window.sizes[axis])) if tap * dilation % stride == remainder]
            back = taps[0] * dilation // stride if taps else 0
            phases.append(_Phase(remainder, taps, dilation // math.gcd(stride, dilation), back))
        return phases

    def span(self, stride: int, cut: Dim, size: Dim) -> tuple[Dim, Dim, Dim]:
        """With `cut` results off the start: this phase's first, how many it has, and the first pixel that it reads."""
        first = (self.remainder - cut) % stride
        return first, ceil_divide(size - first, stride), (first + cut) // stride - self.back


@lowers(ops.ConvTranspose, when=_suits, any_dtype=True, epilogue=True)
def lower_conv_transpose(
    plan: Plan, op: ops.ConvTranspose, x: TensorRef, filters: TensorRef, y: TensorRef, tail: Tail
) -> None:
    """An ordinary convolution for each phase, whose results interleave."""
    window, image, axes = op.window, y.shape[1:-1], range(op.spatial_rank)
    grouped = filters.value.reshape(op.groups, -1, *filters.value.shape[1:]).swapaxes(1, 2)
    weights, strides = grouped.reshape(-1, *grouped.shape[2:]), window.strides
    margins = tuple((window.extents[axis] - 1) // strides[axis] for axis in axes)
    cuts = [window.padding(axis, x.shape[1 + axis])[0] for axis in axes]
    reach = tuple(margins[axis] + (cuts[axis] + image[axis] - 1) // strides[axis] + 1 for axis in axes)
    x, output = pad_pixels(plan, x, margins, reach), y.writing(select(image[0] % strides[0], 0, strides[0]))
    image_stride, *steps, _ = contiguous_strides(y.shape)
    for phases in itertools.product(*(_Phase.along(window, axis) for axis in axes)):
        if all(phase.taps for phase in phases):
            part = weights
            for axis, phase in enumerate(phases, 2):
                part = part.take(phase.taps, axis)
            none, gaps = (0,) * len(axes), tuple(phase.gap for phase in phases)
            inner = Window(part.shape[2:], (1,) * len(axes), gaps, none, none)
            convolve = _convolver(plan, x.dtype, inner, op.groups, part, tail, repeat=strides[0])
        else:
            convolve = _without_taps(plan, len(weights), len(axes), tail)
        firsts, counts, pixels = zip(*map(_Phase.span, phases, strides, cuts, image), strict=True)
        before = tuple(-margins[axis] - pixels[axis] for axis in axes)
        convolve(x, output, before, counts, (sum(_times(firsts, steps)), image_stride, *_times(strides, steps)))
