"""Pooling over images and volumes."""

from __future__ import annotations

import math
from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.windows import image_axes, image_layout, sliding_window, spatial_rank
from oarlock.ir import INT64, Value
from oarlock.ops import Divisor, Emitter, Layout, Rounding
from oarlock.ops.compositions.curves import power

_SLIDING = ("strides", "paddings", "padding_algorithm", "ceil_mode", "exclusive", "dilations")


def _window(op: Operator, sizes: tuple[int, ...]) -> ops.Window:
    if set((window := sliding_window(op, sizes)).dilations) != {1}:
        raise UnsupportedError("its window is dilated")
    return window


def _pooling(op: Operator, kind: ops.PoolKind) -> ops.Pooling:
    layout, adaptive = image_layout(op), op.attribute("adaptive", False)
    if op.attribute("global_pooling", False):
        op.ignore("ksize", *_SLIDING)
        return ops.AdaptivePool(kind, (1,) * spatial_rank(op), layout=layout)
    sizes = op.known_integers("ksize")
    if adaptive:
        op.ignore(*_SLIDING)
        if len(sizes) != spatial_rank(op):
            raise ModelError(f"ksize must hold {spatial_rank(op)} sizes, but is {list(sizes)}")
        return ops.AdaptivePool(kind, sizes, layout=layout)
    rounding = Rounding.TRUNCATE_UP if op.attribute("ceil_mode", False) else Rounding.TRUNCATE
    inclusive = Divisor.PADDED if op.since(releases.CLIPPED_POOL_DIVISOR) else Divisor.WINDOW
    divisor = Divisor.INSIDE if op.attribute("exclusive", True) else inclusive
    return ops.Pool(kind, replace(_window(op, sizes), rounding=rounding), divisor, layout=layout)


@imports("pool2d", "pool3d")
def pool(g: Emitter, op: Operator) -> None:
    kind: ops.PoolKind = op.choice("pooling_type", "max", {"max": "max", "avg": "mean"})
    x, sizes = op.input(), op.integers("ksize")
    adaptive = op.attribute("adaptive", False) and not op.attribute("global_pooling", False)
    if adaptive and kind == "max":
        y = _first_maxima(g, op, x)
    elif adaptive and g.evaluate_now(sizes) is None:
        op.ignore(*_SLIDING)
        y = _mean_to_computed_size(g, x, sizes, image_layout(op))
    else:
        y = g.apply(_pooling(op, kind), x)
    op.output(y, lod=op.lod())


def _first_maxima(g: Emitter, op: Operator, x: Value) -> Value:
    """Here Paddle doesn't spread the windows: `ksize` is both their size and their number.

    Its API makes an adaptive maximum with `max_pool2d_with_index`, which does spread them.
    """
    op.ignore("ceil_mode", "exclusive")
    window, layout = _window(op, op.known_integers("ksize")), image_layout(op)
    reaches = tuple(window.reach(axis, count) for axis, count in enumerate(window.sizes))
    roomy = replace(window, before=(0,) * len(reaches), after=reaches, same=False)
    axes = image_axes(layout, len(reaches))
    y = g.apply(ops.Pool("max", roomy, layout=layout), x)
    return g.apply(ops.Crop(axes), y, g.integers([0] * len(axes)), g.integers(window.sizes))


def _mean_to_computed_size(g: Emitter, x: Value, counts: Value, layout: Layout) -> Value:
    """An adaptive average as two matrix products, for a size that only running the model tells."""
    counts = g.cast(g.reshape(counts, [2]), INT64)
    y = x if layout is Layout.CHANNELS_FIRST else g.transpose(x, (0, 3, 1, 2))
    for axis in (1, 0):
        count, size = g.slice(counts, 0, axis, axis + 1), g.sizes(y, 3, 4)
        # On a line of size * count units, a window takes the pixels that overlap it.
        length, zero = g.multiply(size, count), g.number(0, INT64)
        pixels, windows = g.apply(ops.Range(), zero, length, count), g.apply(ops.Range(), zero, length, size)
        lead = g.subtract(g.reshape(pixels, [size, 1]), windows)
        sides = g.less(lead, size), g.elementwise("greater", g.add(lead, count), 0)
        taken = g.cast(g.logical_and(*sides), x.type.dtype)
        shares = g.divide(taken, g.reduce("sum", taken, 0))
        y = g.transpose(g.apply(ops.MatMul(), y, shares), (0, 1, 3, 2))
    return y if layout is Layout.CHANNELS_FIRST else g.transpose(y, (0, 2, 3, 1))


@imports("lp_pool2d")
def lp_pool(g: Emitter, op: Operator) -> None:
    """As in Paddle, the items keep their signs, so an odd norm of negative ones is NaN."""
    op.ignore("pooling_type")
    x, order, mean = op.input(), op.attribute("norm_type", 0.0), _pooling(op, "mean")
    if order == 0:
        raise ModelError("norm_type can't be 0")
    if not isinstance(mean, ops.Pool):
        raise UnsupportedError("it is global or adaptive")
    if order == math.inf:
        op.output(g.apply(replace(mean, kind="max"), x))
    else:
        means = g.apply(replace(mean, divisor=Divisor.WINDOW), power(g, x, order))
        op.output(power(g, g.affine(means, math.prod(mean.window.sizes)), 1 / order))


@imports("max_pool2d_with_index", "max_pool3d_with_index")
def max_pool_with_index(g: Emitter, op: Operator) -> None:
    x, pooling = op.input(), _pooling(op, "max")
    op.output(g.apply(pooling, x))
    op.output(g.apply(ops.MaximumPositions(pooling), x), "Mask")


@imports("unpool", "unpool3d")
def unpool(g: Emitter, op: Operator) -> None:
    """Puts each item back where `max_pool2d_with_index` found it, in an image of zeros."""
    op.choice("unpooling_type", "max", {"max": None})
    op.choice("data_format", "NCHW", {"NCHW": None, "NCDHW": None})
    rank = spatial_rank(op)
    x, window, sizes = op.input(), sliding_window(op, op.ints("ksize")), op.integers("output_size")
    if (stated := g.evaluate_now(sizes)) is not None and not stated.any():
        overlaps = [window.sizes[axis] - window.strides[axis] - 2 * window.before[axis] for axis in range(rank)]
        sizes = g.add(g.multiply(g.sizes(x, 2), g.integers(window.strides)), g.integers(overlaps))
    shape = g.integers([g.sizes(x, 0, 2), g.reshape(sizes, [rank])])
    zeros = g.expand(g.number(0, x.type.dtype), shape)
    rows = [g.apply(ops.Flatten(2), image) for image in (zeros, op.input("Indices"), x)]
    op.output(g.reshape(g.apply(ops.ScatterAt(along=2, from_end=False), *rows), shape))
