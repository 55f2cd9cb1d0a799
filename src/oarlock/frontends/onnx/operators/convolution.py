"""Plain, transposed and deformable convolution."""

from __future__ import annotations

from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.halves import in_float32
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.windows import auto_pad, filter_sizes, sliding_window, stated_window, swaps_padding
from oarlock.ir import Value, all_known
from oarlock.ops import Emitter, Window
from oarlock.ops.compositions.layers import convolve_patches, deformed_convolution, same_padding


def _positive(node: Node, name: str) -> int:
    if (count := node.attribute(name, 1)) < 1:
        raise ModelError(f"{name} must be positive, but is {count}")
    return count


def with_bias(g: Emitter, y: Value, bias: Value | None) -> Value:
    return g.add(y, g.align(bias, y, 1)) if bias else y


def _padded(g: Emitter, x: Value, before: ops.Integers, after: ops.Integers) -> Value:
    widths = (g.integers([0, 0, g.integers(side)]) for side in (before, after))
    return g.apply(ops.Pad(), x, *widths, g.number(0, x.type.dtype))


def convolve(g: Emitter, node: Node, x: Value, weights: Value) -> Value:
    groups, shape = _positive(node, "group"), weights.type.known_shape
    if shape and not all_known(shape[2:]) and not node.has("kernel_shape"):
        window = stated_window(node, (1,) * (len(shape) - 2))
        if (mode := auto_pad(node)).startswith("SAME"):
            less, more = same_padding(g, x, g.sizes(weights, 2), window)
            x = _padded(g, x, less, more) if mode == "SAME_UPPER" else _padded(g, x, more, less)
        return convolve_patches(g, x, weights, window, groups)
    window = sliding_window(node, x, filter_sizes(node, weights))
    if swaps_padding(node, window):
        less, more = same_padding(g, x, g.integers(window.sizes), window)
        x, window = _padded(g, x, more, less), replace(window, same=False)
    return g.apply(ops.Conv(window, groups), x, weights)


@imports("Conv")
@in_float32
def conv(g: Emitter, node: Node) -> Results:
    return with_bias(g, convolve(g, node, node.input(0), node.input(1)), node.optional(2))


@imports("ConvTranspose")
@in_float32
def conv_transpose(g: Emitter, node: Node) -> Results:
    x, weights, mode = node.input(0), node.input(1), auto_pad(node)
    window = stated_window(node, filter_sizes(node, weights))
    rank = len(window.sizes)
    extra, wanted = node.ints("output_padding") or (0,) * rank, node.ints("output_shape")[-rank:]
    if len(extra) != rank or len(wanted) not in (0, rank):
        raise ModelError(f"output_padding and output_shape need {rank} items")
    op, image = ops.ConvTranspose(window, _positive(node, "group"), extra), x.type.dims(rank + 2)[2:]
    if not wanted and not mode.startswith("SAME"):
        return with_bias(g, g.apply(op, x, weights), node.optional(2))

    op = replace(op, window=replace(window, before=(0,) * rank, after=(0,) * rank))
    if not wanted:
        surplus = [max(window.extents[axis] + extra[axis] - window.strides[axis], 0) for axis in range(rank)]
    elif all_known(image):
        surplus = [window.reach(axis, image[axis]) + extra[axis] - wanted[axis] for axis in range(rank)]
    if (wanted and not all_known(image)) or min(surplus) < 0:
        return with_bias(g, _cut_to(g, g.apply(op, x, weights), wanted, mode), node.optional(2))
    less, more = tuple(total // 2 for total in surplus), tuple(total - total // 2 for total in surplus)
    before, after = (less, more) if mode == "SAME_UPPER" else (more, less)
    op = replace(op, window=replace(window, before=before, after=after))
    return with_bias(g, g.apply(op, x, weights), node.optional(2))


def _cut_to(g: Emitter, y: Value, wanted: tuple[int, ...], mode: str) -> Value:
    """Cuts an image's surplus off both ends of each axis, or makes up for a shortfall with zeros at the far end."""
    sizes = g.integers(wanted)
    surplus = g.subtract(g.sizes(y, 2), sizes)
    starts = g.divide(g.relu(g.add(surplus, int(mode != "SAME_UPPER"))), 2)
    y = _padded(g, y, [0] * len(wanted), g.relu(g.multiply(surplus, -1)))
    return g.apply(ops.Crop(tuple(range(2, len(wanted) + 2))), y, starts, sizes)


@imports("DeformConv")
@in_float32
def deform_conv(g: Emitter, node: Node) -> Results:
    x, weights, offsets, mask = node.input(0), node.input(1), node.input(2), node.optional(4)
    window = stated_window(node, filter_sizes(node, weights))
    counts = _positive(node, "group"), _positive(node, "offset_group")
    return with_bias(g, deformed_convolution(g, x, weights, offsets, mask, window, *counts), node.optional(3))


@imports("Col2Im")
def col2im(g: Emitter, node: Node) -> Results:
    """Adds each patch's items to their pixels of the padded image, and cuts the padding off."""
    x, image, block = node.input(0), node.input(1), node.input(2)
    x.type.dims(3)
    if not isinstance(rank := image.type.dims(1, "image_shape")[0], int):
        raise UnsupportedError("the length of image_shape isn't known until the model runs")
    window = stated_window(node, (1,) * min(rank, 32))
    padded = g.add(image, g.add(g.integers(window.before), g.integers(window.after)))
    taps, starts = _patch_places(g, padded, g.expect(block, [rank], "block_shape"), window)
    places = g.reshape(g.add(g.unsqueeze(taps, 1), starts), [-1])
    x = g.expect(x, [-1, -1, g.size(starts)], "the input")
    channels = g.divide(g.size(x, 1), g.size(taps))
    items = g.transpose(g.reshape(x, [g.size(x), channels, g.size(places)]), (2, 0, 1))
    zeros = g.expand(g.number(0, x.type.dtype), [g.reduce("prod", padded, 0), g.size(x), channels])
    sums = g.apply(ops.ScatterAt(combination="add"), zeros, g.unsqueeze(places, 1), items)
    planes = g.reshape(g.transpose(sums, (1, 2, 0)), [g.size(x), channels, padded])
    return g.apply(ops.Crop(tuple(range(2, rank + 2))), planes, g.integers(window.before), image)


def _patch_places(g: Emitter, image: Value, block: Value, window: Window) -> tuple[Value, Value]:
    """In the flattened image: how far each tap lies from its patch's first, and where each patch starts."""
    taps = starts = g.integers([0])
    for axis, (stride, gap) in enumerate(zip(window.strides, window.dilations, strict=True)):
        size, width = g.take(image, axis), g.take(block, axis)
        count = g.add(g.elementwise("floor_divide", g.subtract(size, g.affine(width, gap, 1 - gap)), stride), 1)
        taps, starts = (
            g.reshape(g.add(g.unsqueeze(g.multiply(outer, size), 1), g.affine(g.arange(length), step)), [-1])
            for outer, length, step in ((taps, width, gap), (starts, count, stride))
        )
    return taps, starts
