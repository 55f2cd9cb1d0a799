"""Convolutions and matrix products. A bias is an `add` that follows."""

from __future__ import annotations

from dataclasses import field
from typing import cast

import numpy as np

from oarlock.ir import (
    FLOAT32,
    UNKNOWN,
    Array,
    Dim,
    Op,
    Shape,
    ShapeError,
    TensorType,
    claim_memory,
    ensure,
    ensure_equal,
)
from oarlock.ops.elementwise import broadcast, common_dtype
from oarlock.ops.window import ImageOp, Window


def _as_floats(*levels: Array) -> list[Array]:
    return [x.astype(FLOAT32) for x in levels]


class _Filtering(ImageOp):
    window: Window
    groups: int = 1
    on_levels: bool = field(default=False, kw_only=True)
    """As for `MatMul`."""

    def infer(self, x: TensorType, *others: TensorType) -> TensorType:
        return super().infer(TensorType(FLOAT32, x.known_shape) if self.on_levels else x, *others)

    def evaluate(self, x: Array, *others: Array) -> Array:
        return super().evaluate(*_as_floats(x, *others) if self.on_levels else (x, *others))

    @property
    def spatial_rank(self) -> int:
        return len(self.window.sizes)

    def filter_shape(self, weights: TensorType) -> Shape:
        """The two channel counts of the weights."""
        first, second, *sizes = weights.dims(self.spatial_rank + 2, "the filter")
        if not ensure_equal(sizes, self.window.sizes):
            raise ShapeError(f"the filter {weights} doesn't have a window of {list(self.window.sizes)}")
        if self.groups < 1 or first % self.groups != 0 or first < 1 or second < 1:
            raise ShapeError(f"the filter {weights} can't be split into {self.groups} groups")
        return first, second


class Conv(_Filtering):
    """The weights are [output channels, input channels of a group, *window]."""

    def image_shape(self, image: Shape, weights: TensorType) -> Shape:
        outputs, inputs = self.filter_shape(weights)
        if not ensure(image[0] == inputs * self.groups):
            raise ShapeError(f"the filter takes {inputs * self.groups} channels, but the input has {image[0]}")
        return (outputs, *self.window.counts(image[1:]))

    def evaluate_channels_first(self, x: Array, weights: Array) -> Array:
        counts = cast("tuple[int, ...]", self.window.counts(x.shape[2:]))
        padded, batch, pixels = self.window.pad(x, counts), len(x), int(np.prod(counts))
        grouped = weights.reshape(self.groups, -1, *weights.shape[1:])
        y = np.zeros((batch, self.groups, grouped.shape[1], pixels), x.dtype)
        for tap, met in self.window.taps(counts):
            y += grouped[tap].copy() @ padded[met].reshape(batch, self.groups, weights.shape[1], pixels)
        return y.reshape(batch, len(weights), *counts)


class ConvTranspose(_Filtering):
    """The weights are [input channels, output channels of a group, *window]. The window's padding is cut off."""

    extra: tuple[int, ...] = ()
    """Added to the end of each axis of the result."""
    output_size: tuple[int, ...] = ()
    """Chooses among the image sizes that the matching convolution takes to the input's size."""

    def count(self, axis: int, size: Dim) -> Dim:
        if size is UNKNOWN:
            return UNKNOWN
        least = self.window.reach(axis, size) - sum(self.window.padding(axis, size))
        count = self.output_size[axis] if self.output_size else least + (self.extra[axis] if self.extra else 0)
        choices = max(self.window.strides[axis], self.window.dilations[axis])
        if not ensure(size >= 1, count >= 1, count - least >= 0, count - least < choices):
            raise ShapeError(f"an image size of {size} can't give an output size of {count}")
        return count

    def image_shape(self, image: Shape, weights: TensorType) -> Shape:
        inputs, outputs = self.filter_shape(weights)
        if not ensure(image[0] == inputs):
            raise ShapeError(f"the filter takes {inputs} channels, but the input has {image[0]}")
        if not {len(self.extra), len(self.output_size)} <= {0, self.spatial_rank}:
            raise ShapeError(f"the output size and padding need {self.spatial_rank} items")
        return (outputs * self.groups, *(self.count(axis, size) for axis, size in enumerate(image[1:])))

    def evaluate_channels_first(self, x: Array, weights: Array) -> Array:
        channels, *counts = cast("tuple[int, ...]", self.image_shape(x.shape[1:], TensorType.of(weights)))
        batch, image = len(x), x.shape[2:]
        starts = [self.window.padding(axis, size)[0] for axis, size in enumerate(image)]
        whole = [max(self.window.reach(axis, size), starts[axis] + counts[axis]) for axis, size in enumerate(image)]
        claim_memory(TensorType(x.dtype, (batch, channels, *whole)).claimed_bytes)
        y = np.zeros((batch, channels, *whole), x.dtype)
        grouped = weights.reshape(self.groups, -1, *weights.shape[1:])
        pixels = x.reshape(batch, self.groups, grouped.shape[1], int(np.prod(image)))
        for tap, met in self.window.taps(image):
            y[met] += (grouped[tap].swapaxes(1, 2).copy() @ pixels).reshape(batch, channels, *image)
        return y[:, :, *(slice(start, start + count) for start, count in zip(starts, counts, strict=True))]


class MatMul(Op):
    """NumPy's `matmul`."""

    on_levels: bool = False
    """Whether the weights are int8 or int16, and the first operand int8 or float32. The result is then float32."""

    def infer(self, a: TensorType, b: TensorType) -> TensorType:
        if a.rank == 0 or b.rank == 0 or not ensure(a.shape[-1] == b.shape[max(b.rank - 2, 0)]):
            raise ShapeError(f"can't multiply {a} by {b}")
        columns = b.shape[-1:] if b.rank > 1 else ()
        dtype = FLOAT32 if self.on_levels else common_dtype([a, b])
        return TensorType(dtype, (*broadcast([a.shape[:-2], b.shape[:-2]]), *a.shape[-2:-1], *columns))

    def evaluate(self, a: Array, b: Array) -> Array:
        return np.asarray(np.matmul(*_as_floats(a, b)) if self.on_levels else a @ b)
