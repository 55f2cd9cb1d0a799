"""Plain, transposed and deformable convolution."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.windows import image_axes, image_layout, sliding_window, spatial_rank
from oarlock.ir import INT64, Value
from oarlock.ops import Alignment, Emitter, Window


def _window_sizes(op: Operator) -> tuple[int, ...]:
    """Of a filter that is fed or computed, the declared ones are relied on, and the core operator checks them."""
    shape, declared = op.input("Filter").type.dims(spatial_rank(op) + 2, "the filter"), op.declared_shape("Filter")
    stated = declared if len(declared) == len(shape) else (-1,) * len(shape)
    return tuple(size if isinstance(size, int) else hint for size, hint in zip(shape[2:], stated[2:], strict=True))


def _filter_window(op: Operator) -> Window:
    if min(sizes := _window_sizes(op)) < 0:
        raise UnsupportedError("the filter's window size isn't known until the model runs")
    return sliding_window(op, sizes)


def _with_bias(g: Emitter, op: Operator, y: Value) -> Value:
    bias = op.optional("Bias")
    return g.add(y, g.align(bias, y, op.channel_axis())) if bias else y


@imports("conv2d", "depthwise_conv2d", "conv3d")
def conv(g: Emitter, op: Operator) -> None:
    if min(_window_sizes(op)) < 0:
        y = _with_open_window(g, op)
    else:
        convolve = ops.Conv(_filter_window(op), op.attribute("groups", 1), layout=image_layout(op))
        y = g.apply(convolve, op.input("Input"), op.input("Filter"))
    op.output(_with_bias(g, op, y), "Output", op.lod_before(releases.CONV_DROPS_LOD, "Input"))


def _with_open_window(g: Emitter, op: Operator) -> Value:
    """A product with gathered patches, for a filter whose size only running the model tells, as in Siamese trackers."""
    x, weights, rank, groups = op.input("Input"), op.input("Filter"), spatial_rank(op), op.attribute("groups", 1)
    window, is_last = sliding_window(op, (1,) * rank), op.channel_axis() == -1
    x.type.dims(rank + 2, "the input")
    if groups < 1:
        raise ModelError(f"groups must be positive, but is {groups}")
    x = g.transpose(x, (0, rank + 1, *range(1, rank + 1))) if is_last else x
    before, after = g.integers(window.before), g.integers(window.after)
    if window.same:
        overhang = g.elementwise("floor_remainder", g.add(g.sizes(x, 2), -1), g.integers(window.strides))
        total = g.relu(g.subtract(g.add(g.sizes(weights, 2), -1), overhang))
        before, after = g.divide(total, 2), g.divide(g.add(total, 1), 2)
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
    y = g.reshape(g.apply(ops.MatMul(), rows, patches), [g.size(x), g.size(weights), *counts])
    return g.transpose(y, (0, *range(2, rank + 2), 1)) if is_last else y


@imports("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
def conv_transpose(g: Emitter, op: Operator) -> None:
    x, weights, wanted = op.input("Input"), op.input("Filter"), op.integers("output_size")
    window, layout = _filter_window(op), image_layout(op)
    convolve = ops.ConvTranspose(window, op.attribute("groups", 1), op.ints("output_padding"), layout=layout)
    if (sizes := g.evaluate_now(wanted)) is not None:
        y = g.apply(replace(convolve, output_size=tuple(sizes.reshape(-1).tolist())), x, weights)
    else:
        largest = g.apply(replace(convolve, extra=tuple(stride - 1 for stride in window.strides)), x, weights)
        axes = image_axes(layout, len(window.sizes))
        y = g.apply(ops.Crop(axes), largest, g.integers([0] * len(axes)), wanted)
    op.output(_with_bias(g, op, y), "Output")


@imports("deformable_conv", "deformable_conv_v1")
def deformable_conv(g: Emitter, op: Operator) -> None:
    """Samples each window's taps into a tile of a larger image, which a plain convolution crosses tile by tile."""
    op.ignore("im2col_step")
    x, window, parts = op.input("Input"), _filter_window(op), op.attribute("deformable_groups", 1)
    if parts < 1:
        raise ModelError(f"deformable_groups must be positive, but is {parts}")
    batch, channels = g.sizes(x, 0, 1), g.sizes(x, 1, 2)
    images = g.multiply(batch, parts)
    if parts > 1:  # Channels that move alike become an image of their own.
        x = g.apply(ops.Flatten(0, 1), g.apply(ops.Unflatten(1, (parts, -1)), x))

    moves = _tiled(g, op.input("Offset"), images, window, 2)
    places = g.apply(ops.Elementwise("add", broadcasts=False), _resting_places(g, x, window), moves)
    across_first = g.apply(ops.Slice((-1,), (-1,)), places, g.integers([1]), g.integers([-3]))
    tiles = g.apply(ops.Sample("linear", Alignment.ORIGIN), x, across_first)
    if mask := op.optional("Mask"):
        tiles = g.multiply(tiles, g.transpose(_tiled(g, mask, images, window, 1), (0, 3, 1, 2)))
    if parts > 1:
        tiles = g.reshape(tiles, [batch, channels, g.sizes(tiles, 2)])

    convolve = ops.Conv(Window(window.sizes, window.sizes, (1, 1), (0, 0), (0, 0)), op.attribute("groups", 1))
    op.output(_with_bias(g, op, g.apply(convolve, tiles, op.input("Filter"))), "Output")


def _tiled(g: Emitter, maps: Value, images: Value, window: Window, depth: int) -> Value:
    """From `depth` channels a tap to [images, rows of taps, columns of taps, depth]."""
    maps.type.dims(4, "each offset and mask")
    by_tap = g.reshape(maps, [images, *window.sizes, depth, g.sizes(maps, 2)])
    tiles = g.transpose(by_tap, (0, 4, 1, 5, 2, 3))
    return g.apply(ops.Flatten(1, 2), g.apply(ops.Flatten(3, 4), tiles))


def _resting_places(g: Emitter, x: Value, window: Window) -> Value:
    """The row and the column that each tap of a plain convolution reads, laid out as `_tiled` does."""
    lines, dtype = [], x.type.dtype
    for axis, (stride, extent) in enumerate(zip(window.strides, window.extents, strict=True)):
        # As for a plain convolution, a window that overhangs by less than a stride still counts.
        room = g.add(g.sizes(x, axis + 2, axis + 3), window.before[axis] + window.after[axis] - extent)
        count = g.add(g.divide(room, stride), 1)
        starts = g.multiply(g.apply(ops.Range(), g.number(0, INT64), count, g.number(1, INT64)), stride)
        taps = g.constant(np.arange(0, extent, window.dilations[axis]) - window.before[axis], INT64)
        line = g.cast(g.add(g.reshape(starts, [-1, 1]), taps), dtype)
        lines.append(g.multiply(g.reshape(line, [-1, *[1] * (2 - axis)]), g.constant(np.eye(2)[axis], dtype)))
    return g.expand(g.add(*lines), [g.sizes(x, 0, 1), 1, 1, 1])
