"""Pooling. What ONNX's operators don't cover gathers each window, one axis after the other."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from oarlock import ops
from oarlock.ir import INT32, INT64, UNKNOWN, Value, all_known
from oarlock.ops import Divisor, Rounding, Window
from oarlock.writers.onnx import windows
from oarlock.writers.onnx.rarities import OverhangingPool
from oarlock.writers.onnx.translator import Translator, translates

translates(ops.Pool, OverhangingPool, ops.AdaptivePool)(windows.channels_first)


@translates(ops.Pool)
def pool(g: Translator, op: ops.Pool, x: Value) -> Value | None:
    window, image = op.window, x.type.dims(op.spatial_rank + 2)[2:]
    pads = windows.fixed_pads(window, image)
    if not pads or any(max(widths) >= size for *widths, size in zip(*pads, window.sizes, strict=True)):
        return None
    before, after = pads
    call = partial(g.call, kernel_shape=window.sizes, strides=window.strides)
    if op.kind == "max":
        return call("MaxPool", x, pads=before + after)
    if op.divisor is Divisor.INSIDE or (op.divisor is Divisor.PADDED and not any(before)):
        return call("AveragePool", x, pads=before + after)
    beyond = [last - first for first, last in zip(before, after, strict=True)]
    if (op.divisor is Divisor.WINDOW or max(beyond) <= 0) and (all_known(image) or not _may_overhang(window, pads)):
        return call("AveragePool", x, pads=before + after, count_include_pad=1)
    if op.divisor is Divisor.PADDED and min(beyond) >= 0:
        # A `Pad` in front would be plainer, but ONNX Runtime 1.20 merges the two wrongly.
        mean = partial(call, "AveragePool", shape=(UNKNOWN,) * (op.spatial_rank + 2), count_include_pad=1)
        counted = g.expand(g.number(1, x.type.dtype), [1, 1, g.add(g.sizes(x, 2), g.multiply(g.integers(before), 2))])
        return g.divide(mean(x, pads=before + after), mean(counted, pads=[0] * len(beyond) + beyond))
    return None


def _may_overhang(window: Window, pads: tuple[list[int], list[int]]) -> bool:
    """Whether a window can be larger than the padded image."""
    truncates = window.rounding in (Rounding.TRUNCATE, Rounding.TRUNCATE_UP)
    axes = zip(window.sizes, window.strides, *pads, strict=True)
    return truncates and any(stride > 1 and size > 1 + before + after for size, stride, before, after in axes)


@translates(ops.AdaptivePool)
def adaptive_pool(g: Translator, op: ops.AdaptivePool, x: Value) -> Value | None:
    image, rank = x.type.dims(op.spatial_rank + 2)[2:], op.spatial_rank
    if set(op.counts) == {1}:
        return g.call("GlobalMaxPool" if op.kind == "max" else "GlobalAveragePool", x)
    if all_known(image) and not any(map(int.__mod__, image, op.counts)):
        sizes = tuple(map(int.__floordiv__, image, op.counts))
        return g.apply(ops.Pool(op.kind, Window(sizes, sizes, (1,) * rank, (0,) * rank, (0,) * rank)), x)
    return None


@translates(ops.Pool, OverhangingPool, ops.AdaptivePool)
def gathered_pool(g: Translator, op: ops.Pool | ops.AdaptivePool, x: Value) -> Value:
    divisors = g.constant(1, INT64)
    for axis in range(2, op.spatial_rank + 2):
        places, is_inside, counted = _windows(g, op, x, axis)
        items = g.take(x, places, axis)
        if op.kind == "max":
            x = g.reduce("max", g.where(is_inside, items, float(np.finfo(x.type.dtype).min)), axis + 1)
        else:
            x, divisors = g.reduce("sum", g.where(is_inside, items, 0), axis + 1), g.multiply(divisors, counted)
    return x if op.kind == "max" else g.divide(x, g.cast(divisors, x.type.dtype))


@translates(ops.MaximumPositions)
def maximum_positions(g: Translator, op: ops.MaximumPositions, x: Value) -> Value:
    assert isinstance(op.pooling, ops.Pool | ops.AdaptivePool)
    image = g.sizes(x, 2)
    positions = g.expand(g.reshape(g.count_up(g.reduce("prod", image, 0)), image), g.shape(x))
    for axis in reversed(range(2, op.pooling.spatial_rank + 2)):
        places, is_inside, _ = _windows(g, op.pooling, x, axis)
        items = g.where(is_inside, g.take(x, places, axis), -math.inf)
        best = g.apply(ops.ArgBest(axis + 1, keep_dims=True), items)
        chosen = g.apply(ops.GatherAt(axis + 1), g.take(positions, places, axis), best)
        x, positions = g.reduce("max", items, axis + 1), g.apply(ops.Squeeze((axis + 1,)), chosen)
    return g.cast(g.where(g.less(-math.inf, x), positions, -1), INT32)


def _windows(g: Translator, op: ops.Pool | ops.AdaptivePool, x: Value, axis: int) -> tuple[Value, Value, Value]:
    """Along one axis: a row of places for each window, whether each is part of it, and what its sum is divided by."""
    size = g.size(x, axis)
    if isinstance(op, ops.AdaptivePool):
        parts = op.counts[axis - 2]
        starts = g.divide(g.multiply(g.count_up(parts), size), parts)
        stops = g.divide(g.add(g.multiply(g.add(g.count_up(parts), 1), size), parts - 1), parts)
        divisors = g.subtract(stops, starts)
        steps = g.count_up(g.reduce("max", divisors, 0))
    else:
        window, (before, _) = op.window, windows.padding(g, op.window, axis - 2, size)
        numbers = g.count_up(windows.count(g, window, axis - 2, size))
        starts = g.subtract(g.multiply(numbers, window.strides[axis - 2]), before)
        stops, steps = g.add(starts, window.sizes[axis - 2]), g.count_up(window.sizes[axis - 2])
        divisors = {
            Divisor.INSIDE: g.subtract(g.minimum(stops, size), g.maximum(starts, 0)),
            Divisor.PADDED: g.subtract(g.minimum(stops, g.add(size, before)), starts),
            Divisor.WINDOW: g.subtract(stops, starts),
        }[op.divisor]
    places = g.add(g.unsqueeze(starts, 1), steps)
    is_inside = g.both(g.less(-1, places), g.less(places, g.unsqueeze(g.minimum(stops, size), 1)))
    later_axes = [-1] * (op.spatial_rank + 1 - axis)
    return (
        g.clip(places, 0, g.subtract(size, 1)),
        g.unsqueeze(is_inside, *later_axes),
        g.unsqueeze(divisors, *later_axes),
    )
