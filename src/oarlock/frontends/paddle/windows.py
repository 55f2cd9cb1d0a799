"""How Paddle's convolutions and poolings state their window and their layout."""

from __future__ import annotations

from oarlock.errors import ModelError
from oarlock.frontends.paddle.operator import Operator
from oarlock.ops import Layout, Window

_PADDING_ALGORITHMS = {"EXPLICIT": "EXPLICIT", "": "EXPLICIT", "SAME": "SAME", "VALID": "VALID"}


def spatial_rank(op: Operator) -> int:
    return 3 if "3d" in op.type else 2


def image_layout(op: Operator, attribute: str = "data_format") -> Layout:
    return Layout.CHANNELS_FIRST if op.channel_axis(attribute) == 1 else Layout.CHANNELS_LAST


def image_axes(layout: Layout, count: int) -> tuple[int, ...]:
    first = 2 if layout is Layout.CHANNELS_FIRST else 1
    return tuple(range(first, first + count))


def sliding_window(op: Operator, sizes: tuple[int, ...]) -> Window:
    if len(sizes) != spatial_rank(op):
        raise ModelError(f"the window must have {spatial_rank(op)} sizes, but is {list(sizes)}")
    ones, zeros = (1,) * len(sizes), (0,) * len(sizes)
    strides, dilations, paddings = op.ints("strides", ones), op.ints("dilations", ones), op.ints("paddings", zeros)
    match op.choice("padding_algorithm", "EXPLICIT", _PADDING_ALGORITHMS):
        case "SAME":
            return Window(sizes, strides, ones, zeros, zeros, same=True)
        case "VALID":
            paddings = zeros
    if len(paddings) == 2 * len(sizes):
        return Window(sizes, strides, dilations, paddings[::2], paddings[1::2])
    return Window(sizes, strides, dilations, paddings, paddings)
