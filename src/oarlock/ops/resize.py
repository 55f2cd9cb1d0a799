"""Resampling of images."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from oarlock.ir import UNKNOWN, Array, Shape, ShapeError, TensorType
from oarlock.ops.window import ImageOp

ResizeMethod = Literal["nearest", "linear"]


class Alignment(enum.Enum):
    """What the pixel grids of the operand and the result have in common."""

    ORIGIN = enum.auto()
    """The centre of the first pixel."""
    CORNERS = enum.auto()
    """The centres of the first and the last pixel."""
    EDGES = enum.auto()
    """The image's outer edges."""


@dataclass(frozen=True)
class Resize(ImageOp):
    """The second operand holds the result's image size if it is an integer vector, and scale factors otherwise."""

    method: ResizeMethod
    alignment: Alignment
    axis_count: int = 2
    steps_by_scale: bool = False
    """Whether a scale factor itself sets the step between samples, and not the ratio of the rounded sizes."""

    shape_operands = slice(1, None)

    @property
    def spatial_rank(self) -> int:
        return self.axis_count

    def image_shape(self, image: Shape, target: TensorType) -> Shape:
        sizes: Shape = (UNKNOWN,) * self.axis_count
        if target.dtype.kind != "f":
            sizes = target.integers()
        elif target.value is not None:
            scaled = zip(image[1:], self._scales(target.value), strict=True)
            sizes = tuple(int(np.float32(size) * scale) if isinstance(size, int) else size for size, scale in scaled)
        if len(sizes) != self.axis_count or any(size < 1 for size in (*sizes, *image[1:])):
            raise ShapeError(f"can't resize an image of {list(image[1:])} to {list(sizes)}")
        return (image[0], *sizes)

    def _scales(self, target: Array) -> Array:
        if target.size not in (1, self.axis_count) or not np.isfinite(target).all():
            raise ShapeError(f"expected 1 or {self.axis_count} finite scale factors, but got {target.tolist()}")
        return np.resize(target.astype(np.float32), self.axis_count)

    def samples(self, image: Sequence[int], target: Array) -> list[tuple[Array, Array, Array]]:
        """For each axis: the two pixels that each result lies between, and the weight of the second."""
        counts = cast("tuple[int, ...]", self.image_shape((1, *image), TensorType.of(target))[1:])
        by_scale = self.steps_by_scale and target.dtype.kind == "f" and counts != tuple(image)
        scales = self._scales(target) if by_scale else [None] * self.axis_count
        return [self._sample_axis(*axis) for axis in zip(image, counts, scales, strict=True)]

    def _sample_axis(self, size: int, count: int, scale: np.float32 | None) -> tuple[Array, Array, Array]:
        # Single precision throughout, since the frameworks' roundings decide which pixel is the nearest.
        if count == 1:
            step = np.float32(0)
        elif self.alignment is Alignment.CORNERS:
            step = np.float32(size - 1) / np.float32(count - 1)
        else:
            step = np.float32(size) / np.float32(count) if scale is None else np.float32(1) / scale
        places: Array = np.arange(count, dtype=np.float32)
        places = np.maximum((places + 0.5) * step - 0.5, 0) if self.alignment is Alignment.EDGES else places * step
        if self.method == "nearest" and self.alignment is not Alignment.ORIGIN:
            places = places.astype(np.float64) + 0.5
        first = np.minimum(places.astype(np.int64), size - 1)
        return first, np.minimum(first + 1, size - 1), (places - first).astype(np.float32)

    def evaluate_channels_first(self, x: Array, target: Array) -> Array:
        for axis, (first, second, weight) in enumerate(self.samples(x.shape[2:], target), 2):
            if self.method == "nearest":
                x = x.take(first, axis)
            else:
                share = weight.reshape(-1, *[1] * (x.ndim - axis - 1))
                x = x.take(first, axis) * (1 - share) + x.take(second, axis) * share
        return x
