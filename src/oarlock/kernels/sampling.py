"""Sampling at places that are only known when the kernel runs, so that it checks each one itself."""

from __future__ import annotations

import functools
import itertools

from oarlock import ops
from oarlock.frozen import Frozen
from oarlock.jit import Float, Floats, Int, Pointer, maths
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.functions import call
from oarlock.kernels.lowering import fixed, is_2d_channels_last, lowers
from oarlock.ops import Alignment
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

WORK_PER_PLACE = 40


class _Neighbour(Frozen):
    """A pixel along one axis. Its index may be anything, and is tested before use."""

    index: Int
    weight: Float


def _in_pixels(op: ops.Sample, place: Float, size: Float) -> Float:
    if op.alignment is Alignment.CORNERS:
        place = (place + 1) * ((size - 1) * 0.5)
    elif op.alignment is Alignment.EDGES:
        place = (place + 1) * (size * 0.5) - 0.5
    if op.outside == "zero":
        return maths.minimum(maths.maximum(place, -1), size.never_nan())
    if op.outside == "reflect":
        margin = 0.5 if op.alignment is Alignment.EDGES else 0
        period, distance = maths.maximum((size - 1) * 2 + 4 * margin, 1), abs(place + margin)
        phase = distance - maths.floor(distance / period) * period
        place = maths.minimum(phase, period - phase) - margin
    return maths.minimum(maths.maximum(place, 0), (size - 1).never_nan())


def _neighbours(k: Kernel, op: ops.Sample, place: Float, size: Int) -> list[_Neighbour]:
    place = _in_pixels(op, place, size.to_float())
    if op.method != "linear":
        return [_Neighbour(maths.where(place.is_nan(), -1, call(op.method, place)).to_int(), k.scalar(1))]
    first = maths.floor(place)
    return [_Neighbour(first.to_int(), first + 1 - place), _Neighbour(first.to_int() + 1, place - first)]


def sample(
    k: Kernel,
    op: ops.Sample,
    fixed_channels: int | None,
    epilogue: Epilogue,
    /,
    x: Floats,
    places: Floats,
    y: Pointer,
    batch: Int,
    height: Int,
    width: Int,
    given_channels: Int,
    rows: Int,
    columns: Int,
) -> None:
    """A pixel outside the image is read from zeros in scratch: a weight of 0 wouldn't hide an infinite one inside."""
    channels, finish = fixed_channels or given_channels, epilogue.start(k, y)
    for channel, count in k.vectors(channels):
        k.scratch.store(channel, k.vector(0), count)
    with k.share(batch * rows) as unit:
        image = x + unit // rows * height * width * channels
        with k.loop(unit * columns, (unit + 1) * columns) as place:
            down = _neighbours(k, op, places[place * 2 + 1], height)
            across = _neighbours(k, op, places[place * 2], width)
            corners = []
            for row, column in itertools.product(down, across):
                inside = row.index.within(height) & column.index.within(width)
                pixel = image + (row.index * width + column.index) * channels
                corners.append((inside.choose(pixel, k.scratch), (row.weight * column.weight).spread()))
            for channel, count in k.vectors(channels):
                parts = [source.load(channel, count) * weight for source, weight in corners]
                offset = place * channels + channel
                finish.store(functools.reduce(Float.__add__, parts), offset, channel, count)


@lowers(ops.Sample, when=is_2d_channels_last, epilogue=True)
def lower_sample(plan: Plan, op: ops.Sample, x: TensorRef, places: TensorRef, y: TensorRef, tail: Tail) -> None:
    batch, rows, columns, channels = y.shape
    kernel = plan.compile(sample, op, fixed(channels), tail.epilogue)
    work = batch * rows * columns * (WORK_PER_PLACE + 8 * plan.vectors(channels))
    plan.launch(kernel, batch * rows, work, x, places, y, *x.shape, rows, columns, *tail.arguments, scratch=channels)
