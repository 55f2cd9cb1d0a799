"""What every kernel has in common: how it is called, and how it finds its arguments and its share of the work.

A kernel is a generator function, `def scale(k: Kernel, setting, /, x: Floats, size: Int)`. What stands before the
slash is fixed when it is compiled. What follows is read from its launch, at each run.
"""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, TypeVar

from oarlock.jit import Bool, Code, Floats, Generator, Index, Int, Ints, Items, Pointer, Target
from oarlock.program.layout import BUFFER_BITS, WORKSPACE, State

P = TypeVar("P", bound=Pointer)

_POINTERS: dict[str, type[Pointer]] = {"Floats": Floats, "Ints": Ints, "Pointer": Pointer}


def is_stopped(code: Code, addresses: Ints) -> Bool:
    """Once a run is, no further tile starts, so one that takes long may leave its work undone."""
    return ~(code.pointer(Ints, addresses[WORKSPACE]) + State.stop).acquire().equals(0)


class Block(NamedTuple):
    first: Int
    stop: Int
    column: Int


class Kernel(Code):
    """The code for one tile: a range of the equal parts that a launch is cut into.

    Tiles run in any order and on any thread, so none may read what another writes.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._arguments, self.addresses = self.parameter(Ints), self.parameter(Ints)
        self._first, self._stop, self._parts = (self.parameter(Int) for _ in range(3))
        self._is_band = self.parameter(Int) > 0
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
        return self.at_place(kind, self.next_int())

    def at_place(self, kind: type[P], place: Int) -> P:
        buffer, offset = divmod(place, 1 << BUFFER_BITS)
        return self.pointer(kind, self.addresses[buffer] + offset)

    def next_items(self, dtype: str) -> Items:
        return self.next_pointer(Items.of(dtype))

    def is_stopped(self) -> Bool:
        return is_stopped(self, self.addresses)

    def alarm_if(self, condition: Bool, alarm: Int) -> None:
        """Stops the run for bad data, such as an index out of range. This tile goes on, and must stay safe."""
        with self.when(condition):
            self.state(State.stop).release(alarm)

    def state(self, field: int) -> Ints:
        return self.pointer(Ints, self.addresses[WORKSPACE]) + field

    def remaining_ints(self) -> Ints:
        """The rest of the arguments, where their number varies."""
        return self._arguments + self._taken

    def share(self, units: Index) -> AbstractContextManager[Int]:
        """A loop over this tile's part of `range(units)`."""
        return self.loop(*self._part_of(units))

    @contextmanager
    def share_blocks(self, rows: Int, blocks: Int, group: int, most: Index, columns: Index) -> Iterator[Block]:
        """A loop over this tile's units. Each is one of `blocks` ranges of rows, and one of so many `columns`.

        Blocks hold whole groups of rows, and at `most` so many rows. A band of lines has to be exact, so is cut anew.
        """
        band, is_band = self._part_of(rows), self._is_band
        start, stop = self.select(is_band, band[0], 0), self.select(is_band, band[1], rows)
        groups, units = (stop - start + group - 1) // group, self._part_of(blocks * columns)
        blocks = self.select(is_band, (stop - start + most - 1) // most, blocks)
        first_unit = self.select(is_band, 0, units[0])
        with self.loop(first_unit, self.select(is_band, blocks * columns, units[1])) as unit:
            block, column = divmod(unit, columns)
            first, end = (start + number * groups // blocks * group for number in (block, block + 1))
            yield Block(first, end.at_most(stop), column)

    def _part_of(self, units: Index) -> tuple[Int, Int]:
        return self._first * units // self._parts, self._stop * units // self._parts
