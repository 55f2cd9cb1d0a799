"""Chooses the kernels for a convolution or a transposed one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from oarlock import ops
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
from oarlock.kernels import depthwise, winograd
from oarlock.kernels.dense import Dense, Grid
from oarlock.kernels.formula import Tail
from oarlock.kernels.lowering import lowers
from oarlock.kernels.padding import pad_pixels, pad_planes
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
    if depthwise.suits(weights, groups, plan.target.lanes):
        return depthwise.Depthwise(plan, dtype, window, weights, tail, repeat or 1).launch

    (filter_rows, filter_columns), (row_gap, column_gap) = window.sizes, window.dilations
    channels, planes = (1, weights.shape[1]) if planar else (weights.shape[1] * groups, 1)
    # A row of the window is one contiguous run, unless gaps or other groups' channels lie in between.
    whole_rows = column_gap == 1 and groups == 1
    loops = (filter_rows, planes, 1 if whole_rows else filter_columns)
    grouped = weights.reshape(groups, -1, *weights.shape[1:]).transpose((0, 3, 2, 4, 1) if planar else (0, 3, 4, 2, 1))
    dense = Dense(plan, dtype, grouped, tail, loops, windows=True)

    def convolve(x: TensorRef, y: Access, before: Shape, counts: Shape, grid: Grid) -> None:
        top, left = (-before[0], -before[1]) if repeat else (0, 0)
        if not repeat:
            x = (pad_planes if planar else pad_pixels)(plan, x, before, tuple(map(window.reach, (0, 1), counts)))
        line = x.shape[2] * x.shape[3]
        source = Grid(
            top * line + left * channels, x.shape[1] * line, window.strides[0] * line, window.strides[1] * channels
        )
        strides = row_gap * line, line // planes, column_gap * channels
        lines = x.reading(Reach(window.extents[0], window.strides[0], -top, repeat or 1))
        dense.launch(lines, y, product((x.shape[0], *counts)), *strides, *counts, *source, *grid)

    return convolve


def _without_taps(plan: Plan, channels: int, tail: Tail) -> Convolve:
    """Gives the epilogue zeros. Multiplying the image by 0 would turn its infinities into NaN."""
    dense = Dense(plan, FLOAT32, np.zeros((1, 1, channels), FLOAT32), tail, windows=True)

    def convolve(x: TensorRef, y: Access, before: Shape, counts: Shape, grid: Grid) -> None:
        zero = plan.constant(np.zeros(1, FLOAT32))
        dense.launch(zero.at(), y, product((x.shape[0], *counts)), *counts, *Grid(0, 0, 0, 0), *grid)

    return convolve


def _suits(op: ops.Conv | ops.ConvTranspose, x: TensorType, weights: TensorType) -> bool:
    phases = math.prod(op.window.strides) if isinstance(op, ops.ConvTranspose) else 1
    is_arranged = op.spatial_rank == 2 and op.layout is not Layout.CHANNELS_FIRST
    has_dtypes = op.on_levels or x.dtype == weights.dtype == FLOAT32
    return is_arranged and has_dtypes and weights.value is not None and phases <= MOST_PHASES


@lowers(ops.Conv, when=_suits, any_dtype=True, epilogue=True)
def lower_conv(plan: Plan, op: ops.Conv, x: TensorRef, filters: TensorRef, y: TensorRef, tail: Tail) -> None:
    window, groups, planar, weights = op.window, op.groups, op.layout is Layout.FIRST_TO_LAST, filters.value
    if window.is_pointwise and not planar:
        dense = Dense(plan, x.dtype, weights.reshape(groups, len(weights) // groups, -1).swapaxes(1, 2), tail)
        dense.launch(x.reading(), y.writing(), product(y.shape[:-1]))
        return
    image, (rows, columns, channels) = x.shape[2:] if planar else x.shape[1:3], y.shape[1:]
    before = tuple(window.padding(axis, size)[0] for axis, size in enumerate(image))
    is_direct: Dim = True
    if not planar and winograd.patch_sizes(plan, op, x.dtype, weights):
        weights = plan.kept(filters)
        is_direct = winograd.launch_where_it_pays(plan, op, x, filters, y, before, tail)
    with plan.when(is_direct, Defer.WEIGHTS):
        grid = Grid(0, rows * columns * channels, columns * channels, channels)
        _convolver(plan, x.dtype, window, groups, weights, tail, planar)(x, y.writing(), before, (rows, columns), grid)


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
    window, (height, width, channels), (row_stride, column_stride) = op.window, y.shape[1:], op.window.strides
    grouped = filters.value.reshape(op.groups, -1, *filters.value.shape[1:]).swapaxes(1, 2)
    weights = grouped.reshape(-1, *grouped.shape[2:])
    margins = tuple((extent - 1) // stride for extent, stride in zip(window.extents, window.strides, strict=True))
    top, left = (window.padding(axis, size)[0] for axis, size in enumerate(x.shape[1:3]))
    reach = margins[0] + (top + height - 1) // row_stride + 1, margins[1] + (left + width - 1) // column_stride + 1
    x, output = pad_pixels(plan, x, margins, reach), y.writing(select(height % row_stride, 0, row_stride))
    steps = height * width * channels, row_stride * width * channels, column_stride * channels
    for down, across in itertools.product(_Phase.along(window, 0), _Phase.along(window, 1)):
        if down.taps and across.taps:
            part = weights[:, :, down.taps][..., across.taps]
            inner = Window(part.shape[2:], (1, 1), (down.gap, across.gap), (0, 0), (0, 0))
            convolve = _convolver(plan, x.dtype, inner, op.groups, part, tail, repeat=row_stride)
        else:
            convolve = _without_taps(plan, len(weights), tail)
        first_row, rows, pixel_row = down.span(row_stride, top, height)
        first_column, columns, pixel_column = across.span(column_stride, left, width)
        before = -margins[0] - pixel_row, -margins[1] - pixel_column
        convolve(x, output, before, (rows, columns), Grid((first_row * width + first_column) * channels, *steps))
