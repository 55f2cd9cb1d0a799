"""How a model wants its pictures, and what its outputs' numbers are called."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from PIL import Image

from oarlock.cli.pictures.preprocessing import Frame, Placement, Step
from oarlock.cli.pictures.text_lines import LineFinder
from oarlock.errors import InputError
from oarlock.frontends import Port
from oarlock.ir import Array
from oarlock.ir.reals import Number, Real
from oarlock.ops.pictures import Channels

Output: TypeAlias = Literal["features", "labels", "mask", "picture", "right-to-left text"]

SIZE_INPUTS = ("im_info", "im_shape", "im_size", "scale_factor")
"""What PaddleDetection's models take beside the picture, to give their boxes in its own coordinates."""


@dataclass(frozen=True)
class Recipe:
    channels: Channels
    steps: tuple[Step, ...] = ()
    labels: Sequence[str | None] = ()
    """Of classes, or the characters of a text recogniser."""
    threshold: float = 0.5
    """The least score of a box, or of a pixel in a mask."""
    output: Output | None = None
    """What the model is known to give, where its form wouldn't tell. Of `labels`, any number may apply at once."""
    lines: LineFinder | None = None
    """For a text detector."""

    def prepare(self, picture: Image.Image) -> Frame:
        pixels = np.atleast_3d(np.asarray(picture.convert("L") if self.channels == "grey" else picture))
        frame = Frame(pixels[..., ::-1] if self.channels == "BGR" else pixels, Placement.of(*pixels.shape[:2]))
        for step in self.steps:
            frame = step(frame)
        return frame


def picture_port(ports: Sequence[Port]) -> Port:
    others = [port for port in ports if port.name not in SIZE_INPUTS]
    if len(others) != 1 or (others[0].ranked and len(others[0].shape) != 4):
        names = ", ".join(repr(port.name) for port in ports)
        cut = ", or name --outputs that need no labels" * any(port.transform for port in ports)
        raise InputError(f"a picture can't fill the model's inputs ({names}). Give them in a .npy or .npz file{cut}")
    return others[0]


def has_channels_last(port: Port) -> bool:
    return port.ranked and port.shape[1] not in (1, 3) and port.shape[3] in (1, 3)


def inputs_of(frame: Frame, ports: Sequence[Port]) -> dict[str, Array]:
    return {port.name: _input(frame, port)[None].astype(port.dtype, order="C") for port in ports}


def _input(frame: Frame, port: Port) -> Array:
    if port.name in SIZE_INPUTS:
        return np.array([float(Real.of(number)) for number in size_input(port, frame.placement)])
    return frame.pixels if has_channels_last(port) else frame.pixels.transpose(2, 0, 1)


def size_input(port: Port, placement: Placement) -> Sequence[Number]:
    """One of `SIZE_INPUTS`. The models of Paddle 1 have other meanings for these names, and other lengths."""
    match port.name, port.shape[-1:]:
        case "im_info", _:
            return *placement.size, placement.scale[1]
        case "im_shape", (3,):
            return *placement.original, 1
        case "im_shape", _:
            return placement.resized
        case "im_size", _:
            return placement.original
        case "scale_factor", (4,):
            return placement.scale[::-1] * 2
    return placement.scale
