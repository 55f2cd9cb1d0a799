"""Runs a segment on the engine, and gives that the arrays, the arena and the threads that it pauses for."""

from __future__ import annotations

import ctypes
import struct
import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.engine.workspace import Machine, first_words, total_words
from oarlock.ir import Array, DType, TensorType, claim_memory
from oarlock.ir.sizes import LARGEST_INTEGER
from oarlock.jit import Routine
from oarlock.limits import current_usage
from oarlock.program import Segment
from oarlock.program.layout import (
    BUFFER_BITS,
    CANCELLED,
    FIRST_INPUT,
    NO_TEAM,
    REPLAY_IN_TEAM,
    WORD_BYTES,
    Buffer,
    State,
    Status,
)
from oarlock.runtime.arenas import Arena, Arenas, aligned_integers
from oarlock.runtime.blas import with_blas_threads
from oarlock.runtime.failures import raise_failure
from oarlock.runtime.signals import run_hearing_signals
from oarlock.runtime.team import team_of

LONG_WORK = 2**29
"""Vector instructions, which take a tenth of a second or more."""

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_int64)
_RUN_FIELDS = struct.Struct(f"{State.board - State.position + 1}q")
"""From `position` to `board`. A small model's run takes 50 µs, so these are written at once, and looked up once."""
_RUN_OFFSET, _SIZES_OFFSET = State.position * WORD_BYTES, State.WORDS * WORD_BYTES
_STATUS, _WANTED, _NEEDED_BYTES, _WORK = State.status, State.wanted, State.needed_bytes, State.work
_IS_PARALLEL, _BOARD = State.is_parallel, State.board
_UINT8: DType = np.dtype(np.uint8)


class Host(NamedTuple):
    """What the calls of one model share."""

    machine: Machine
    entry: Routine
    routines: Mapping[int, Routine]
    arenas: Arenas


class Execution:
    """A workspace. It serves one run at a time."""

    def __init__(self, segment: Segment, host: Host) -> None:
        self.segment, self._host, self._execute = segment, host, _Entry(host.entry.address)
        first = first_words(segment, host.machine)
        memory = aligned_integers(total_words(first))
        memory[: len(first)] = first
        self.words, self._address = memory.data, memory.ctypes.data
        self.words[State.instructions] = segment.instructions.ctypes.data
        self.words[State.launches] = segment.launches.ctypes.data
        self._addresses, self._buffers = self.words[State.addresses], self.words[State.buffers]
        self._held: list[Array | Routine] = []
        for number, resource in {**host.routines, **segment.resources}.items():
            self._hold(number, resource)
        self._signature = [(x.dtype, len(x.shape)) for x in segment.inputs]
        self._sizes = struct.Struct(f"{sum(len(x.shape) for x in segment.inputs)}q")
        self._inputs = struct.Struct(f"{len(segment.inputs)}q")
        self._outputs = {int(segment.registers[y.place]) >> BUFFER_BITS: y.dtype for y in segment.outputs}

    def set_address(self, number: int, address: int) -> None:
        self.words[self._addresses + number] = address

    def _hold(self, number: int, resource: Array | Routine) -> None:
        self._held.append(resource)
        self.set_address(number, resource.address if isinstance(resource, Routine) else resource.ctypes.data)

    def run(self, operands: Sequence[Array]) -> list[Array]:
        words, usage = self.words, current_usage()
        assert [(x.dtype, x.ndim) for x in operands] == self._signature, "the kernels were compiled for other types"
        inputs = [x if x.flags.c_contiguous and x.flags.aligned else x.copy() for x in operands]
        self._sizes.pack_into(words, _SIZES_OFFSET, *[size for x in inputs for size in x.shape])
        self._inputs.pack_into(words, (self._addresses + FIRST_INPUT) * WORD_BYTES, *[x.ctypes.data for x in inputs])
        room = min(usage.limits.run_bytes - usage.held_bytes, (1 << BUFFER_BITS) - 1)
        bounds = min(usage.limits.iterations, LARGEST_INTEGER), max(room, 0), LONG_WORK
        position = arena_address = arena_bytes = board = 0
        _RUN_FIELDS.pack_into(
            words, _RUN_OFFSET, position, usage.iterations, *bounds, arena_address, arena_bytes, board
        )
        self._execute(self._address)

        outputs: dict[int, Array] = {}
        arena = None
        while words[_STATUS] == Status.PAUSED:
            output_bytes = self._supply(outputs)
            if words[_NEEDED_BYTES] > (arena.memory.nbytes if arena else -1):
                arena = self._larger_arena(arena)
            assert arena
            words[State.arena_bytes] = min(arena.memory.nbytes, room - output_bytes)
            # A byte that isn't cached, or not even mapped yet, takes about as long as an instruction.
            work = words[_WORK] + words[_NEEDED_BYTES] + output_bytes + sum([x.nbytes for x in inputs])
            words[_WORK] = 0
            self._resume(work, inputs, outputs, arena)
        usage.iterations = words[State.iterations]
        if words[_STATUS] != Status.DONE:
            raise_failure(self.segment, words)
        if arena:
            self._host.arenas.give_back(arena)
        return self._shaped(outputs)

    def _supply(self, outputs: dict[int, Array]) -> int:
        """Gives an address to each buffer that is wanted, and tells the bytes of all outputs so far."""
        words, sizes = self.words, {}
        number, words[_WANTED] = words[_WANTED], 0
        while number:
            buffer = self._buffers + number * Buffer.WORDS
            if (deferred := self.segment.deferred.get(number)) is None:
                sizes[number] = words[buffer + Buffer.bytes]
            elif isinstance(deferred, Routine):
                self._hold(number, deferred)
            else:  # BLAS rounds differently on more threads, and results mustn't depend on those.
                self._hold(number, with_blas_threads(1, deferred)())
            number = words[buffer + Buffer.following]
        output_bytes = sum(sizes.values()) + sum([y.nbytes for y in outputs.values()])
        claim_memory(words[_NEEDED_BYTES] + output_bytes)
        for number, size in sizes.items():
            outputs[number] = new_array(size, self._outputs.get(number, _UINT8))
            self.set_address(number, outputs[number].ctypes.data)
        return output_bytes

    def _larger_arena(self, old: Arena | None) -> Arena:
        """One that follows another has room to spare, since a loop may go on growing."""
        needed = self.words[_NEEDED_BYTES]
        arena = self._host.arenas.take(max(needed, old.memory.nbytes * 3 // 2) if old else needed)
        if old:
            used = min(len(old.memory), self.words[State.peak] // WORD_BYTES)
            arena.memory[:used] = old.memory[:used]
        self.words[State.arena] = arena.address
        return arena

    def _resume(self, work: int, *memory: object) -> None:
        if work > LONG_WORK and threading.current_thread() is threading.main_thread():
            run_hearing_signals(self._enter, self._cancel, memory)
        else:
            self._enter()

    def _cancel(self) -> None:
        self.words[State.stop] = CANCELLED

    def _enter(self) -> None:
        if not (self.words[_IS_PARALLEL] or self.words[_BOARD]):
            self._execute(self._address)
        elif not team_of(self._host.machine.threads, self._host.routines[REPLAY_IN_TEAM]).try_to_run(self._enter_with):
            self._enter_with(NO_TEAM)

    def _enter_with(self, board: int) -> None:
        self.words[_BOARD] = board
        self._execute(self._address)

    def _shaped(self, outputs: Mapping[int, Array]) -> list[Array]:
        results = []
        for number, y in zip(self._outputs, self.segment.outputs, strict=True):
            shape = tuple([self.words[register] for register in y.shape])
            if 0 in shape:  # The other sizes may be vast.
                (type := TensorType(y.dtype, shape)).check_possible()
                claim_memory(type.claimed_bytes)
                results.append(np.empty(shape, y.dtype))
            else:
                outputs[number].resize(shape, refcheck=False)  # As its size stays, so does its memory.
                results.append(outputs[number])
        return results


def new_array(size: int, dtype: DType) -> Array:
    """A vector of so many bytes."""
    return np.empty(size // dtype.itemsize, dtype)
