"""Positions in a batch of images that have any number of axes."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.ir import Dim
from oarlock.jit import Int

Grid = tuple[Dim, ...]
"""Where the pixels of a batch of images are, in items: the start, the stride of images, and that of each axis."""


def unravel(number: Int, counts: Sequence[Int]) -> list[Int]:
    """The image, and the index along each axis."""
    indices: list[Int] = []
    for count in reversed(counts):
        number, index = divmod(number, count)
        indices.insert(0, index)
    return [number, *indices]


def place_on(grid: Sequence[Int], indices: Sequence[Int]) -> Int:
    return sum((index * stride for index, stride in zip(indices, grid[1:], strict=True)), grid[0])
