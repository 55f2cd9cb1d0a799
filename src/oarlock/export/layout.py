"""Lays plans out as two blocks: the floats, which go in the weights file, and the tables, which go in the object.

Nothing in the weights file becomes an address, so a damaged one can't make a program crash.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import numpy as np

from oarlock.export.binding import Size
from oarlock.ir import FLOAT32, INT64, Array
from oarlock.jit import Routine
from oarlock.kernels.kernel import ARENA, BUFFER_BITS
from oarlock.runtime.placement import LINE_BYTES
from oarlock.runtime.plan import Plan

IN_ARENA, IN_WEIGHTS, IN_TABLES, ARRAYS = range(4)
"""The bases that a buffer's place counts from. The call's arrays follow, and then the kernels."""
STEPS, PARALLEL, ARENA_BYTES, SCRATCH_BYTES, BUFFERS, PLACES = range(6)
"""The fields of a plan's record. A place is `base << BUFFER_BITS | offset in bytes`."""
STAMP_BYTES = LINE_BYTES
"""The weights file starts with a stamp that ties it to its object."""


class _Block:
    """Arrays one after another. Equal ones are there once."""

    def __init__(self, start: int, alignment: int) -> None:
        self.size, self._alignment = start, alignment
        self.parts: list[memoryview] = []
        self.offsets: dict[bytes, int] = {}
        """By digest."""

    def add(self, array: Array) -> int:
        contents = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        digest = hashlib.sha256(contents.data).digest()
        if digest not in self.offsets:
            self.offsets[digest], padding = self.size, -contents.size % self._alignment
            self.parts += contents.data, memoryview(bytes(padding))
            self.size += contents.size + padding
        return self.offsets[digest]


class Layout:
    def __init__(self) -> None:
        self.weights, self._tables = _Block(STAMP_BYTES, LINE_BYTES), _Block(0, INT64.itemsize)
        self.arrays = 0
        """How many each call brings."""
        self.most_buffers = self.most_arena_bytes = self.most_scratch_bytes = 0
        self.kernels: dict[str, Routine] = {}
        self._records: list[int] = []

    def add(self, size: Size) -> None:
        self.arrays = len(size.arrays)
        placed: dict[int, int] = {}
        """By the identity of each array, which the size's plans share."""
        for plan in size.plans:
            for array in plan.resources.values():
                if id(array) not in placed:
                    base, block = (IN_WEIGHTS, self.weights) if array.dtype == FLOAT32 else (IN_TABLES, self._tables)
                    placed[id(array)] = base << BUFFER_BITS | block.add(array)
            constants = {number: placed[id(array)] for number, array in plan.resources.items()}
            self._records.append(self._tables.add(self._record(plan, constants, size.arrays)))

    def _record(self, plan: Plan, constants: dict[int, int], arrays: Sequence[int]) -> Array:
        places = plan.addresses * plan.in_arena
        places[list(constants)] = list(constants.values())
        places[ARENA + 1 : ARENA + 1 + len(arrays)] = [ARRAYS + position << BUFFER_BITS for position in arrays]
        for number, kernel in plan.kernels.items():
            self.kernels.setdefault(kernel.symbol, kernel)
            places[number] = ARRAYS + self.arrays + list(self.kernels).index(kernel.symbol) << BUFFER_BITS
        self.most_buffers = max(self.most_buffers, len(places))
        self.most_arena_bytes = max(self.most_arena_bytes, plan.arena_bytes)
        self.most_scratch_bytes = max(self.most_scratch_bytes, plan.scratch_bytes)
        fields = self._tables.add(plan.steps), plan.parallel, plan.arena_bytes, plan.scratch_bytes, len(places)
        return np.concatenate([fields, places], dtype=INT64)

    def finish(self) -> tuple[bytes, int]:
        """The tables, and the offset in them of a list that has the offset of each plan's record."""
        directory = self._tables.add(np.array(self._records, INT64))
        return b"".join(self._tables.parts), directory
