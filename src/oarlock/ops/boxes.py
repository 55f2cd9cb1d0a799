"""Operators on bounding boxes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oarlock.ir import Array, Op, ShapeError, TensorType
from oarlock.ops.sequences import sequence_spans


@dataclass(frozen=True)
class BoxClip(Op):
    """Clips [x1, y1, x2, y2] boxes to their image, as it was before scaling.

    Operands: the boxes, a row of [height, width, scale] for each image, and the offsets of each image's boxes,
    without which there is one image.
    """

    def infer(self, boxes: TensorType, images: TensorType, *offsets: TensorType) -> TensorType:
        count, columns = images.dims(2, "the image info")
        if columns != 3:
            raise ShapeError(f"the image info must be [N, 3] (height, width, scale), but is {images}")
        if boxes.dtype.kind != "f" or boxes.rank < 2 or boxes.shape[-1] != 4:
            raise ShapeError(f"the boxes must be floats of shape [..., 4], but are {boxes}")
        groups = offsets[0].shape[0] - 1 if offsets else 1
        if groups > count:
            raise ShapeError(f"the boxes belong to {groups} images, but the image info is {images}")
        return TensorType(boxes.dtype, boxes.shape)

    def evaluate(self, boxes: Array, images: Array, *offsets: Array) -> Array:
        clipped = np.empty_like(boxes)
        spans = sequence_spans(offsets[0], len(boxes)) if offsets else [slice(None)]
        for span, (height, width, scale) in zip(spans, images, strict=False):
            last = np.floor((np.array([width, height, width, height]) / scale).astype(np.float64) + 0.5) - 1
            clipped[span] = np.maximum(np.minimum(boxes[span], last), 0)
        return clipped
