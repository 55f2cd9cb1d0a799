"""ROI align and pooling. The coordinates are data, so a kernel finds the pixels, and keeps them inside the map."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oarlock import ops
from oarlock.ir import (
    TensorType,
    product,
)
from oarlock.jit import Float, Floats, Index, Int, Ints, Variable, maths
from oarlock.kernels.lowering import fixed, is_2d_channels_last, lowers
from oarlock.ops import MOST_SAMPLES
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

SIDE_BY_SIDE = 8


def _table_floats(op: ops.RoiAlign) -> int:
    """Two taps a sample, each of an integer and a float."""
    return 6 * (op.samples or MOST_SAMPLES)


class _Taps:
    """The pixels that one bin reads along one axis, and their weights."""

    def __init__(self, k: Kernel, op: ops.RoiAlign, axis: int, box: Floats, bin: Int, size: Int) -> None:
        table = k.scratch + axis * _table_floats(op)
        self.pixels, self.weights = table.as_ints(), table + _table_floats(op) * 2 // 3
        start, stop = ((box[corner - axis] * op.scale).fenced() - op.aligned / 2 for corner in (1, 3))
        step = (stop - start if op.aligned else maths.maximum(stop - start, 1)) / op.bins[axis]
        samples = k.integer(op.samples) if op.samples else (-maths.floor(-step)).to_int().at_most(MOST_SAMPLES)
        count = Variable(k.integer(0))
        with k.loop(samples) as sample:
            place = start + (step * (bin.to_float() + (sample.to_float() + 0.5) / samples.to_float())).fenced()
            with k.when((place >= -1) & (place <= size.to_float())):
                place = maths.minimum(maths.maximum(place, 0), (size - 1).to_float())
                low = place.to_int().at_most(size - 1)
                share = place - low.to_float()
                for pixel, weight in ((low, 1 - share), ((low + 1).at_most(size - 1), share)):
                    with k.when(weight > 0):
                        self.pixels[count.value], self.weights[count.value] = pixel, weight / samples.to_float()
                        count.value += 1
        self.count = count.value


def roi_align(
    k: Kernel,
    op: ops.RoiAlign,
    fixed_channels: int | None,
    /,
    x: Floats,
    boxes: Floats,
    numbers: Ints,
    y: Floats,
    alarm: Int,
    regions: Int,
    batch: Int,
    height: Int,
    width: Int,
    given_channels: Int,
) -> None:
    channels, (rows, columns) = fixed_channels or given_channels, op.bins

    def blend_vectors(channel: Index, counts: list[Index]) -> None:
        totals: list[Variable[Float]] = [Variable(k.vector(0)) for _ in counts]
        with k.loop(down.count) as i, k.loop(across.count) as j:
            source = image + (down.pixels[i] * width + across.pixels[j]) * channels + channel
            weight = down.weights[i] * across.weights[j]
            for vector, (total, count) in enumerate(zip(totals, counts, strict=True)):
                total.value = source.load(vector * k.lanes, count).multiply_add(weight, total.value)
        for vector, (total, count) in enumerate(zip(totals, counts, strict=True)):
            y.store((unit * columns + column) * channels + channel + vector * k.lanes, total.value, count)

    with k.share(regions * rows) as unit:
        region, row = divmod(unit, rows)
        box, number = boxes + region * 4, numbers[region]
        k.alarm_if(~number.within(batch), alarm)
        image, down = x + number * height * width * channels, _Taps(k, op, 0, box, row, height)
        with k.when(number.within(batch)), k.loop(columns) as column:
            across, group = _Taps(k, op, 1, box, column, width), SIDE_BY_SIDE * k.lanes
            grouped = channels // group * group
            with k.loop(0, grouped, group) as channel:
                blend_vectors(channel, [k.lanes] * SIDE_BY_SIDE)
            for skip, count in k.vectors(channels - grouped):
                blend_vectors(grouped + skip, [count])


@lowers(ops.RoiAlign, when=is_2d_channels_last)
def lower_roi_align(
    plan: Plan, op: ops.RoiAlign, x: TensorRef, boxes: TensorRef, numbers: TensorRef, y: TensorRef
) -> None:
    # A box is taken to be no larger than the map.
    samples = [op.samples or size // bins + 1 for size, bins in zip(x.shape[1:3], op.bins, strict=True)]
    work = product((8, *samples, *y.shape[:3], plan.vectors(y.shape[3])))
    kernel, arguments = plan.compile(roi_align, op, fixed(x.shape[-1])), (x, boxes, numbers, y, plan.alarm, y.shape[0])
    plan.launch(kernel, y.shape[0] * y.shape[1], work, *arguments, *x.shape, scratch=2 * _table_floats(op))


def _span(op: ops.RoiPool, axis: int, box: Floats, bin: Int, size: Int) -> list[Int]:
    """The first pixel of a bin along one axis, and the one after its last."""
    near, far, numbers = box[1 - axis], box[3 - axis], (bin.to_float(), (bin + 1).to_float())
    if op.kind == "position_mean":
        start, stop = (((maths.round_half_away(end) + more) * op.scale).fenced() for end, more in ((near, 0), (far, 1)))
        step = maths.maximum(stop - start, 0.1) / op.bins[axis]
        first, last = ((number * step).fenced() + start for number in numbers)
        bounds = maths.floor(first), -maths.floor(-last)
    else:
        start, stop = (maths.round_half_away(end * op.scale) for end in (near, far))
        step = maths.maximum(stop - start + 1, 1) / op.bins[axis]
        first, last = ((number * step).fenced() for number in numbers)
        bounds = maths.floor(first) + start, start - maths.floor(-last)
    return [bound.to_int().at_least(0).at_most(size) for bound in bounds]


def roi_pool(
    k: Kernel,
    op: ops.RoiPool,
    /,
    x: Floats,
    boxes: Floats,
    numbers: Ints,
    y: Floats,
    alarm: Int,
    regions: Int,
    batch: Int,
    height: Int,
    width: Int,
    channels: Int,
) -> None:
    rows, columns = op.bins

    def pixels() -> Iterator[Floats]:
        with k.loop(top, bottom) as i, k.loop(left, right) as j:
            yield x + ((number * height + i) * width + j) * channels

    def maxima(results: Floats) -> None:
        least = maths.where(area > 0, float(np.finfo(np.float32).min), 0).spread()
        for channel, count in k.vectors(channels):
            best = Variable(least)
            for pixel in pixels():
                items = pixel.load(channel, count)
                best.value = maths.where(items > best.value, items, best.value)
            results.store(channel, best.value, count)

    def means(results: Floats) -> None:
        with k.loop(kept) as channel:
            total = Variable(k.scalar(0))
            for pixel in pixels():
                total.value += pixel[(channel * rows + row) * columns + column]
            results[channel] = total.value / area.at_least(1).to_float()

    pool, kept = (maxima, channels) if op.kind == "max" else (means, channels // (rows * columns))
    with k.share(regions * rows) as unit:
        region, row = divmod(unit, rows)
        box, number = boxes + region * 4, numbers[region]
        k.alarm_if(~number.within(batch), alarm)
        top, bottom = _span(op, 0, box, row, height)
        with k.when(number.within(batch)), k.loop(columns) as column:
            left, right = _span(op, 1, box, column, width)
            area = (bottom - top).at_least(0) * (right - left).at_least(0)
            pool(y + (unit * columns + column) * kept)


def _pools_values(op: ops.RoiPool, *_: TensorType) -> bool:
    return is_2d_channels_last(op) and op.kind != "argmax"


@lowers(ops.RoiPool, when=_pools_values)
def lower_roi_pool(
    plan: Plan, op: ops.RoiPool, x: TensorRef, boxes: TensorRef, numbers: TensorRef, y: TensorRef
) -> None:
    sides = [size // bins + 2 for size, bins in zip(x.shape[1:3], op.bins, strict=True)]
    work = product((2, *sides, *y.shape[:3], plan.vectors(y.shape[3]) if op.kind == "max" else y.shape[3]))
    arguments = x, boxes, numbers, y, plan.alarm, y.shape[0], *x.shape
    plan.launch(plan.compile(roi_pool, op), y.shape[0] * y.shape[1], work, *arguments)
