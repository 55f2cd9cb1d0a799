"""The object file: the kernels, the engine, and the four functions that the header calls."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oarlock.engine import replay
from oarlock.engine.workspace import Workspace
from oarlock.export.blocks import IN_TABLES, IN_WEIGHTS, ROUTINES, UNPACKED
from oarlock.export.checksum import checksum
from oarlock.export.measuring import MOST_THREADS, most_iterations
from oarlock.export.platforms import Platform
from oarlock.export.tables import Entry, RecipeEntry, Tables
from oarlock.ir.sizes import LARGEST_INTEGER
from oarlock.jit import Code, Floats, Int, Ints, Items, Routine, Variable, llvm
from oarlock.jit.function import Function, module
from oarlock.jit.records import Field, Record
from oarlock.program.layout import (
    BUFFER_BITS,
    FLOAT_BYTES,
    NO_TEAM,
    REPLAY_IN_TEAM,
    WORD_BYTES,
    WORKSPACE,
    Buffer,
    Guess,
    State,
    Status,
    Step,
)

BASES = replay.QUEUES + MOST_THREADS * replay.SLOT
"""A session's memory starts with the team's board. Then come the bases, a flag for each recipe that has been followed,
a step without tiles, the step of the recipe at hand, the workspace, what the recipes make, and each thread's scratch
memory for them."""


class Call(Record):
    """The header's `model_call`. A `Port` for each input and output follows."""

    entry = Field()
    guess = Field()
    arena = Field()
    arena_bytes = Field()
    """It becomes what the run has needed."""
    status = Field()
    has_read = Field()


class Port(Record):
    """Its sizes follow."""

    data = Field()
    bytes = Field()
    """An output's room, which becomes what it needs."""


class Library:
    def __init__(self, tables: Tables, platform: Platform, name: str, ports: tuple[int, int], most_axes: int) -> None:
        """`ports` counts the inputs and the outputs."""
        self._tables, self._platform, self._name = tables, platform, name
        (self._inputs, self._outputs), self._port_words = ports, Port.WORDS + most_axes
        self._flags = BASES + ROUTINES + len(tables.functions)
        self._end = self._flags + tables.recipe_count
        self._workspace = _whole_slots(self._end + 2 * Step.WORDS + tables.recipe_arguments)
        self._unpacked = self._workspace + _whole_slots(tables.most_words)
        self.zeroed_bytes = self._workspace * WORD_BYTES
        self.own_bytes = (self._unpacked + _whole_slots(tables.unpacked_bytes // WORD_BYTES)) * WORD_BYTES
        self.thread_bytes = _whole_slots(-(-tables.recipe_scratch * FLOAT_BYTES // WORD_BYTES)) * WORD_BYTES
        """Of the caller's arena, `own_bytes` and so many for each thread come before the working memory."""
        self._symbols = [f"{name}_{kind}_{number}" for number, (kind, _) in enumerate(tables.functions)]

    def identity(self, stamp: str) -> str:
        """It is in the symbols' names, so that no header goes with another export's object."""
        facts = self._name, self._platform.triple, self._platform.target, stamp, self._tables.contents
        code = [function.body for _, function in self._tables.functions]
        return hashlib.sha256(repr((facts, code)).encode()).hexdigest()[:16]

    def compile(self, identity: str, *more_features: str) -> bytes:
        internal = {symbol: x for symbol, (_, x) in zip(self._symbols, self._tables.functions, strict=True)}
        entries = {"checksum": checksum, "start": self._start, "replay": self._replay, "help": self._help}
        exported = {f"{self._name}_{entry}_{identity}": self._written(write) for entry, write in entries.items()}
        source = module(exported, internal, {"program.tables": self._tables.contents}, [self._platform.yield_symbol])
        return llvm.emit_object(source, self._platform.llvm_triple, (*self._platform.target.features, *more_features))

    def _written(self, write: Callable[[Code], None]) -> Function:
        return Routine(self._platform.target, Code, write).written()

    def _start(self, code: Code) -> None:
        """The header has zeroed all that lies before the workspace."""
        board, weights, threads = code.parameter(Ints), code.parameter(Floats), code.parameter(Int)
        board[replay.THREADS], board[replay.YIELD] = threads, code.address_of(self._platform.yield_symbol)
        bases = board + BASES
        bases[IN_WEIGHTS], bases[IN_TABLES] = code.address(weights), code.address_of("program.tables")
        bases[WORKSPACE], bases[UNPACKED] = code.address(board + self._workspace), code.address(board + self._unpacked)
        for base, symbol in enumerate(self._symbols, ROUTINES):
            bases[base] = code.address_of(symbol)

    def _replay(self, code: Code) -> None:
        """It ends `PAUSED` where the arena or an output is too small."""
        board, call = code.parameter(Ints), code.parameter(Call)
        entry = Entry.at(_address(board, code.integer(self._tables.entries)) + call.entry * (Entry.WORDS * WORD_BYTES))
        w = self._prepared(code, board, entry, call)
        state, is_dry = w.state, ~call.guess.equals(Guess.NONE)
        with self._ports(w, board, entry, call) as (port, number, registers, index):
            w.addresses[number] = port.data
            with code.when(index < self._inputs), code.loop(registers[-1]) as axis:
                w.registers[registers[axis]] = port[Port.WORDS + axis]

        (board + replay.HELD).release((~is_dry).to_int())
        with code.when(~is_dry), code.loop(state.buffer_count) as number, code.when(w.buffer(number).is_placed > 0):
            self._unpack(code, board, entry, number)
        with code.repeat() as leave_if:
            code.call((board + BASES)[self._tables.entry_point], state)
            fits = Variable(state.needed_bytes <= state.arena_bytes)
            with self._ports(w, board, entry, call) as (port, number, _, index):
                fits.value &= (index < self._inputs) | (w.buffer(number).bytes <= port.bytes)
            leave_if(~(state.status.equals(Status.PAUSED) & fits.value))
            with code.repeat() as end_if:
                end_if(state.wanted.equals(0))
                self._unpack(code, board, entry, state.wanted)
                state.wanted = w.buffer(state.wanted).following
        (board + replay.HELD).release(0)

        with self._ports(w, board, entry, call) as (port, number, registers, index), code.when(index >= self._inputs):
            port.bytes = w.buffer(number).bytes
            with code.loop(registers[-1]) as axis:
                port[Port.WORDS + axis] = w.registers[registers[axis]]
        safe_bytes = state.safe_peak + state.most_scratch_bytes * state.threads
        call.arena_bytes = code.select(is_dry, safe_bytes, state.needed_bytes)
        call.status, call.has_read = state.status, state.has_read

    @contextmanager
    def _ports(self, w: Workspace, board: Ints, entry: Entry, call: Call) -> Iterator[tuple[Port, Int, Ints, Int]]:
        """A loop over each one's record, its buffer, its sizes' registers with the rank before them, and its number."""
        table = Variable(w.code.pointer(Ints, _address(board, entry.ports)))
        with w.code.loop(self._inputs + self._outputs) as index:
            row = table.value
            table.value = row + (2 + row[1])
            yield Port.at((call + (Call.WORDS + index * self._port_words)).address), row[0], row + 2, index

    def _prepared(self, code: Code, board: Ints, entry: Entry, call: Call) -> Workspace:
        state, threads = State.at(code.address(board + self._workspace)), board[replay.THREADS]
        registers, places = (code.pointer(Ints, _address(board, x)) for x in (entry.registers, entry.places))
        with code.loop(entry.register_count) as index:
            state[index] = registers[index]
        w, buffers = Workspace(code, state), code.pointer(Items.of("int32"), _address(board, entry.buffers))
        with code.loop(state.buffer_count) as number:
            w.addresses[number], buffer = _address(board, places[number]), w.buffer(number)
            for field in range(Buffer.WORDS):
                buffer[field] = buffers.index(number * Buffer.bytes + field) if field < Buffer.bytes else 0
        state.instructions, state.launches = _address(board, entry.instructions), _address(board, entry.launches)
        state.threads, state.board = threads, code.select(threads > 1, code.address(board), NO_TEAM)
        state.arena = state.placed_at = call.arena
        state.arena_bytes, state.guess = call.arena_bytes, call.guess
        state.most_buffer_bytes, state.most_work = (1 << BUFFER_BITS) - 1, LARGEST_INTEGER
        state.most_iterations = most_iterations()
        return w

    def _unpack(self, code: Code, board: Ints, entry: Entry, number: Int) -> None:
        """A buffer's weights, if it has a recipe that this session hasn't followed yet."""
        bases, offset = board + BASES, code.pointer(Items.of("int32"), _address(board, entry.recipes)).index(number)
        recipe = RecipeEntry.at(bases[IN_TABLES] + offset)
        with code.when(offset > 0), code.when(board[self._flags + recipe.number].equals(0)):
            board[self._flags + recipe.number], end = 1, code.address(board + self._end)
            step = Step.at(end + Step.WORDS * WORD_BYTES)
            step.kernel, step.tiles, step.next = recipe.kernel, recipe.tiles.at_most(board[replay.THREADS]), end
            with code.loop(recipe.argument_count) as index:
                step.arguments[index] = recipe[RecipeEntry.WORDS + index]
            work, scratch = bases[self._tables.helpers[REPLAY_IN_TEAM]], code.address(board) + self.own_bytes
            replay.lead(code, board, work, step.address, bases, scratch, self.thread_bytes)

    def _help(self, code: Code) -> None:
        board, thread = code.parameter(Ints), code.parameter(Int)
        with code.repeat() as leave_if:
            code.call((board + BASES)[self._tables.helpers[REPLAY_IN_TEAM]], board, thread, code.integer(0))
            leave_if((board + replay.HELD).acquire().equals(0))


def _address(board: Ints, place: Int) -> Int:
    base, offset = divmod(place, 1 << BUFFER_BITS)
    return (board + BASES)[base] + offset


def _whole_slots(words: int) -> int:
    return -(-words // replay.SLOT) * replay.SLOT
