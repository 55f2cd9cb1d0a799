"""Resizing. One kernel tabulates the samples, and the next reads them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.ir import (
    FLOAT32,
    INT64,
    Dim,
    TensorType,
    ceil_divide,
    maximum,
    product,
)
from oarlock.jit import Float, Floats, Index, Int, Ints, Pointer, maths
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.lowering import fixed, is_2d_channels_last, lowers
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
    fixed_channels: int | None,
    epilogue: Epilogue,
    /,
    x: Floats,
    y: Pointer,
    firsts: Ints,
    seconds: Ints,
    weights: Floats,
    batch: Int,
    height: Int,
    width: Int,
    given_channels: Int,
    rows: Int,
    columns: Int,
) -> None:
    """Each table has an entry for each row of the result, and then one for each column."""
    channels, finish = fixed_channels or given_channels, epilogue.start(k, y)

    def blend(first: Float, second: Float, entry: Index) -> Float:
        weight = weights.constant(entry)
        return first * (1 - weight) + second * weight

    with k.share(batch * rows) as unit:
        image, row = divmod(unit, rows)
        lines = [x + (image * height + table[row]) * width * channels for table in (firsts, seconds)]
        with k.loop(columns) as column:
            left, right = (table[rows + column] * channels for table in (firsts, seconds))
            for channel, count in k.vectors(channels):
                result = lines[0].load(left + channel, count)
                if blends:
                    upper, lower = (
                        blend(line.load(left + channel, count), line.load(right + channel, count), rows + column)
                        for line in lines
                    )
                    result = blend(upper, lower, row)
                offset = (unit * columns + column) * channels + channel
                finish.store(result, offset, channel, count)


def _suits(op: ops.Resize, x: TensorType, target: TensorType) -> bool:
    return is_2d_channels_last(op) and op.method != "cubic"


@lowers(ops.Resize, when=_suits, epilogue=True)
def lower_resize(plan: Plan, op: ops.Resize, x: TensorRef, target: TensorRef, y: TensorRef, tail: Tail) -> None:
    (batch, *image, channels), counts = x.shape, y.shape[1:3]
    stated = target.value if target.dtype.kind == "f" else np.array(op.scales)
    factors = (
        op.factors(stated) if stated.size and (op.steps_by_scale or target.dtype.kind == "f") else np.ones(2, FLOAT32)
    )
    has_scales = op.steps_by_scale and stated.size > 0
    by_scale = has_scales and (image[0] != counts[0]) | (image[1] != counts[1])
    tables, scales = [plan.allocate(dtype, sum(counts)) for dtype in (INT64, INT64, FLOAT32)], plan.constant(factors)
    kernel = plan.compile(tabulate, replace(op, steps_by_scale=False, scales=()))
    for axis, start in enumerate((0, counts[0])):
        pointers = *(table.at(start) for table in tables), scales.at(axis)
        plan.launch(kernel, 1, 8 * counts[axis], *pointers, by_scale, image[axis], counts[axis])

    if target.dtype.kind == "f":
        lines = x.reading(_reach(op, image[0], counts[0], float(factors[0])))
    else:
        lines = x.at() if has_scales else x.reading(_reach(op, image[0], counts[0]))
    kernel = plan.compile(resize, op.method == "linear", fixed(channels), tail.epilogue)
    work = product((4, batch, *counts, plan.vectors(channels)))
    plan.launch(kernel, batch * counts[0], work, lines, y.writing(), *tables, *x.shape, *counts, *tail.arguments)


def _reach(op: ops.Resize, size: Dim, count: Dim, factor: float | None = None) -> Reach:
    """It leaves room for float32's rounding, and for a step that the factor sets."""
    if op.method == "nearest" and op.alignment is ops.Alignment.ORIGIN and factor in (1, 2, 4, 8):
        return Reach(repeat=int(factor))
    stride, divisor = (size - 1, maximum(count - 1, 1)) if op.alignment is ops.Alignment.CORNERS else (size, count)
    before = 1 + (ceil_divide(stride, divisor) if op.steps_by_scale and factor else 0)
    return Reach(before + 3 + (2 * stride + divisor) // (4 * divisor), stride, before, divisor=divisor)
