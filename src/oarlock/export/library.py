"""The object file: the kernels, the runtime's own replay loops, and three functions that the header calls."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from oarlock.export import layout as at
from oarlock.export.binding import THREAD_COUNTS
from oarlock.export.layout import Layout
from oarlock.export.platforms import Platform
from oarlock.ir import INT64
from oarlock.jit import Code, Floats, Int, Ints, Routine, Variable, llvm
from oarlock.jit.function import Function, module
from oarlock.kernels.kernel import ALARM, BUFFER_BITS, CANCELLED
from oarlock.runtime import replay

MOST_THREADS = 64
WORD = INT64.itemsize
BASES = replay.QUEUES + MOST_THREADS * replay.SLOT
"""The caller's arena starts with the team's board. The bases follow, the buffers' addresses, and the plan's arena."""


class Library:
    def __init__(self, layout: Layout, platform: Platform, name: str) -> None:
        self._layout, self._platform, self._name = layout, platform, name
        self._tables, self._directory = layout.finish()
        self._addresses = BASES + at.ARRAYS + layout.arrays + len(layout.kernels)
        self._arena = -(-(self._addresses + layout.most_buffers) // replay.SLOT) * replay.SLOT
        self.arena_bytes = self._arena * WORD + layout.most_arena_bytes
        """Without the threads' scratch memory."""
        self._kernels = {
            f"{name}_{kernel.generator.__name__}_{number}": kernel
            for number, kernel in enumerate(layout.kernels.values())
        }
        facts = name, platform.triple, list(layout.kernels), list(layout.weights.offsets), self._tables
        self.identity = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        """It is in the symbols' names and in the weights' stamp, so that no file goes with another export's."""

    def compile(self) -> bytes:
        target, name = self._platform.target, self._name
        loops = {f"{name}_{loop.__name__}": Routine(target, Code, loop) for loop in (replay.replay_alone, replay.work)}
        internal = {symbol: routine.written() for symbol, routine in (self._kernels | loops).items()}
        entries = {"start": self._start, "replay": self._replay, "help": self._help}
        exported = {f"{name}_{entry}_{self.identity}": self._written(write) for entry, write in entries.items()}
        source = module(exported, internal, {"plans.tables": self._tables}, ["sched_yield"])
        return llvm.emit_object(source, self._platform.llvm_triple, target.features)

    def _written(self, write: Callable[[Code], None]) -> Function:
        return Routine(self._platform.target, Code, write).written()

    def _start(self, code: Code) -> None:
        """The header has zeroed the board."""
        board, weights, threads = code.parameter(Ints), code.parameter(Floats), code.parameter(Int)
        board[replay.THREADS], board[replay.YIELD] = threads, code.address_of("sched_yield")
        bases = board + BASES
        bases[at.IN_ARENA], bases[at.IN_WEIGHTS] = code.address(board + self._arena), code.address(weights)
        bases[at.IN_TABLES] = code.address_of("plans.tables")
        for base, symbol in enumerate(self._kernels, at.ARRAYS + self._layout.arrays):
            bases[base] = code.address_of(symbol)

    def _replay(self, code: Code) -> None:
        board, size = code.parameter(Ints), code.parameter(Int)
        arrays, alarmed = code.parameter(Ints), code.parameter(Ints)
        bases, addresses, arena = board + BASES, board + self._addresses, board + self._arena
        with code.loop(self._layout.arrays) as array:
            bases[array + at.ARRAYS] = arrays[array]

        tables, chosen = bases[at.IN_TABLES], Variable(size * len(THREAD_COUNTS))
        for threads in THREAD_COUNTS[:-1]:
            with code.when(board[replay.THREADS] > threads):
                chosen.value += 1
        plan = code.pointer(Ints, tables + code.pointer(Ints, tables + self._directory)[chosen.value])
        with code.loop(plan[at.BUFFERS]) as buffer:
            base, offset = divmod(plan[buffer + at.PLACES], 1 << BUFFER_BITS)
            addresses[buffer] = bases[base] + offset

        arena[ALARM] = arena[CANCELLED] = 0
        steps, scratch = tables + plan[at.STEPS], code.address(arena) + plan[at.ARENA_BYTES]
        with code.when(plan[at.PARALLEL].equals(0)):
            job = code.pointer(Ints, steps), addresses, code.pointer(Floats, scratch)
            code.call(code.address_of(f"{self._name}_replay_alone"), *job)
        with code.when(plan[at.PARALLEL] > 0):
            board[replay.ADDRESSES], board[replay.SCRATCH] = code.address(addresses), scratch
            board[replay.SCRATCH_BYTES] = plan[at.SCRATCH_BYTES]
            (board + replay.RUNNING).release(1)
            code.call(code.address_of(f"{self._name}_work"), board, code.integer(0), steps)
        alarmed[0] = arena[ALARM]

    def _help(self, code: Code) -> None:
        board, thread = code.parameter(Ints), code.parameter(Int)
        with code.repeat() as leave_if:
            code.call(code.address_of(f"{self._name}_work"), board, thread, code.integer(0))
            leave_if((board + replay.RUNNING).acquire().equals(0))
