"""The geometry that convolution, pooling and patch extraction share."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import (
    UNKNOWN,
    Array,
    Dim,
    Op,
    Shape,
    ShapeError,
    TensorType,
    claim_memory,
    ensure,
    maximum,
    select,
)
from oarlock.lazy import lazy

LARGEST_SETTING = 2**32 - 1
"""As in the frameworks. It keeps the positions of windows within 64 bits."""


class Rounding(enum.Enum):
    """How a stride that doesn't divide the room for the window is counted."""

    TRUNCATE = enum.auto()
    """Towards zero, as C divides: a window that overhangs a small image by less than a stride still counts."""
    TRUNCATE_UP = enum.auto()
    """The same, after adding one less than the stride."""
    FLOOR = enum.auto()
    CEIL = enum.auto()


class Window(Frozen):
    """A window that slides over an image. Each tuple has an item for each spatial axis."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]
    same: bool = False
    """Pads so that the result has the image's size over the stride, in place of `before` and `after`."""
    rounding: Rounding = Rounding.TRUNCATE
    starts_inside: bool = False
    """Drops a last window that would start past the image."""

    def __post_init__(self) -> None:
        if len({len(part) for part in (self.sizes, self.strides, self.dilations, self.before, self.after)}) > 1:
            raise ShapeError(f"a window of {list(self.sizes)} needs a stride, dilation and padding for each axis")
        if min(self.sizes + self.strides + self.dilations, default=0) < 1:
            sizes, strides, dilations = map(list, (self.sizes, self.strides, self.dilations))
            raise ShapeError(f"the window {sizes}, strides {strides} and dilations {dilations} must be positive")
        if min(self.before + self.after) < 0:
            raise ShapeError(f"the paddings {list(self.before + self.after)} can't be negative")
        if (largest := max(self.sizes + self.strides + self.dilations + self.before + self.after)) > LARGEST_SETTING:
            raise ShapeError(f"{largest} is too large for a window's size, stride, dilation or padding")

    @lazy
    def extents(self) -> tuple[int, ...]:
        """The window's sizes, counting the gaps that dilation leaves."""
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.sizes, self.dilations, strict=True))

    @property
    def is_pointwise(self) -> bool:
        """Whether each result depends on just the pixel in its place."""
        return {*self.sizes, *self.strides} == {1} and not any(self.before + self.after)

    def along(self, axes: slice) -> Window:
        sizes, strides, dilations = self.sizes[axes], self.strides[axes], self.dilations[axes]
        before, after = self.before[axes], self.after[axes]
        return replace(self, sizes=sizes, strides=strides, dilations=dilations, before=before, after=after)

    @overload
    def padding(self, axis: int, size: int) -> tuple[int, int]: ...
    @overload
    def padding(self, axis: int, size: Dim) -> tuple[Dim, Dim]: ...
    def padding(self, axis: int, size: Dim) -> tuple[Dim, Dim]:
        if not self.same:
            return self.before[axis], self.after[axis]
        total = maximum(self.extents[axis] - 1 - (size - 1) % self.strides[axis], 0)
        return total // 2, total - total // 2

    def count(self, axis: int, size: Dim) -> Dim:
        """How many places the window takes along one axis."""
        if size is UNKNOWN:
            return UNKNOWN
        stride, (before, after) = self.strides[axis], self.padding(axis, size)
        room = size + before + after - self.extents[axis]
        if self.rounding in (Rounding.CEIL, Rounding.TRUNCATE_UP):
            room += stride - 1
        truncates = self.rounding in (Rounding.TRUNCATE, Rounding.TRUNCATE_UP)
        count = (room + select(truncates and room < 0, stride - 1, 0)) // stride + 1
        if self.starts_inside:
            count -= (count - 1) * stride >= size + before
        if not ensure(count >= 1, size >= 1):
            raise ShapeError(f"an image size of {size} is too small for a window of {self.extents[axis]}")
        return count

    def counts(self, image: Shape) -> Shape:
        return tuple(map(self.count, range(len(image)), image))

    @overload
    def reach(self, axis: int, count: int) -> int: ...
    @overload
    def reach(self, axis: int, count: Dim) -> Dim: ...
    def reach(self, axis: int, count: Dim) -> Dim:
        """The size that `count` windows cover."""
        return (count - 1) * self.strides[axis] + self.extents[axis]

    def taps(self, counts: Sequence[int]) -> Iterator[tuple[Any, Any]]:
        """An index for each place in the window, and one for the padded image's items that it meets as it slides."""
        for tap in np.ndindex(self.sizes):
            steps = zip(tap, self.dilations, self.strides, counts, strict=True)
            met = (slice(i * gap, i * gap + (n - 1) * stride + 1, stride) for i, gap, stride, n in steps)
            yield (..., *tap), (..., *met)

    def pad(self, x: Array, counts: Sequence[int]) -> Array:
        """A channels-first batch, with zeros wherever `counts` windows reach outside it."""
        widths = [(0, 0), (0, 0)]
        for axis, size in enumerate(x.shape[2:]):
            before = self.padding(axis, size)[0]
            widths.append((before, max(self.reach(axis, counts[axis]) - before - size, 0)))
        padded = tuple(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True))
        claim_memory(TensorType(x.dtype, padded).claimed_bytes)
        return np.pad(x, widths)


POINTWISE = Window((1, 1), (1, 1), (1, 1), (0, 0), (0, 0))


def claim_resized(x: Array, axis: int, size: int) -> None:
    """For an operator that goes axis by axis, and may widen one before it narrows the next."""
    claim_memory(TensorType(x.dtype, (*x.shape[:axis], size, *x.shape[axis + 1 :])).claimed_bytes)


class Layout(enum.Enum):
    """Where the channel axis stands in an image operator's operand and result."""

    CHANNELS_FIRST = enum.auto()
    CHANNELS_LAST = enum.auto()
    FIRST_TO_LAST = enum.auto()


class ImageOp(Op, kw_only=True):
    """An operator on a batch of images. Subclasses see the channels first, whatever the layout."""

    layout: Layout = Layout.CHANNELS_FIRST

    is_common = True

    @property
    def spatial_rank(self) -> int:
        raise NotImplementedError

    @property
    def only_moves_items(self) -> bool:
        """If so, they needn't be floats."""
        return False

    def image_shape(self, *operands: Any, **kwargs: Any) -> Shape:
        """The result's channels and image size, given the operand's (a shape too) and the other operands' types."""
        raise NotImplementedError

    def evaluate_channels_first(self, *operands: Any, **kwargs: Any) -> Array:
        raise NotImplementedError

    def infer(self, x: TensorType, *others: TensorType) -> TensorType:
        if x.dtype.kind != "f" and not self.only_moves_items:
            raise ShapeError(f"the input must hold floats, but is {x}")
        sizes = x.dims(self.spatial_rank + 2)
        image = (sizes[-1], *sizes[1:-1]) if self.layout is Layout.CHANNELS_LAST else sizes[1:]
        image = self.image_shape(image, *others)
        if self.layout is not Layout.CHANNELS_FIRST:
            image = (*image[1:], image[0])
        return TensorType(x.dtype, (sizes[0], *image))

    def evaluate(self, x: Array, *others: Array) -> Array:
        first = np.moveaxis(x, -1, 1) if self.layout is Layout.CHANNELS_LAST else x
        y = self.evaluate_channels_first(first, *others).astype(x.dtype, copy=False)
        return y if self.layout is Layout.CHANNELS_FIRST else np.moveaxis(y, 1, -1)
