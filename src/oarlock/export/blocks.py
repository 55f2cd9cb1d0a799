"""The stretches of memory that an export's addresses count from."""

from __future__ import annotations

import hashlib

import numpy as np

from oarlock.ir import Array
from oarlock.program.layout import BUFFER_BITS, WORKSPACE

IN_WEIGHTS, IN_TABLES, UNPACKED, ROUTINES = range(WORKSPACE + 1, WORKSPACE + 5)
"""The *bases*, which follow the workspace as a segment's buffers do. There is one for each routine.

A place is `base << BUFFER_BITS | offset in bytes`."""


def digest_of(array: Array) -> bytes:
    return hashlib.sha256(_bytes_of(array).data).digest()


def _bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class Block:
    """Arrays one after another. Equal ones are there once."""

    def __init__(self, base: int, alignment: int, start: int = 0) -> None:
        self.size, self._base, self._alignment = start, base, alignment
        self._arrays: dict[bytes, tuple[int, Array]] = {}

    def add(self, array: Array) -> int:
        """Gives its place."""
        if (digest := digest_of(contents := _bytes_of(array))) not in self._arrays:
            self._arrays[digest] = self.reserve(contents.size), contents
        return self._arrays[digest][0]

    def reserve(self, size: int) -> int:
        place = self._base << BUFFER_BITS | self.size
        self.size += size + -size % self._alignment
        return place

    def contents(self, multiple: int = 1) -> Array:
        """Zeros fill it up to a `multiple` of bytes."""
        whole = np.zeros(self.size + -self.size % multiple, np.uint8)
        for place, contents in self._arrays.values():
            whole[place % (1 << BUFFER_BITS) :][: contents.size] = contents
        return whole
