"""The tables of a segment, and the workspace of 64-bit integers that one call runs it in.

The workspace starts with the registers, of which the first are the `State`. The buffers' addresses follow, a `Buffer`
for each, and room for the launches with their registers filled in.

An instruction is five 32-bit integers: its opcode, and the registers of its result and its three operands.
"""

from __future__ import annotations

import enum

from oarlock.ir.sizes import REQUIRE
from oarlock.jit import Int, Ints
from oarlock.jit.records import Field, Record

INSTRUCTION_FIELDS = 5
BUFFER_BITS = 40
"""A *place* in memory is `buffer number << BUFFER_BITS | offset in bytes`."""
WORKSPACE, BIND, REPLAY_ALONE, REPLAY_IN_TEAM, RUN_BANDS, FIRST_INPUT = range(6)
"""The buffers that every segment starts with. Four are the engine's own routines."""
WORD_BYTES = 8
FLOAT_BYTES = 4
CACHE_LINE_BYTES = 64
CACHE_LINE_FLOATS = CACHE_LINE_BYTES // FLOAT_BYTES


class Command(enum.IntEnum):
    """The opcodes after those of `Arithmetic`."""

    REQUIRE = REQUIRE
    COPY = enum.auto()
    READ = enum.auto()
    """An integer from memory. Operands: its place, its bytes, and the most that it can be or -1."""
    JUMP_UNLESS = enum.auto()
    """Operands: a condition, and an instruction's position."""
    BIND = enum.auto()
    """Sizes a block of launches and places their buffers. Operands: its start and stop, and the work it leaves out."""
    REPLAY = enum.auto()
    FREE = enum.auto()
    """Operand: a buffer's number."""
    MOVE = enum.auto()
    """Gives the first buffer the memory of the second."""
    END = enum.auto()


class Status(enum.IntEnum):
    RUNNING = 0
    DONE = 1
    PAUSED = 2
    """A block is bound, and needs something of the host. The next call replays it."""
    FAILED = 3
    """The instruction before `position` has overflowed, or its requirement is broken."""
    TOO_LARGE = 4
    """The launch of source number `culprit` needs a buffer of `needed_bytes`."""
    STOPPED = 5
    """By an alarm, or by the host."""
    UNSIZED = 6
    """A dry run has come to a number that the data decides, and that has no bound."""


class Guess(enum.IntEnum):
    """A *dry run* only binds, to learn what memory a run needs. This is what it takes a count in the data to be."""

    NONE = 0
    LEAST = 1
    MOST = 2


class Lifetime(enum.IntEnum):
    BLOCK = 0
    """Until the last launch that points to it."""
    RUN = 1
    """Until an instruction frees it, or the run ends."""
    ALWAYS = 2


NO_TEAM = -1
CANCELLED = -1


class State(Record):
    stop = Field()
    """Once it isn't 0, no tile starts. An alarm sets it to its source's number, and the host to `CANCELLED`."""

    met_nan = Field()
    """Whether a NaN has been narrowed to an integer in this run."""

    # Where the other parts of the workspace start, in words.
    addresses = Field()
    buffers = Field()
    steps = Field()
    stages = Field()
    buffer_count = Field()

    # The host sets these once.
    instructions = Field()
    launches = Field()
    threads = Field()
    cache_bytes = Field()
    least_tile_work = Field()
    most_repeated = Field()
    most_band_bytes = Field()
    guess = Field()

    # It sets these for each run.
    position = Field()
    iterations = Field()
    most_iterations = Field()
    most_buffer_bytes = Field()
    most_work = Field()

    # It changes these when the engine pauses.
    arena = Field()
    arena_bytes = Field()
    board = Field()
    """The address of a team's, `NO_TEAM`, or 0 to be asked at the first launch that has work for one."""
    work = Field()
    """Of the busiest thread: roughly, in vector instructions."""
    wanted = Field()
    """The first of a list of buffers that the host must give an address, or 0."""

    # The engine's own.
    status = Field()
    needed_bytes = Field()
    """Of arena."""
    is_parallel = Field()
    culprit = Field()
    peak = Field()
    """Where the buffers in the arena end, and the threads' scratch memory starts."""
    scratch_bytes = Field()
    """For each thread."""
    placed_at = Field()
    """The arena that the buffers' addresses are in."""
    has_read = Field()
    """Whether the data has decided a size or a condition in this run."""
    safe_peak = Field()
    """The `peak` if no gap were used since then. Which gaps fit depends on the data."""
    most_scratch_bytes = Field()


class Buffer(Record):
    """A segment has the first four fields."""

    size = Field()
    """The register that holds its bytes."""
    lifetime = Field()
    is_hosted = Field()
    """Whether its address comes from the host, and not from the arena."""
    is_placed = Field()

    bytes = Field()
    start = Field()
    end = Field()
    following = Field()
    """The number of the next one in the arena, or in the list of those that are wanted."""
    last_use = Field()
    is_window = Field()
    """Whether it only ever exists a band of lines at a time."""


class Read(Record):
    """How a launch reads a batch of images. See `tensor.Reach`."""

    batch = Field()
    height = Field()
    extent = Field()
    stride = Field()
    before = Field()
    repeat = Field()
    divisor = Field()


class Step(Record):
    """A launch. A segment has the number of a register for each field, and a workspace has the values.

    The kernel's arguments follow. Then come the places of its buffers: first those that it reads by lines, and last any
    that it writes so. Then comes a `Read` for each of the first.
    """

    length = Field()
    condition = Field()
    kernel = Field()
    """Its buffer number."""
    tiles = Field()
    """At first, the units that the kernel shares out."""
    work = Field()
    scratch = Field()
    """Floats, for each thread."""
    source = Field()
    argument_count = Field()
    buffer_count = Field()
    read_count = Field()
    cached_bytes = Field()
    """Of the weights that it reads all the time."""
    strip = Field()
    """The lines that it writes at a time, or 0 if it doesn't go line by line."""
    batch = Field()
    height = Field()

    # The addresses of other steps. The ring of those that run starts and ends at one without tiles.
    next = Field()
    previous = Field()
    members = Field()
    """The first of the launches that it stands for: itself, or those of its chain."""
    later_member = Field()
    earlier_member = Field()

    @property
    def arguments(self) -> Ints:
        return self.as_ints() + Step.WORDS

    def buffer(self, index: Int) -> Int:
        return (self.arguments + self.argument_count)[index] // (1 << BUFFER_BITS)

    @property
    def written(self) -> Int:
        return self.buffer(self.buffer_count - 1)

    def read(self, index: Int) -> Read:
        return Read.at((self + (Step.WORDS + self.argument_count + self.buffer_count + index * Read.WORDS)).address)
