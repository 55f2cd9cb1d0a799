"""Operators that cut regions of interest out of a batch of maps, and bring each to one size."""

from __future__ import annotations

import math
from typing import ClassVar, Literal, TypeAlias, cast

import numpy as np

from oarlock.ir import (
    INT64,
    Array,
    Shape,
    ShapeError,
    TensorType,
    claim_memory,
    ensure,
)
from oarlock.ops.functions import FUNCTIONS
from oarlock.ops.window import ImageOp, claim_resized

MOST_SAMPLES = 4096
"""Along one axis of a bin, so that an absurd box can't take for ever."""

RoiPoolKind: TypeAlias = Literal["max", "argmax", "position_mean"]

_round = FUNCTIONS["round_half_away"]


class RoiOp(ImageOp):
    """Operands: the maps, a row of coordinates for each region, and the number of each region's map."""

    bins: tuple[int, int]
    """The result's height and width."""
    scale: float
    """From the coordinates to the map's pixels."""

    columns: ClassVar[int] = 4

    @property
    def spatial_rank(self) -> int:
        return 2

    def image_shape(self, image: Shape, boxes: TensorType, numbers: TensorType) -> Shape:
        rows, columns = boxes.dims(2, "the regions")
        if boxes.dtype.kind != "f" or not ensure(columns == self.columns):
            raise ShapeError(f"the regions must be floats in {self.columns} columns, but are {boxes}")
        if numbers.dtype != INT64 or not ensure(numbers.dims(1, "the image numbers")[0] == rows):
            raise ShapeError(f"{rows} regions need as many image numbers, but got {numbers}")
        if not ensure(*(size >= 1 for size in (*self.bins, *image[1:]))) or not self.scale > 0:
            raise ShapeError(f"can't pool a map of {list(image[1:])} to {list(self.bins)} at a scale of {self.scale}")
        return (image[0], *self.bins)

    def infer(self, x: TensorType, *others: TensorType) -> TensorType:
        (batch, *image), (boxes, numbers) = super().infer(x, *others).shape, others
        if numbers.value is not None and numbers.value.size:
            for number in (int(numbers.value.min()), int(numbers.value.max())):
                if not ensure(number >= 0, number < batch):
                    raise ShapeError(f"a region belongs to image {number}, but the batch has {batch}")
        return TensorType(x.dtype, (boxes.dims(2)[0], *image))

    def evaluate_channels_first(self, x: Array, boxes: Array, numbers: Array) -> Array:
        channels = self.image_shape(x.shape[1:], TensorType.of(boxes), TensorType.of(numbers))[0]
        y = np.empty((len(boxes), *self.bins, cast("int", channels)), x.dtype)
        maps = np.ascontiguousarray(np.moveaxis(x, 1, -1))
        for row, (box, number) in enumerate(zip(boxes.astype(x.dtype), numbers, strict=True)):
            y[row] = self.cut(maps[number], box)
        return np.moveaxis(y, -1, 1)

    def cut(self, image: Array, box: Array) -> Array:
        """One region of one map. The map and the result have their channels last."""
        raise NotImplementedError


class RoiAlign(RoiOp):
    """The mean of bilinear samples in each bin. One that is over a pixel outside the map, or nowhere, counts as 0."""

    samples: int | None = None
    """Along each axis of a bin. By default, as many as it has pixels."""
    aligned: bool = False
    """Coordinates count from a pixel's corner and not its centre, and a region may be smaller than a pixel."""

    def image_shape(self, image: Shape, boxes: TensorType, numbers: TensorType) -> Shape:
        if self.samples is not None and not 0 < self.samples <= MOST_SAMPLES:
            raise ShapeError(f"can't take {self.samples} samples a bin")
        return super().image_shape(image, boxes, numbers)

    def cut(self, image: Array, box: Array) -> Array:
        left, top, right, bottom = box * self.scale - self.aligned / 2
        claim_resized(image, 0, self.bins[0])
        down, rows = self._weights(top, bottom, self.bins[0], image.shape[0])
        across, columns = self._weights(left, right, self.bins[1], image.shape[1])
        return np.asarray(across @ np.tensordot(down, image[np.ix_(rows, columns)], 1))

    def _weights(self, start: Array, stop: Array, bins: int, size: int) -> tuple[Array, Array]:
        """Along one axis: a row for each bin of the weights of the pixels that are read, and those pixels."""
        step = (stop - start if self.aligned else np.maximum(stop - start, 1)) / bins
        count = self.samples or (math.ceil(min(step, MOST_SAMPLES)) if step > 0 else 1)
        claim_memory(bins * (count + size) * INT64.itemsize)
        fractions = (np.arange(count, dtype=start.dtype) + 0.5) / count
        places = start + step * (np.arange(bins, dtype=start.dtype)[:, None] + fractions)
        inside = (places >= -1) & (places <= size) & bool(self.samples or step > 0)
        owners, places = np.nonzero(inside)[0], np.clip(places[inside], 0, size - 1)
        low = places.astype(INT64)
        weights = np.zeros((bins, size + 1))
        np.add.at(weights, (owners, low), low + 1 - places)
        np.add.at(weights, (owners, low + 1), places - low)
        pixels = np.flatnonzero(weights.any(0))
        return (weights[:, pixels] / count).astype(start.dtype), pixels


class RoiPool(RoiOp):
    """Pools the whole pixels that each bin touches. A bin outside the map gives 0.

    `argmax` gives where the maximum first stands among the map's pixels, or -1. `position_mean` averages other
    channels for each bin: they are ordered by the result's channel, then the bin.
    """

    kind: RoiPoolKind = "max"

    def image_shape(self, image: Shape, boxes: TensorType, numbers: TensorType) -> Shape:
        channels, *bins = super().image_shape(image, boxes, numbers)
        if self.kind == "argmax" and not ensure(image[1] * image[2] <= 2**24):
            raise ShapeError(f"floats can't number the pixels of a map of {list(image[1:])}")
        if self.kind != "position_mean":
            return (channels, *bins)
        if not ensure(channels % math.prod(self.bins) == 0):
            raise ShapeError(f"{channels} channels can't be shared among {list(self.bins)} bins")
        return (channels // math.prod(self.bins), *bins)

    def cut(self, image: Array, box: Array) -> Array:
        rows, columns = (self._spans(box[1 - axis :: 2], self.bins[axis], image.shape[axis]) for axis in (0, 1))
        if self.kind == "position_mean":
            image = image.reshape(*image.shape[:2], image.shape[2] // math.prod(self.bins), *self.bins)
        y = np.full((*self.bins, image.shape[2]), -1 if self.kind == "argmax" else 0, image.dtype)
        for i, j in np.ndindex(self.bins):
            window = image[rows[i], columns[j]]
            if not window.size:
                continue
            if self.kind == "max":
                y[i, j] = np.fmax.reduce(window, (0, 1), initial=np.finfo(np.float32).min)
            elif self.kind == "argmax":
                down, across = np.divmod(window.reshape(-1, window.shape[2]).argmax(0), window.shape[1])
                y[i, j] = (rows[i].start + down) * image.shape[1] + columns[j].start + across
            else:
                y[i, j] = window[..., i, j].mean((0, 1))
        return y

    def _spans(self, ends: Array, bins: int, size: int) -> list[slice]:
        counts = np.arange(bins + 1, dtype=ends.dtype)
        if self.kind == "position_mean":
            start, stop = (_round(ends) + np.arange(2, dtype=ends.dtype)) * self.scale
            edges, origin = counts * (np.maximum(stop - start, 0.1) / bins) + start, 0
        else:
            origin, last = _round(ends * self.scale)
            edges = counts * (np.maximum(last - origin + 1, 1) / bins)
        bounds = np.array([np.floor(edges[:-1]), np.ceil(edges[1:])]) + origin
        return list(map(slice, *np.fmin(np.fmax(bounds, 0), size).astype(INT64).tolist()))
