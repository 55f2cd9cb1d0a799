"""Resizing. One kernel tabulates the samples, and the next reads them."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.ir import (
    FLOAT32,
    INT64,
    Dim,
    TensorType,
    ceil_divide,
    every,
    maximum,
    product,
)
from oarlock.jit import Floats, Int, Ints, Pointer, maths
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.grids import unravel
from oarlock.kernels.lowering import fixed, is_channels_last, lowers
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import Reach, TensorRef


def tabulate(
    k: Kernel,
    op: ops.Resize,
    /,
    firsts: Ints,
    seconds: Ints,
    weights: Floats,
    scale: Floats,
    by_scale: Int,
    size: Int,
    count: Int,
) -> None:
    """Along one axis: the two pixels that each result lies between, and the weight of the second.

    It rounds just as the reference does, since that decides which pixel is the nearest.
    """
    if op.alignment is ops.Alignment.CORNERS:
        step = (size - 1).to_float() / (count - 1).to_float()
    else:
        step = maths.where(by_scale > 0, 1 / scale[0], size.to_float() / count.to_float())
    if not (op.centres_lone_pixel and op.alignment is ops.Alignment.EDGES):
        step = maths.where(count.equals(1), 0, step)
    with k.share(count) as index:
        shift = 0.5 if op.alignment is ops.Alignment.EDGES else 0
        place = maths.maximum(((index.to_float() + shift) * step).fenced() - shift, 0)
        is_centred = op.method == "nearest" and op.alignment is not ops.Alignment.ORIGIN
        first = (maths.round_half_away(place) if is_centred else place).to_int().at_most(size - 1)
        firsts[index], seconds[index], weights[index] = first, (first + 1).at_most(size - 1), place - first.to_float()


def resize(
    k: Kernel,
    blends: bool,
    axes: int,
    fixed_channels: int | None,
    epilogue: Epilogue,
    /,
    x: Floats,
    y: Pointer,
    firsts: Ints,
    seconds: Ints,
    weights: Floats,
    batch: Int,
    given_channels: Int,
) -> None:
    """The image's sizes follow, and the result's. Each table has an entry for each place along each axis in turn."""
    sizes, counts = ([k.next_int() for _ in range(axes)] for _ in range(2))
    channels, finish = fixed_channels or given_channels, epilogue.start(k, y)
    tables, shared = (firsts, seconds)[: 1 + blends], _shared_axes(axes)
    columns = counts[-1] if shared < axes else 1

    def neighbours(pixels: list[Int], axis: int, index: Int) -> list[Int]:
        entry = sum(counts[:axis], index)
        entries.append(entry)
        places = [table[entry] for table in tables]
        return [pixel * sizes[axis] + place for pixel in pixels for place in places]

    with k.share(math.prod(counts[:shared], start=batch)) as unit:
        image, *indices = unravel(unit, counts[:shared])
        pixels: list[Int] = [image]
        entries: list[Int] = []
        for axis, index in enumerate(indices):
            pixels = neighbours(pixels, axis, index)
        with k.loop(columns) as column:
            corners = neighbours(pixels, shared, column) if shared < axes else pixels
            sources = [x + pixel * channels for pixel in corners]
            shares = [(1 - (weight := weights.constant(entry)), weight) for entry in entries if blends]
            for channel, count in k.vectors(channels):
                items = [source.load(channel, count) for source in sources]
                for near, far in reversed(shares):
                    items = [first * near + second * far for first, second in zip(items[::2], items[1::2], strict=True)]
                finish.store(items[0], (unit * columns + column) * channels + channel, channel, count)


def _shared_axes(axes: int) -> int:
    """How many of them threads share out."""
    return max(axes - 1, 1)


def _suits(op: ops.Resize, x: TensorType, target: TensorType) -> bool:
    return is_channels_last(op) and op.method != "cubic"


@lowers(ops.Resize, when=_suits, epilogue=True)
def lower_resize(plan: Plan, op: ops.Resize, x: TensorRef, target: TensorRef, y: TensorRef, tail: Tail) -> None:
    (batch, *image, channels), counts, axes = x.shape, y.shape[1:-1], op.spatial_rank
    stated = target.value if target.dtype.kind == "f" else np.array(op.scales)
    has_factors = stated.size and (op.steps_by_scale or target.dtype.kind == "f")
    factors = op.factors(stated) if has_factors else np.ones(axes, FLOAT32)
    has_scales = op.steps_by_scale and stated.size > 0
    by_scale = has_scales and every(size == count for size, count in zip(image, counts, strict=True)) == 0
    tables, scales = [plan.allocate(dtype, sum(counts)) for dtype in (INT64, INT64, FLOAT32)], plan.constant(factors)
    kernel = plan.compile(tabulate, replace(op, steps_by_scale=False, scales=()))
    for axis, start in enumerate(itertools.accumulate((0, *counts[:-1]))):
        pointers = *(table.at(start) for table in tables), scales.at(axis)
        plan.launch(kernel, 1, 8 * counts[axis], *pointers, by_scale, image[axis], counts[axis])

    if target.dtype.kind == "f":
        lines = x.reading(_reach(op, image[0], counts[0], float(factors[0])))
    else:
        lines = x.at() if has_scales else x.reading(_reach(op, image[0], counts[0]))
    kernel = plan.compile(resize, op.method == "linear", axes, fixed(channels), tail.epilogue)
    work = product((2**axes, batch, *counts, plan.vectors(channels)))
    units, sizes = product((batch, *counts[: _shared_axes(axes)])), (batch, channels, *image, *counts)
    plan.launch(kernel, units, work, lines, y.writing(), *tables, *sizes, *tail.arguments)


def _reach(op: ops.Resize, size: Dim, count: Dim, factor: float | None = None) -> Reach:
    """It leaves room for float32's rounding, and for a step that the factor sets."""
    if op.method == "nearest" and op.alignment is ops.Alignment.ORIGIN and factor in (1, 2, 4, 8):
        return Reach(repeat=int(factor))
    stride, divisor = (size - 1, maximum(count - 1, 1)) if op.alignment is ops.Alignment.CORNERS else (size, count)
    before = 1 + (ceil_divide(stride, divisor) if op.steps_by_scale and factor else 0)
    return Reach(before + 3 + (2 * stride + divisor) // (4 * divisor), stride, before, divisor=divisor)
