"""The object file: the kernels, the engine, and three functions that the header calls."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from oarlock import engine
from oarlock.engine import replay
from oarlock.engine.workspace import Workspace
from oarlock.export.measuring import FEW_THREADS, MOST_THREADS
from oarlock.export.platforms import Platform
from oarlock.export.tables import ARRAYS, IN_TABLES, IN_WEIGHTS, Entry, Output, Tables
from oarlock.ir.sizes import LARGEST_INTEGER
from oarlock.jit import Code, Floats, Int, Ints, Routine, Variable, llvm
from oarlock.jit.function import Function, module
from oarlock.program.layout import BUFFER_BITS, NO_TEAM, REPLAY_IN_TEAM, WORD_BYTES, State, Status

BASES = replay.QUEUES + MOST_THREADS * replay.SLOT
"""The caller's arena starts with the team's board. The bases follow, the workspace, and the engine's own arena."""


class Library:
    def __init__(self, tables: Tables, platform: Platform, name: str) -> None:
        self._tables, self._platform, self._name = tables, platform, name
        self._bytes, self._directory = tables.finish()
        self._workspace = _whole_slots(BASES + ARRAYS + tables.inputs + tables.outputs + len(tables.routines))
        self._arena = self._workspace + _whole_slots(tables.most_words)
        self.own_bytes = self._arena * WORD_BYTES
        """Of the caller's arena, before the engine's."""
        self._entry = engine.entry_point(platform.target)
        self._routines = [*tables.routines.values(), self._entry]
        symbols = [routine.symbol for routine in self._routines]
        facts = name, platform.triple, symbols, list(tables.weights.offsets), self._bytes, tables.most_arena_bytes
        self.identity = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        """It is in the symbols' names and in the weights' stamp, so that no file goes with another export's."""

    def compile(self) -> bytes:
        internal = {self._symbol(routine): routine.written() for routine in self._routines}
        entries = {"start": self._start, "replay": self._replay, "help": self._help}
        exported = {f"{self._name}_{entry}_{self.identity}": self._written(write) for entry, write in entries.items()}
        source = module(exported, internal, {"program.tables": self._bytes}, [self._platform.yield_symbol])
        return llvm.emit_object(source, self._platform.llvm_triple, self._platform.target.features)

    def _symbol(self, routine: Routine) -> str:
        number = [x.symbol for x in self._routines].index(routine.symbol)
        return f"{self._name}_{routine.generator.__name__}_{number}"

    def _written(self, write: Callable[[Code], None]) -> Function:
        return Routine(self._platform.target, Code, write).written()

    def _start(self, code: Code) -> None:
        """The header has zeroed the board."""
        board, weights, threads = code.parameter(Ints), code.parameter(Floats), code.parameter(Int)
        board[replay.THREADS], board[replay.YIELD] = threads, code.address_of(self._platform.yield_symbol)
        bases = board + BASES
        bases[IN_WEIGHTS], bases[IN_TABLES] = code.address(weights), code.address_of("program.tables")
        for base, routine in enumerate(
            self._tables.routines.values(), ARRAYS + self._tables.inputs + self._tables.outputs
        ):
            bases[base] = code.address_of(self._symbol(routine))

    def _replay(self, code: Code) -> None:
        """The arrays are the inputs, the outputs and the outputs' counts. The outcome is a `Status`."""
        board, size = code.parameter(Ints), code.parameter(Int)
        arrays, outcome = code.parameter(Ints), code.parameter(Ints)
        tables, given = (board + BASES)[IN_TABLES], self._tables.inputs + self._tables.outputs
        with code.loop(given) as array:
            board[BASES + ARRAYS + array] = arrays[array]
        entry = Entry.at(tables + code.pointer(Ints, tables + self._directory)[size])
        w = self._prepared(code, board, entry)

        def output(index: Int) -> Output:
            return Output.at((entry + (Entry.WORDS + index * Output.WORDS)).address)

        (board + replay.HELD).release(1)
        with code.repeat() as leave_if:
            code.call(code.address_of(self._symbol(self._entry)), w.state)
            fits = Variable(w.state.needed_bytes <= w.state.arena_bytes)
            with code.loop(self._tables.outputs) as index:
                fits.value &= w.buffer(output(index).buffer).bytes <= output(index).room
            leave_if(~(w.state.status.equals(Status.PAUSED) & fits.value))
            w.state.wanted = 0
        (board + replay.HELD).release(0)
        with code.loop(self._tables.outputs) as index:
            code.pointer(Ints, arrays[given])[index] = w.buffer(output(index).buffer).bytes // output(index).item_bytes
        outcome[0] = w.state.status

    def _prepared(self, code: Code, board: Ints, entry: Entry) -> Workspace:
        bases, state, threads = board + BASES, State.at(code.address(board + self._workspace)), board[replay.THREADS]
        tables = bases[IN_TABLES]
        with code.loop(entry.word_count) as index:
            state[index] = code.pointer(Ints, tables + entry.words)[index]
        w = Workspace(code, state)
        with code.loop(state.buffer_count) as number:
            base, offset = divmod(w.addresses[number], 1 << BUFFER_BITS)
            w.addresses[number] = bases[base] + offset
        state.instructions, state.launches, state.threads = (
            tables + entry.instructions,
            tables + entry.launches,
            threads,
        )
        state.arena = state.placed_at = code.address(board + self._arena)
        arena_bytes = code.select(threads <= FEW_THREADS, self._tables.arena_bytes, self._tables.most_arena_bytes)
        state.arena_bytes = arena_bytes + threads * self._tables.most_scratch_bytes
        state.most_buffer_bytes, state.most_work = (1 << BUFFER_BITS) - 1, LARGEST_INTEGER
        state.board = code.select(threads > 1, code.address(board), NO_TEAM)
        return w

    def _help(self, code: Code) -> None:
        board, thread = code.parameter(Ints), code.parameter(Int)
        work = self._symbol(engine.helper_routines(self._platform.target)[REPLAY_IN_TEAM])
        with code.repeat() as leave_if:
            code.call(code.address_of(work), board, thread, code.integer(0))
            leave_if((board + replay.HELD).acquire().equals(0))


def _whole_slots(words: int) -> int:
    return -(-words // replay.SLOT) * replay.SLOT
