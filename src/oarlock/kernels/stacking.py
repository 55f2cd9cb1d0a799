"""Lays a volume's slices side by side as channels, which makes a 3-D convolution a 2-D one."""

from __future__ import annotations

from oarlock.ir import Dim
from oarlock.jit import Int, Pointer
from oarlock.ops import Window
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef


def stack(
    k: Kernel,
    dtype: str,
    channels: int,
    /,
    x: Pointer,
    y: Pointer,
    batch: Int,
    depth: Int,
    height: Int,
    width: Int,
    windows: Int,
    taps: Int,
    stride: Int,
    gap: Int,
    before: Int,
) -> None:
    with k.share(batch * windows * height) as unit, k.loop(taps) as tap:
        image, row = divmod(unit, height)
        volume, window = divmod(image, windows)
        place, wide = window * stride + tap * gap - before, taps * channels
        source = x.as_items(dtype) + ((volume * depth + place) * height + row) * width * channels
        destination = y.as_items(dtype) + unit * width * wide + tap * channels
        for is_inside in (True, False):
            with k.when(place.within(depth) if is_inside else ~place.within(depth)), k.loop(width) as column:
                for channel, count in k.vectors(channels):
                    items = source.load(column * channels + channel, count) if is_inside else k.vector(0)
                    destination.store(column * wide + channel, items, count)


def stack_slices(plan: Plan, x: TensorRef, channels: int, window: Window, count: Dim) -> TensorRef:
    """An image for each of `count` places of the window along the first axis, with the channels of each tap in turn."""
    (batch, depth, height, width, _), taps = x.shape, window.sizes[0]
    y, before = plan.allocate(x.dtype, batch * count, height, width, taps * channels), window.padding(0, depth)[0]
    sizes = batch, depth, height, width, count, taps, window.strides[0], window.dilations[0], before
    kernel = plan.compile(stack, x.dtype.name, channels)
    plan.launch(kernel, batch * count * height, 4 * plan.vectors(y.size), x, y.writing(), *sizes)
    return y
