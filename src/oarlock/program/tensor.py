"""A value as a lowering sees it, and the kernel arguments that point to one.

An argument can tell that its launch goes through a batch of images line by line, along the second of four axes. The
engine may then run several such launches on a band of lines at a time, and keep only that band in memory.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from oarlock.ir import FLOAT32, INT8, Array, Dim, DType, Shape, TensorType, product


class Reach(NamedTuple):
    """Line `n` of a result reads `extent` lines, from `n // repeat * stride // divisor - before` on."""

    extent: Dim = 1
    stride: Dim = 1
    before: Dim = 0
    repeat: Dim = 1
    divisor: Dim = 1


SAME_LINE = Reach()


class Access(NamedTuple):
    tensor: TensorRef
    offset: Dim = 0
    """In items."""
    reach: Reach | None = None
    strip: Dim | None = None
    is_seldom: bool = False
    """For a constant that needs no room in the cache."""


@dataclass(slots=True, eq=False)
class TensorRef:
    """Its items are contiguous."""

    type: TensorType
    place: Dim = 0
    buffers: tuple[int, ...] = ()
    """Those that it may be in. A short list of integers that is only in registers has none."""
    fills_buffer: bool = False

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def size(self) -> Dim:
        return product(self.type.shape)

    @property
    def value(self) -> Array:
        """The contents of a constant."""
        assert self.type.value is not None
        return self.type.value

    def viewed(self, type: TensorType) -> TensorRef:
        return replace(self, type=type)

    def first_rows(self, count: Dim) -> TensorRef:
        return TensorRef(TensorType(self.dtype, (count, *self.shape[1:])), self.place, self.buffers)

    def at(self, offset: Dim = 0) -> Access:
        return Access(self, offset)

    def reading(self, reach: Reach = SAME_LINE) -> Access:
        return Access(self, reach=reach if self.is_images else None)

    def writing(self, strip: Dim = 1, offset: Dim = 0) -> Access:
        """Promises that the launch's units go through the images in order, with as many for each `strip` of lines.

        A strip of 0 takes the promise back.
        """
        return Access(self, offset, strip=strip if self.is_images else None)

    @property
    def is_images(self) -> bool:
        """Whether it can exist a band of lines at a time."""
        return self.rank == 4 and self.dtype in (FLOAT32, INT8)
