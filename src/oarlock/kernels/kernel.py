"""What every kernel has in common: how it is called, and how it finds its arguments and its share of the work.

A kernel is a generator function, `def scale(k: Kernel, setting, /, x: Floats, size: Int)`. What stands before the
slash is fixed when it is compiled. What follows is read from the plan at each launch.
"""

from __future__ import annotations

import inspect
from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import TypeVar

from oarlock.jit import Code, Floats, Generator, Index, Int, Ints, Target
from oarlock.jit.memory import Pointer

P = TypeVar("P", bound=Pointer)

BUFFER_STRIDE = 2**48
"""A place in memory is written in a plan as `buffer number * BUFFER_STRIDE + offset in bytes`."""
FLOAT_BYTES = 4
LINE_FLOATS = 16
"""A cache line."""

_POINTERS: dict[str, type[Pointer]] = {"Floats": Floats, "Ints": Ints}


class Kernel(Code):
    """The code for one tile. Tiles run in any order and on any thread, so none may read what another writes."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._arguments, self._addresses = self.parameter(Ints), self.parameter(Ints)
        self.tile, self.tiles = self.parameter(Int), self.parameter(Int)
        self.scratch = self.parameter(Floats)
        """This thread's own, as large as the launch asked."""
        self._taken = 0

    def write(self, generator: Generator, *settings: Hashable) -> None:
        arguments = {
            name: self.next_int()
            if parameter.annotation == "Int"
            else self.next_pointer(_POINTERS[parameter.annotation])
            for name, parameter in inspect.signature(generator).parameters.items()
            if parameter.kind is not parameter.POSITIONAL_ONLY
        }
        generator(self, *settings, **arguments)

    def next_int(self) -> Int:
        self._taken += 1
        return self._arguments[self._taken - 1]

    def next_pointer(self, kind: type[P]) -> P:
        buffer, offset = divmod(self.next_int(), BUFFER_STRIDE)
        return self.pointer(kind, self._addresses[buffer] + offset)

    def remaining_ints(self) -> Ints:
        """The rest of the arguments, where their number varies."""
        return self._arguments + self._taken

    def share(self, units: Index) -> AbstractContextManager[Int]:
        """A loop over this tile's part of `range(units)`."""
        return self.loop(self.tile * units // self.tiles, (self.tile + 1) * units // self.tiles)
