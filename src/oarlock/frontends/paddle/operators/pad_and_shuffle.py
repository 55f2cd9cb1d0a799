"""Padding, and moving blocks of items between channels, space and time."""

from __future__ import annotations

import math
from typing import cast

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.creation import fill_value
from oarlock.frontends.paddle.operators.tensors import lod_if_rows_stay
from oarlock.ir import FLOAT32, INT64, Value
from oarlock.ops import TO_THE_END, Emitter, PadMode, Window
from oarlock.ops.compositions.axes import regroup

MOST_FOLDED_TAPS = 4096
PAD_MODES: dict[str, PadMode] = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "edge",
    "replicate": "edge",
    "circular": "wrap",
}


def _pad(g: Emitter, op: Operator, widths: Value, pairs: list[int | None], value_name: str) -> None:
    """`pairs` tells for each axis which pair of the widths is its own, if any. A stated negative width crops."""
    x, count = op.input(), len(pairs) - pairs.count(None)
    widths = g.integers([g.reshape(widths, [2 * count]), 0, 0])
    places = [2 * (count if pair is None else pair) for pair in pairs]
    before, after = (g.take(widths, g.integers([place + side for place in places])) for side in (0, 1))
    padding, fill = ops.Pad(op.choice("mode", "constant", PAD_MODES)), fill_value(g, op, x.type.dtype, value_name)
    if (known := g.evaluate_now(widths)) is None or (known >= 0).all():
        y = g.apply(padding, x, before, after, fill)
    else:
        y = g.apply(padding, x, g.relu(before), g.relu(after), fill)
        offsets, sizes = g.relu(g.multiply(before, -1)), g.add(g.shape(x), g.add(before, after))
        y = g.apply(ops.Crop(tuple(range(len(pairs)))), y, offsets, sizes)
    op.output(y, lod=lod_if_rows_stay(g, op, y))


@imports("pad")
def pad(g: Emitter, op: Operator) -> None:
    widths = op.ints("paddings")
    _pad(g, op, g.integers(widths), list(range(len(widths) // 2)), "pad_value")


@imports("pad2d", "pad3d")
def pad_images(g: Emitter, op: Operator) -> None:
    spatial, value_name = ([0, 1], "pad_value") if op.type == "pad2d" else ([2, 1, 0], "value")
    pairs = [None, None, *spatial] if op.channel_axis() == 1 else [None, *spatial, None]
    _pad(g, op, op.integers("Paddings", "paddings"), pairs, value_name)


@imports("pad_constant_like")
def pad_constant_like(g: Emitter, op: Operator) -> None:
    x, y = op.input(), op.input("Y")
    x.type.dims(y.type.rank, "X")
    missing, filler = g.subtract(g.shape(x), g.shape(y)), op.attribute("pad_value", 0.0)
    op.output(
        g.apply(ops.Pad(), y, g.integers([0] * y.type.rank), missing, g.number(filler, y.type.dtype)), lod=op.lod()
    )


def _pixel_patterns(op: Operator) -> tuple[str, str]:
    """An image with its blocks of y by x pixels in the channels, and with them in space."""
    return ("n cyx h w", "n c hy wx") if op.channel_axis() == 1 else ("n h w cyx", "n hy wx c")


@imports("pixel_shuffle")
def pixel_shuffle(g: Emitter, op: Operator) -> None:
    factors = dict.fromkeys("yx", op.attribute("upscale_factor", 1))
    op.output(regroup(g, op.input(), factors, *_pixel_patterns(op)))


@imports("pixel_unshuffle")
def pixel_unshuffle(g: Emitter, op: Operator) -> None:
    factors = dict.fromkeys("yx", op.attribute("downscale_factor", 1))
    op.output(regroup(g, op.input(), factors, *reversed(_pixel_patterns(op))))


@imports("shuffle_channel", "channel_shuffle")
def shuffle_channel(g: Emitter, op: Operator) -> None:
    groups = op.attribute("group" if op.type == "shuffle_channel" else "groups", 1)
    patterns = ("n gc h w", "n cg h w") if op.channel_axis() == 1 else ("n h w gc", "n h w cg")
    op.output(regroup(g, op.input(), {"g": groups}, *patterns))


@imports("space_to_depth")
def space_to_depth(g: Emitter, op: Operator) -> None:
    """Darknet's reorg: it moves the items from depth to space, and then states the opposite shape."""
    x, factors = op.input(), dict.fromkeys("yx", op.attribute("blocksize", 2))
    shape = g.shape(regroup(g, x, factors, "n c hy wx", "n cyx h w"))
    op.output(g.reshape(regroup(g, x, factors, "n yxc h w", "n c hy wx"), shape), lod=op.lod())


@imports("temporal_shift")
def temporal_shift(g: Emitter, op: Operator) -> None:
    x, frames, axis = op.input(), op.attribute("seg_num", 1), 2 if op.channel_axis() == 1 else 4
    clips = g.apply(ops.Unflatten(0, (-1, frames)), x)
    shifted = g.multiply(g.cast(g.size(clips, axis), FLOAT32), op.attribute("shift_ratio", 0.25))
    first, second = g.cast(shifted, INT64), g.cast(g.multiply(shifted, 2), INT64)
    one_frame, zero = g.integers([0, 1, 0, 0, 0]), g.number(0, x.type.dtype)
    earlier, later = (
        g.slice(g.apply(ops.Pad(), part, one_frame, one_frame, zero), 1, start, start + frames)
        for part, start in ((g.slice(clips, axis, 0, first), 0), (g.slice(clips, axis, first, second), 2))
    )
    joined = g.concat(axis, earlier, later, g.slice(clips, axis, second, TO_THE_END))
    op.output(g.reshape(joined, g.shape(x)), lod=op.lod())


def _patch_window(op: Operator) -> Window:
    sizes, paddings = op.ints("kernel_sizes"), op.ints("paddings")
    if len(sizes) != 2:
        raise ModelError(f"expected 2 kernel sizes, but got {list(sizes)}")
    return Window(sizes, op.ints("strides"), op.ints("dilations"), paddings[:2], paddings[2:])


@imports("fold")
def fold(g: Emitter, op: Operator) -> None:
    """Adds up patches where they overlap: a transposed convolution in which each tap has a channel of its own."""
    x, window, image = op.input(), _patch_window(op), op.ints("output_sizes")
    x.type.dims(3, "X")
    if len(image) != 2:
        raise ModelError(f"expected 2 output sizes, but got {list(image)}")
    taps = math.prod(window.sizes)
    if taps > MOST_FOLDED_TAPS:
        raise UnsupportedError(f"its patches have {taps} pixels, and at most {MOST_FOLDED_TAPS} are folded")
    if window.before != window.after:
        raise UnsupportedError("its paddings differ between the two sides")
    grid = [cast(int, window.count(axis, size)) for axis, size in enumerate(image)]
    by_tap = g.apply(ops.Unflatten(1, (-1, taps)), x)
    by_channel = g.reshape(by_tap, [g.sizes(by_tap, 0, 3), *grid])
    weights = g.constant(np.eye(taps).reshape(taps, 1, *window.sizes), x.type.dtype)
    planes = g.apply(ops.ConvTranspose(window, output_size=image), g.apply(ops.Flatten(0, 1), by_channel), weights)
    op.output(g.reshape(planes, [g.sizes(by_channel, 0, 2), *image]), "Y")


@imports("unfold")
def unfold(g: Emitter, op: Operator) -> None:
    x, window = op.input(), _patch_window(op)
    grid, _ = g.apply_all(ops.PatchGrid(window), g.shape(x))
    rows = g.apply(ops.Patches(window), x, grid)
    op.output(g.transpose(g.reshape(rows, [g.size(x, 0), -1, g.size(rows, 1)]), (0, 2, 1)), "Y")
