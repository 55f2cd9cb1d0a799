"""Layers that several frameworks have, built from core operators."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock import ops
from oarlock.ir import INT64, DType, Value
from oarlock.ops import Alignment, Emitter, Window


def convolve_patches(g: Emitter, x: Value, weights: Value, window: Window, groups: int) -> Value:
    """A product with gathered patches, for a filter whose size only running the model tells, as in Siamese trackers.

    The window's own sizes don't count. Channels come first.
    """
    rank, before, after = len(window.sizes), g.integers(window.before), g.integers(window.after)
    if window.same:
        before, after = same_padding(g, x, g.sizes(weights, 2), window)
    widths = (g.integers([0, 0, side]) for side in (before, after))
    x = g.apply(ops.Pad(), x, *widths, g.number(0, x.type.dtype))
    counts: list[Value] = []
    for axis in reversed(range(rank)):
        size, stride, dilation = g.size(weights, axis + 2), window.strides[axis], window.dilations[axis]
        room = g.subtract(g.size(x, axis + 2), g.affine(size, dilation, 1 - dilation))
        room = g.apply(ops.Check("the image is too small for the filter"), g.less(-1, room), room)
        counts.insert(0, g.add(g.divide(room, stride), 1))
        taps = g.unsqueeze(g.affine(g.arange(size), dilation), 1)
        x = g.take(x, g.add(taps, g.affine(g.arange(counts[0]), stride)), axis + 2)
    x = g.transpose(x, (0, 1, *range(2, 2 * rank + 2, 2), *range(3, 2 * rank + 2, 2)))
    rows = g.apply(ops.Unflatten(0, (groups, -1)), g.apply(ops.Flatten(1), weights))
    patches = g.reshape(x, [g.size(x), groups, g.size(rows, 2), g.reduce("prod", g.integers(counts), 0)])
    return g.reshape(g.apply(ops.MatMul(), rows, patches), [g.size(x), g.size(weights), *counts])


def same_padding(g: Emitter, x: Value, sizes: Value, window: Window) -> tuple[Value, Value]:
    """The lesser and the greater half of what `Window.same` pads each axis by, if the window has these sizes."""
    overhang = g.elementwise("floor_remainder", g.add(g.sizes(x, 2), -1), g.integers(window.strides))
    total = g.relu(g.subtract(g.multiply(g.add(sizes, -1), g.integers(window.dilations)), overhang))
    return g.divide(total, 2), g.divide(g.add(total, 1), 2)


def deformed_convolution(
    g: Emitter, x: Value, weights: Value, offsets: Value, mask: Value | None, window: Window, groups: int, parts: int
) -> Value:
    """Samples each window's taps into a tile of a larger image, which a plain convolution crosses tile by tile.

    The channels move in so many `parts`.
    """
    rank, batch, channels = len(window.sizes), g.sizes(x, 0, 1), g.sizes(x, 1, 2)
    images = g.multiply(batch, parts)
    if parts > 1:  # Channels that move alike become an image of their own.
        x = g.apply(ops.Flatten(0, 1), g.apply(ops.Unflatten(1, (parts, -1)), x))

    moves = _tiled(g, offsets, images, window, rank)
    places = g.apply(ops.Elementwise("add", broadcasts=False), _resting_places(g, x, window), moves)
    across_first = g.apply(ops.Slice((-1,), (-1,)), places, g.integers([rank - 1]), g.integers([-rank - 1]))
    tiles = g.apply(ops.Sample("linear", Alignment.ORIGIN, axis_count=rank), x, across_first)
    if mask:
        tiles = g.multiply(tiles, g.transpose(_tiled(g, mask, images, window, 1), (0, rank + 1, *range(1, rank + 1))))
    if parts > 1:
        tiles = g.reshape(tiles, [batch, channels, g.sizes(tiles, 2)])
    by_tile = Window(window.sizes, window.sizes, (1,) * rank, (0,) * rank, (0,) * rank)
    return g.apply(ops.Conv(by_tile, groups), tiles, weights)


def _tiled(g: Emitter, maps: Value, images: Value, window: Window, depth: int) -> Value:
    """From `depth` channels a tap to [images, rows of taps, columns of taps, depth]."""
    rank = len(window.sizes)
    maps.type.dims(rank + 2, "each offset and mask")
    by_tap = g.reshape(maps, [images, *window.sizes, depth, g.sizes(maps, 2)])
    pairs = (axis for tap in range(1, rank + 1) for axis in (rank + 1 + tap, tap))
    tiles = g.transpose(by_tap, (0, *pairs, rank + 1))
    for axis in reversed(range(1, 2 * rank, 2)):
        tiles = g.apply(ops.Flatten(axis, axis + 1), tiles)
    return tiles


def _resting_places(g: Emitter, x: Value, window: Window) -> Value:
    """The row and the column that each tap of a plain convolution reads, laid out as `_tiled` does."""
    places, dtype, rank = None, x.type.dtype, len(window.sizes)
    for axis, (stride, extent) in enumerate(zip(window.strides, window.extents, strict=True)):
        # As for a plain convolution, a window that overhangs by less than a stride still counts.
        room = g.add(g.sizes(x, axis + 2, axis + 3), window.before[axis] + window.after[axis] - extent)
        starts = g.multiply(g.arange(g.add(g.divide(room, stride), 1)), stride)
        taps = g.constant(np.arange(0, extent, window.dilations[axis]) - window.before[axis], INT64)
        line = g.cast(g.add(g.reshape(starts, [-1, 1]), taps), dtype)
        line = g.multiply(g.reshape(line, [-1, *[1] * (rank - axis)]), g.constant(np.eye(rank)[axis], dtype))
        places = g.add(places, line) if places else line
    assert places
    return g.expand(places, [g.sizes(x, 0, 1), *[1] * (rank + 1)])


def affine_grid(g: Emitter, theta: Value, shape: Value, rank: int, aligns_corners: bool) -> Value:
    """Where a batch of affine maps takes each pixel of a batch of this shape, as `Sample` reads it."""
    batch, dtype = g.sizes(theta, 0, 1), theta.type.dtype
    sizes = g.slice(g.cast(g.reshape(shape, [rank + 2]), INT64), 0, 2, rank + 2)
    counts = g.cast(g.integers([g.slice(sizes, 0, axis, axis + 1) for axis in reversed(range(rank))]), dtype)
    steps = g.add(counts, -1)
    from_centre = g.subtract(g.multiply(coordinates(g, sizes, rank, dtype), 2), steps)
    points = g.reshape(g.divide(from_centre, g.maximum(steps, 1) if aligns_corners else counts), [-1, rank])
    columns = g.transpose(g.reshape(theta, [batch, rank, rank + 1]), (0, 2, 1))
    moved = g.add(g.apply(ops.MatMul(), points, g.slice(columns, 1, 0, rank)), g.slice(columns, 1, rank, rank + 1))
    return g.reshape(moved, [batch, sizes, rank])


def coordinates(g: Emitter, sizes: Value, axis_count: int, dtype: DType) -> Value:
    """The position of each pixel of an image, as [*sizes, coordinates] with the last axis's coordinate first."""
    total = g.number(0, dtype)
    for axis, unit in enumerate(np.eye(axis_count)[::-1]):
        line = g.arange(g.slice(sizes, 0, axis, axis + 1))
        along = g.reshape(g.cast(line, dtype), [-1, *[1] * (axis_count - axis)])
        total = g.add(total, g.multiply(along, g.constant(unit, dtype)))
    return total


def cubic_weight(g: Emitter, distance: Value, slope: float) -> Value:
    """Keys' convolution kernel."""
    near = g.add(g.multiply(g.affine(distance, slope + 2, -slope - 3), g.multiply(distance, distance)), 1)
    far = g.affine(g.multiply(g.add(g.multiply(g.add(distance, -5), distance), 8), distance), slope, -4 * slope)
    return g.where(g.less(distance, 1), near, g.where(g.less(distance, 2), far, 0))


def moments(g: Emitter, rows: Value) -> tuple[Value, Value]:
    """The mean and the variance along the last axis."""
    centred = g.subtract(rows, g.apply(ops.Reduce("mean", (-1,), keep_dims=True), rows))
    return g.reduce("mean", rows, -1), g.reduce("mean", g.multiply(centred, centred), -1)


def recurrent_layer(
    g: Emitter, cell: ops.Recurrent, x: Value, lengths: Value, parameters: Sequence[Value], others: Sequence[Value]
) -> tuple[Value, ...]:
    """Takes the input's and the state's weights, a row a result, and their biases. `others` end the cell's operands."""
    input_weights, hidden_weights = (g.transpose(matrix, [1, 0]) for matrix in parameters[:2])
    input_bias, hidden_bias = (g.reshape(bias, [len(cell.gates), -1]) for bias in parameters[2:])
    if isinstance(cell, ops.Gru) and cell.resets_product:
        # The reset gate scales the candidate's hidden bias, so that one can't join the input's.
        others = [g.slice(hidden_bias, 0, 2, 3), *others]
        hidden_bias = g.multiply(hidden_bias, g.constant([[1], [1], [0]], x.type.dtype))
    projected = g.add(g.apply(ops.MatMul(), x, input_weights), g.reshape(g.add(input_bias, hidden_bias), [-1]))
    return g.apply_all(cell, projected, lengths, hidden_weights, *others)
