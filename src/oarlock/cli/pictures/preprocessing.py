"""The steps from a picture to a model's input. Sizes are a height and a width, and messages give WIDTHxHEIGHT."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from oarlock.errors import InputError
from oarlock.ir import Array, Dim, ShapeError, ceil_divide, claim_memory, ensure, maximum, select
from oarlock.ir.reals import Number, Real, larger
from oarlock.ops.pictures import Resizing
from oarlock.ops.resampling import Method, resample

Size: TypeAlias = tuple[int, int]
Sides: TypeAlias = tuple[Dim, Dim]
"""A size that only a run of an export may know."""


@dataclass(frozen=True)
class Placement:
    """A picture's size on its way to the model, and where its points have gone: to `point * scale - offset`."""

    size: Sides
    original: Sides
    resized: Sides
    """Without padding."""
    scale: tuple[Real, Real] = (Real.of(1), Real.of(1))
    offset: Sides = (0, 0)
    has_levels: Dim = True
    """Whether its pixels are still bytes, which resizing rounds to. Padding makes floats of them."""

    @staticmethod
    def of(height: Dim, width: Dim) -> Placement:
        return Placement((height, width), (height, width), (height, width))


class Frame:
    """A picture as the model gets it, with its placement in plain numbers."""

    def __init__(self, pixels: Array, placement: Placement) -> None:
        self.pixels, self.placement = pixels, placement
        """The pixels have height, width and channels."""
        sizes = placement.size, placement.original, placement.resized, placement.offset
        self.size, self.original, self.resized, self.offset = cast("tuple[Size, ...]", sizes)
        self.scale = float(placement.scale[0]), float(placement.scale[1])


def describe_size(size: Sides) -> str:
    return f"{size[1]}x{size[0]}"


def _claim(frame: Frame, size: Sides) -> Size:
    height, width = cast("Size", size)
    claim_memory(height * width * frame.pixels.shape[2] * np.dtype(np.float64).itemsize)
    return height, width


@dataclass(frozen=True)
class ResizeStep:
    goal: str
    """The rule, in words."""
    rule: Callable[[Real, Real], tuple[Number, Number]]
    method: Method = "linear"
    tiny: int = 0
    """A picture whose sides are less than this on average is first padded to it."""

    def resizing(self, before: Placement) -> Resizing:
        is_tiny = self.tiny and sum(before.size) < 2 * self.tiny
        height, width = (select(is_tiny, maximum(side, self.tiny), side) for side in before.size)
        down, across = (larger(1, side).bits for side in self.rule(Real.of(height), Real.of(width)))
        return Resizing(height, width, down, across, select(is_tiny, False, before.has_levels))

    def place(self, before: Placement) -> Placement:
        resizing = self.resizing(before)
        down, across = (side / whole for side, whole in zip(resizing.wanted, resizing.canvas, strict=True))
        scale = before.scale[0] * down, before.scale[1] * across
        offset = (down * before.offset[0]).round(), (across * before.offset[1]).round()
        return Placement(resizing.size, before.original, resizing.size, scale, offset, resizing.rounds)

    def __call__(self, frame: Frame) -> Frame:
        resizing, after = self.resizing(frame.placement), self.place(frame.placement)
        _claim(frame, after.size)
        pixels = frame.pixels if resizing.canvas == frame.size else PadStep((self.tiny, self.tiny))(frame).pixels
        height, width = map(float, resizing.wanted)
        return Frame(resample(pixels, height, width, self.method), after)

    def __str__(self) -> str:
        method = self.method if isinstance(self.method, str) else f"Pillow's {self.method.name.lower()}"
        return f"resize to {self.goal} ({method})"


@dataclass(frozen=True)
class CropStep:
    size: Size

    def corner(self, size: Sides) -> Sides:
        top, left = ((whole - part) // 2 for whole, part in zip(size, self.size, strict=True))
        if not ensure(top >= 0, left >= 0):
            raise ShapeError(f"a picture of {describe_size(size)} has no centre of {describe_size(self.size)}")
        return top, left

    def place(self, before: Placement) -> Placement:
        top, left = self.corner(before.size)
        offset = before.offset[0] + top, before.offset[1] + left
        return replace(before, size=self.size, resized=self.size, offset=offset)

    def __call__(self, frame: Frame) -> Frame:
        top, left = cast("Size", self.corner(frame.size))
        return Frame(frame.pixels[top : top + self.size[0], left : left + self.size[1]], self.place(frame.placement))

    def __str__(self) -> str:
        return f"crop the centre {describe_size(self.size)}"


@dataclass(frozen=True)
class PadStep:
    """Below and to the right, up to a least size and to a multiple."""

    size: Size = (0, 0)
    multiple: int = 1
    fill: tuple[float, ...] = (0,)

    def place(self, before: Placement) -> Placement:
        sides = map(maximum, before.size, self.size)
        height, width = (ceil_divide(side, self.multiple) * self.multiple for side in sides)
        return replace(before, size=(height, width), has_levels=False)

    def __call__(self, frame: Frame) -> Frame:
        after, channels = self.place(frame.placement), frame.pixels.shape[2]
        pixels = np.full((*_claim(frame, after.size), channels), by_channel(self.fill, channels, "padding"), np.float32)
        pixels[: frame.size[0], : frame.size[1]] = frame.pixels
        return Frame(pixels, after)

    def __str__(self) -> str:
        goal = describe_size(self.size) if any(self.size) else f"a multiple of {self.multiple}"
        return f"pad to {goal} with {_describe(self.fill)}"


@dataclass(frozen=True)
class NormalizeStep:
    """`(pixel * scale - mean) / std`. A mean picture of another size counts by the mean of each channel."""

    scale: float = 1
    mean: tuple[float, ...] | Array = (0,)
    std: tuple[float, ...] = (1,)

    def place(self, before: Placement) -> Placement:
        return replace(before, has_levels=False)

    def __call__(self, frame: Frame) -> Frame:
        channels = frame.pixels.shape[2]
        centred = frame.pixels * np.float32(self.scale) - by_channel(self.mean_at(frame.size), channels, "mean")
        return Frame(centred / by_channel(self.std, channels, "std"), self.place(frame.placement))

    def undo(self, pixels: Array) -> Array:
        return np.asarray((pixels * self.std + self.mean_at(pixels.shape[:2])) / self.scale)

    def mean_at(self, size: tuple[int, ...]) -> Array:
        mean = np.asarray(self.mean)
        return mean.mean(axis=(0, 1)) if mean.ndim == 3 and mean.shape[:2] != size else mean

    def __str__(self) -> str:
        divisor = round(1 / self.scale, 3)
        text = "pixel" if self.scale == 1 else f"pixel / {divisor:g}" if divisor % 1 == 0 else f"pixel * {self.scale:g}"
        if np.any(self.mean):
            text += f" - {_describe(self.mean) if isinstance(self.mean, tuple) else 'the mean picture'}"
        if set(self.std) != {1}:
            text = f"({text}) / {_describe(self.std)}"
        return "levels from 0 to 255" if text == "pixel" else text


Step: TypeAlias = ResizeStep | CropStep | PadStep | NormalizeStep


def by_channel(numbers: ArrayLike, channels: int, name: str) -> Array:
    array = np.asarray(numbers, np.float32)
    if array.shape[-1] not in (1, channels):
        raise InputError(f"the {name} has {array.shape[-1]} channels, but the model takes {channels}")
    return array


def _describe(numbers: tuple[float, ...]) -> str:
    return f"{numbers[0]:g}" if len(set(numbers)) == 1 else f"[{', '.join(f'{number:g}' for number in numbers)}]"
