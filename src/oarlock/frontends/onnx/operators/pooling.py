"""Pooling over signals, images and volumes."""

from __future__ import annotations

import math
from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.halves import in_float32
from oarlock.frontends.onnx.levels import as_floats
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.windows import auto_pad, sliding_window, stated_window, swaps_padding
from oarlock.ir import INT64, Value, all_known
from oarlock.ops import Divisor, Emitter, Rounding, Window


def _window(node: Node, x: Value) -> Window:
    window = sliding_window(node, x, node.ints("kernel_shape"))
    rounds_up = node.attribute("ceil_mode", False) and not auto_pad(node).startswith("SAME")
    return replace(window, rounding=Rounding.CEIL, starts_inside=True) if rounds_up else window


def _suits_the_core(node: Node, window: Window) -> bool:
    return window.extents == window.sizes and not swaps_padding(node, window)


def _taps(g: Emitter, node: Node, window: Window, x: Value, axis: int) -> tuple[Value, Value, Value]:
    """Along an axis of `x`, a row for each window: the nearest pixels, which are inside, and which inside the padding.

    The last two broadcast against what the first gathers.
    """
    from oarlock.ops.decompositions import windows  # It takes a while to import, and few models come here.

    size, along = g.size(x, axis), axis - 2
    before, after = windows.padding(g, window, along, size)[:: -1 if swaps_padding(node, window) else 1]
    starts = g.subtract(g.affine(g.arange(windows.count(g, window, along, size)), window.strides[along]), before)
    places = g.add(g.unsqueeze(starts, 1), g.affine(g.arange(window.sizes[along]), window.dilations[along]))
    pixels, later_axes = g.clip(places, 0, g.add(size, -1)), [-1] * (len(window.sizes) - 1 - along)
    inside, in_padding = g.equal(pixels, places), g.less(places, g.add(size, after))
    return pixels, g.unsqueeze(inside, *later_axes), g.unsqueeze(in_padding, *later_axes)


def _gathered_sum(g: Emitter, node: Node, window: Window, x: Value, divisor: Divisor | None) -> Value:
    for axis in range(2, len(window.sizes) + 2):
        pixels, inside, in_padding = _taps(g, node, window, x, axis)
        x = g.reduce("sum", g.where(inside, g.take(x, pixels, axis), 0), axis + 1)
        if divisor:
            counted = g.cast(inside if divisor is Divisor.INSIDE else in_padding, x.type.dtype)
            x = g.divide(x, g.maximum(g.reduce("sum", counted, 1), 1))
    return x


def _gathered_maximum(g: Emitter, node: Node, window: Window, x: Value) -> tuple[Value, Value]:
    """Also gives where each stands in its channel. Going from the last axis to the first makes the earliest win."""
    image = g.sizes(x, 2)
    places = g.expand(g.arange(g.reduce("prod", image, 0), image), g.shape(x))
    for axis in reversed(range(2, len(window.sizes) + 2)):
        pixels, inside, _ = _taps(g, node, window, x, axis)
        items = g.where(inside, g.take(x, pixels, axis), -math.inf)
        best = g.apply(ops.ArgBest(axis + 1, keep_dims=True), items)
        places = g.apply(ops.GatherAt(axis + 1), g.take(places, pixels, axis), best)
        x, places = g.reduce("max", items, axis + 1), g.apply(ops.Squeeze((axis + 1,)), places)
    return x, places


@imports("MaxPool")
@in_float32
def max_pool(g: Emitter, node: Node) -> Results:
    x, by_columns = node.input(), node.attribute("storage_order", False)
    window, floats = _window(node, x), x if x.type.dtype.kind == "f" else as_floats(g, x)
    if _suits_the_core(node, window):
        y = g.apply(pool := ops.Pool("max", window), floats)
        places = g.cast(g.apply(ops.MaximumPositions(pool), floats), INT64) if node.wants(1) else y
    else:
        y, places = _gathered_maximum(g, node, window, floats)
    return g.cast(y, x.type.dtype), _indices(g, x, places, len(window.sizes), by_columns) if node.wants(1) else None


def _indices(g: Emitter, x: Value, places: Value, rank: int, by_columns: bool) -> Value:
    """From places in a channel to those in the whole tensor."""
    if by_columns:
        rest, places = places, g.number(0, INT64)
        for size in (g.size(x, axis) for axis in reversed(range(2, rank + 2))):
            places = g.add(g.multiply(places, size), g.elementwise("floor_remainder", rest, size))
            rest = g.divide(rest, size)
    planes = g.arange(g.multiply(g.size(x, 0), g.size(x, 1)), [g.sizes(x, 0, 2), *[1] * rank])
    return g.add(places, g.multiply(planes, g.reduce("prod", g.sizes(x, 2), 0)))


def average(g: Emitter, node: Node, x: Value) -> Value:
    window = _window(node, x)
    divisor = Divisor.PADDED if node.attribute("count_include_pad", False) else Divisor.INSIDE
    if _suits_the_core(node, window):
        if window.same:
            return g.apply(ops.Pool("mean", window, Divisor.WINDOW if divisor is Divisor.PADDED else divisor), x)
        if divisor is Divisor.INSIDE or window.before == window.after:
            return g.apply(ops.Pool("mean", window, divisor), x)
        if not window.starts_inside:
            return g.apply(ops.Pool("mean", replace(window, rounding=Rounding.FLOOR), Divisor.WINDOW), x)
    if (
        divisor is Divisor.PADDED
        and window.starts_inside
        and window.extents != window.sizes
        and _may_overhang(window, x)
    ):
        raise UnsupportedError("ONNX and its runtime disagree on what a dilated window that overhangs is divided by")
    return _gathered_sum(g, node, window, x, divisor)


def _may_overhang(window: Window, x: Value) -> bool:
    image, inside = x.type.dims(len(window.sizes) + 2)[2:], replace(window, rounding=Rounding.TRUNCATE)
    return max(window.strides) > 1 and not (
        all_known(image) and window.counts(tuple(image)) == inside.counts(tuple(image))
    )


@imports("AveragePool")
@in_float32
def average_pool(g: Emitter, node: Node) -> Results:
    return average(g, node, node.input())


def pool_globally(g: Emitter, kind: ops.PoolKind, x: Value) -> Value:
    if x.type.known_shape is None:
        rows = g.reshape(x, [g.sizes(x, 0, 2), -1])
        return g.reshape(g.reduce(kind, rows, 2), g.concat(0, g.sizes(x, 0, 2), g.minimum(g.sizes(x, 2), 1)))
    x.type.axis(1)
    return g.apply(ops.AdaptivePool(kind, (1,) * (x.type.rank - 2)), x) if x.type.rank > 2 else x


@imports("GlobalAveragePool", "GlobalMaxPool")
@in_float32
def global_pool(g: Emitter, node: Node) -> Results:
    return pool_globally(g, "max" if node.type == "GlobalMaxPool" else "mean", node.input())


@imports("LpPool", "GlobalLpPool")
@in_float32
def lp_pool(g: Emitter, node: Node) -> Results:
    x, order = node.input(), node.attribute("p", 2)
    if order < 1:
        raise ModelError(f"p must be positive, but is {order}")
    powers = g.elementwise("power", g.elementwise("abs", x), order)
    if node.type == "GlobalLpPool":
        sums = g.multiply(pool_globally(g, "mean", powers), g.cast(g.reduce("prod", g.sizes(x, 2), 0), x.type.dtype))
    elif _suits_the_core(node, window := _window(node, x)):
        sums = g.affine(g.apply(ops.Pool("mean", window, Divisor.WINDOW), powers), math.prod(window.sizes))
    else:
        sums = _gathered_sum(g, node, window, powers, None)
    return g.elementwise("power", sums, 1 / order)


@imports("MaxUnpool")
def max_unpool(g: Emitter, node: Node) -> Results:
    x, window = node.input(0), stated_window(node, node.ints("kernel_shape"))
    rank = len(window.sizes)
    x.type.dims(rank + 2)
    overlaps = [window.reach(axis, 0) - window.before[axis] - window.after[axis] for axis in range(rank)]
    image = g.add(g.multiply(g.sizes(x, 2), g.integers(window.strides)), g.integers(overlaps))
    shape = g.expect(node.optional(2) or g.integers([g.sizes(x, 0, 2), image]), [rank + 2], "output_shape")
    zeros = g.reshape(g.expand(g.number(0, x.type.dtype), shape), [-1])
    places, items = g.reshape(node.input(1), [-1]), g.reshape(x, [-1])
    return g.reshape(g.apply(ops.ScatterAt(along=0, from_end=False), zeros, places, items), shape)
