"""Operators that make and clip boxes. A box is [x1, y1, x2, y2]."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock.ir import (
    UNKNOWN,
    Array,
    DType,
    Op,
    ShapeError,
    TensorType,
    ensure,
    select,
)
from oarlock.ops.elementwise import common_dtype
from oarlock.ops.sequences import sequence_spans


class PriorShape(NamedTuple):
    width: float
    height: float
    density: int | None = None
    """Spreads a square of this many boxes a side over the cell, whole pixels apart, in place of one at its centre."""


class Priors(Op):
    """The [height, width, boxes, 4] default boxes of a map, in pixels. Operands: the map's size and the image's."""

    shapes: tuple[PriorShape, ...]
    steps: tuple[float, float] | None
    """The pixels from one cell to the next, across and down. By default, the image's size over the map's."""
    centre: tuple[float, float]
    """Where the boxes stand in their cell, in steps across and down."""
    dtype: DType

    shape_operands = slice(None)

    def infer(self, size: TensorType, image_size: TensorType) -> TensorType:
        if len(size.integers()) != 2 or not ensure(image_size.dims(1, "the image's size")[0] == 2):
            raise ShapeError("the map and the image must each have 4 axes")
        densities = [1 if shape.density is None else shape.density for shape in self.shapes]
        if min(densities, default=0) < 1:
            raise ShapeError("there must be at least one box of each size")
        return TensorType(self.dtype, (*size.integers(), sum(density**2 for density in densities), 4))

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(self.dtype, (UNKNOWN, UNKNOWN, UNKNOWN, 4)),)

    def evaluate(self, size: Array, image_size: Array) -> Array:
        steps = np.array(self.steps or image_size[::-1] / size[::-1], self.dtype)
        cell = np.trunc(steps.mean())
        corners = []
        for width, height, density in self.shapes:
            shifts = [0] if density is None else (np.arange(density) + 0.5) * (cell // density) - cell / 2
            corners += [(x - width / 2, y - height / 2, x + width / 2, y + height / 2) for y in shifts for x in shifts]
        centres = (np.moveaxis(np.indices(size.tolist())[::-1], 0, -1) + self.centre) * steps
        return np.asarray(np.tile(centres, 2)[:, :, None] + corners, self.dtype)


class BoxClip(Op):
    """Clips boxes to their image, as it was before scaling.

    Operands: the boxes, a row of [height, width, scale] for each image, and the offsets of each image's boxes,
    without which there is one image.
    """

    def infer(self, boxes: TensorType, images: TensorType, *offsets: TensorType) -> TensorType:
        count, columns = images.dims(2, "the image info")
        if not ensure(columns == 3):
            raise ShapeError(f"the image info must be [N, 3] (height, width, scale), but is {images}")
        if boxes.dtype.kind != "f" or boxes.rank == 0 or not ensure(boxes.shape[-1] == 4):
            raise ShapeError(f"the boxes must be floats of shape [..., 4], but are {boxes}")
        groups = select(offsets[0].shape[0], offsets[0].shape[0] - 1, 1) if offsets else 1
        if boxes.rank == 1 and not ensure(groups <= 1):
            raise ShapeError(f"one box can't belong to {groups} images")
        if not ensure(groups <= count):
            raise ShapeError(f"the boxes belong to {groups} images, but the image info is {images}")
        return TensorType(common_dtype((boxes, images)), boxes.shape)

    def evaluate(self, boxes: Array, images: Array, *offsets: Array) -> Array:
        clipped = np.empty_like(boxes)
        spans = sequence_spans(offsets[0], len(boxes)) if offsets and len(offsets[0]) else [slice(None)]
        for span, (height, width, scale) in zip(spans, images, strict=False):
            last = np.floor((np.array([width, height, width, height]) / scale).astype(np.float64) + 0.5) - 1
            clipped[span] = np.maximum(np.where(last < boxes[span], last, boxes[span]), 0)
        return clipped
