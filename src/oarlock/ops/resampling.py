"""Resizes pixels as the toolkits do. Most call OpenCV, which unlike Pillow doesn't smooth what it shrinks."""

from __future__ import annotations

import enum
import math
from typing import Literal, TypeAlias

import numpy as np

from oarlock.ir import Array
from oarlock.ops.resize import Alignment, Resize


class PillowFilter(enum.Enum):
    """With Pillow's numbers."""

    NEAREST = 0
    LANCZOS = 1
    BILINEAR = 2
    BICUBIC = 3
    BOX = 4
    HAMMING = 5


Method: TypeAlias = Literal["nearest", "linear", "cubic", "area", "lanczos"] | PillowFilter
"""One of OpenCV's, or one of Pillow's."""


def resample(pixels: Array, height: float, width: float, method: Method) -> Array:
    """A size with a fraction is rounded, but sets the step between samples, as OpenCV's `fx` and `fy` do."""
    size = max(1, round(height)), max(1, round(width))
    if size == pixels.shape[:2]:
        return pixels
    if isinstance(method, PillowFilter):
        from PIL import Image

        planes = list(map(Image.fromarray, pixels.transpose(2, 0, 1)))
        for rows_now in (len(pixels), size[0]):  # It rounds after each axis, and its releases differ in their order.
            planes = [plane.resize((size[1], rows_now), method.value) for plane in planes]
        return np.stack(list(map(np.asarray, planes)), axis=-1)
    scales = height / pixels.shape[0], width / pixels.shape[1]
    if method == "area" or method == "lanczos":
        rows_by = _mean_rows if method == "area" else _lanczos_rows
        result = rows_by(rows_by(pixels, size[0], scales[0]).swapaxes(0, 1), size[1], scales[1]).swapaxes(0, 1)
    elif method == "nearest":
        rows, columns = (np.arange(count) * (1 / scale) for count, scale in zip(size, scales, strict=True))
        result = pixels.take(rows.astype(int), 0, mode="clip").take(columns.astype(int), 1, mode="clip")
    else:
        resize = Resize(method, Alignment.EDGES, steps_by_scale=True, scales=scales, centres_lone_pixel=True)
        result = resize.evaluate_channels_first(pixels.transpose(2, 0, 1)[None], np.array(size))[0].transpose(1, 2, 0)
    return result.round().clip(0, 255).astype(np.uint8) if pixels.dtype == np.uint8 else result


def _lanczos_rows(pixels: Array, count: int, scale: float) -> Array:
    """Each new row comes from the eight old ones around it."""
    centres = (np.arange(count)[:, None] + 0.5) / scale - 0.5
    rows = np.floor(centres).astype(int) + np.arange(-3, 5)
    return _blend_rows(pixels, rows, np.sinc(rows - centres) * np.sinc((rows - centres) / 4))


def _mean_rows(pixels: Array, count: int, scale: float) -> Array:
    """Each new row is the mean of the old ones, by how much of each it covers."""
    edges = np.minimum(np.arange(count + 1)[:, None] / scale, len(pixels))
    rows = edges[:-1].astype(int) + np.arange(math.ceil(1 / scale) + 1)
    return _blend_rows(pixels, rows, (edges[1:] - rows).clip(0, 1) - (edges[:-1] - rows).clip(0, 1))


def _blend_rows(pixels: Array, rows: Array, weights: Array) -> Array:
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    taps = zip(rows.T, weights.T, strict=True)
    return np.asarray(sum(pixels.take(row, 0, mode="clip") * weight[:, None, None] for row, weight in taps))
