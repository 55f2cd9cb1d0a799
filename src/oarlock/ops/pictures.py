"""The operators with which a model prepares its own picture, from 8-bit pixels of any size."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias, cast

import numpy as np

from oarlock.ir import FLOAT32, Array, Dim, Op, ShapeError, TensorType, ceil_divide, ensure, select
from oarlock.ir.reals import Real
from oarlock.ops.resampling import Method, resample
from oarlock.ops.shapes import IntegerList

Channels: TypeAlias = Literal["RGB", "BGR", "grey"]

LONGEST_SIDE = 2**22
"""Float32 tells the halves of pixels apart up to here."""
LUMA_WEIGHTS, LUMA_BITS = (19595, 38470, 7471), 16
"""Of red, green and blue, as Pillow has them."""
CHROMA_WEIGHTS, CHROMA_BITS = ((22987, 0), (-11698, -5636), (0, 29049)), 14
"""What V and U add to each of red, green and blue. The range is full, as in JPEG and from Android's cameras."""


class PixelFormat(enum.IntEnum):
    RGB = 0
    BGR = 1
    RGBA = 2
    """On white where it is transparent. The colours aren't premultiplied."""
    BGRA = 3
    GREY = 4
    NV21 = 5
    """The rows of Y, and then half as many rows with a V and a U for each square of four pixels."""


class PixelLayout(NamedTuple):
    height: Dim
    width: Dim
    stride: Dim
    """The bytes from one row to the next. The last row needn't fill them."""
    format: Dim

    @property
    def row_bytes(self) -> Dim:
        packed = select(self.format < PixelFormat.RGBA, 3, select(self.format < PixelFormat.GREY, 4, 1)) * self.width
        return packed + select(self.format == PixelFormat.NV21, self.width % 2, 0)

    @property
    def rows(self) -> Dim:
        return self.height + select(self.format == PixelFormat.NV21, ceil_divide(self.height, 2), 0)

    def check(self, given_bytes: Dim) -> None:
        if not ensure(self.format >= 0, self.format < len(PixelFormat)):
            raise ShapeError(f"{self.format} is no format of pixels")
        if not ensure(self.stride >= self.row_bytes):
            raise ShapeError(f"a row has {self.row_bytes} bytes, but the stride is {self.stride}")
        if not ensure(given_bytes >= (needed := (self.rows - 1) * self.stride + self.row_bytes)):
            raise ShapeError(f"the picture needs {needed} bytes, but has {given_bytes}")


class Resizing(NamedTuple):
    """The integers that tell how to resize."""

    canvas_height: Dim
    """Black is first added below and to the right, up to this size."""
    canvas_width: Dim
    height_bits: Dim
    """Of the `Real` that is wanted. As for `resample`, it may have a fraction."""
    width_bits: Dim
    rounds: Dim
    """Whether the pixels are levels, and stay whole numbers from 0 to 255."""

    @property
    def canvas(self) -> tuple[Dim, Dim]:
        return self.canvas_height, self.canvas_width

    @property
    def wanted(self) -> tuple[Real, Real]:
        return Real(self.height_bits), Real(self.width_bits)

    @property
    def size(self) -> tuple[Dim, Dim]:
        return self.wanted[0].round(), self.wanted[1].round()

    def check(self, height: Dim, width: Dim) -> None:
        sides = (height, width, *self.canvas, *self.size)
        fits = self.canvas_height >= height, self.canvas_width >= width
        if not ensure(*fits, *(side >= 1 for side in sides), *(side <= LONGEST_SIDE for side in sides)):
            raise ShapeError(f"can't resize a picture of {width}x{height} to {self.size[1]}x{self.size[0]}")

    def apply(self, pixels: Array, method: Method) -> Array:
        """From height, width and channels to a batch of one."""
        canvas = np.zeros((*cast("Sequence[int]", self.canvas), pixels.shape[2]), np.uint8 if self.rounds else FLOAT32)
        canvas[: len(pixels), : pixels.shape[1]] = pixels
        height, width = map(float, self.wanted)
        return resample(canvas, height, width, method).transpose(2, 0, 1)[None].astype(FLOAT32, order="C")


class ReadPicture(Op):
    """A resized picture, as [1, channels, height, width]. Operands: its bytes, a `PixelLayout` and a `Resizing`."""

    channels: Channels
    method: Method

    shape_operands = slice(1, None)

    def infer(self, pixels: TensorType, layout: TensorType, resizing: TensorType) -> TensorType:
        given, wanted = PixelLayout(*layout.integers()), Resizing(*resizing.integers())
        wanted.check(given.height, given.width)
        given.check(pixels.dims(1, "the pixels")[0])
        return TensorType(FLOAT32, (1, 1 if self.channels == "grey" else 3, *wanted.size))

    def evaluate(self, pixels: Array, layout: Array, resizing: Array) -> Array:
        colours = _colours(pixels, *layout.tolist())
        if self.channels == "grey":
            colours = colours @ np.array(LUMA_WEIGHTS)[:, None] + (1 << LUMA_BITS - 1) >> LUMA_BITS
        return Resizing(*resizing.tolist()).apply(colours[..., :: -1 if self.channels == "BGR" else 1], self.method)


def _colours(pixels: Array, height: int, width: int, stride: int, format: int) -> Array:
    """Red, green and blue, along the last of three axes."""
    layout = PixelLayout(height, width, stride, format)
    rows = np.lib.stride_tricks.sliding_window_view(pixels, cast("int", layout.row_bytes))[::stride].astype(np.int32)
    if format == PixelFormat.NV21:
        pairs = rows[height + np.arange(height) // 2].reshape(height, -1, 2)[:, np.arange(width) // 2] - 128
        shifts = pairs @ np.array(CHROMA_WEIGHTS).T + (1 << CHROMA_BITS - 1) >> CHROMA_BITS
        return np.asarray((rows[:height, :width, None] + shifts).clip(0, 255))
    colours = rows[:height].reshape(height, width, -1)
    if colours.shape[2] == 4:
        colours = 255 - ((255 - colours[..., :3]) * colours[..., 3:] + 127) // 255
    order = -1 if format in (PixelFormat.BGR, PixelFormat.BGRA) else 1
    return np.broadcast_to(colours[..., ::order], (height, width, 3))


class ResizePicture(Op):
    """Resizes what `ReadPicture` has given once more. The second operand is a `Resizing`."""

    method: Method

    shape_operands = slice(1, None)

    def infer(self, x: TensorType, resizing: TensorType) -> TensorType:
        (_, channels, *size), wanted = x.dims(4), Resizing(*resizing.integers())
        wanted.check(*size)
        return TensorType(FLOAT32, (1, channels, *wanted.size))

    def evaluate(self, x: Array, resizing: Array) -> Array:
        return Resizing(*resizing.tolist()).apply(x[0].transpose(1, 2, 0), self.method)


class Calculate(IntegerList):
    """The integers that a function gives for those of the operand. It must suit any kind of size, as shape rules do."""

    function: Callable[..., Sequence[Dim]]

    def infer(self, *pieces: TensorType) -> TensorType:
        return TensorType.of_integers(tuple(self.function(*super().infer(*pieces).integers())))

    def evaluate(self, *pieces: Array) -> Array:
        return np.array(self.infer(*map(TensorType.of, pieces)).integers(), np.int64)


class RealsAsFloats(Op):
    """The operand lists the bits of `Real`s."""

    shape_operands = slice(None)

    def infer(self, bits: TensorType) -> TensorType:
        return TensorType(FLOAT32, bits.dims(1))

    def evaluate(self, bits: Array) -> Array:
        return bits.view(np.float64).astype(FLOAT32)
