"""A segment as it is being written. Lowerings add buffers and launches to it, with sizes that only a run will know."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from oarlock.ir import (
    FLOAT32,
    Array,
    Dim,
    DType,
    ShapeError,
    Size,
    TensorType,
    ceil_divide,
    ensure,
    minimum,
    possibly,
    select,
)
from oarlock.ir.sizes import Tape
from oarlock.jit import Generator, Routine, Target
from oarlock.program import Precision
from oarlock.program.kernel import Kernel
from oarlock.program.layout import BUFFER_BITS, FIRST_INPUT, FLOAT_BYTES, Command, State, Step
from oarlock.program.storage import Packing, detached
from oarlock.program.tensor import Access, TensorRef

LABEL = -1
"""An opcode that only marks a position. Its result gets that position as its first value."""

Argument = Dim | TensorRef | Access


class Defer(enum.IntEnum):
    """What a conditional launch leaves unmade until a size needs it."""

    NOTHING = 0
    WEIGHTS = 1
    KERNELS = 2
    """And their weights."""


@dataclass(slots=True, eq=False)
class PlannedBuffer:
    size: Dim = 0
    """In bytes."""
    contents: Array | Routine | Callable[[], Array] | None = None
    """Of a constant, a kernel or packed weights."""
    is_input: bool = False
    is_variable: bool = False
    """Whether it gets its memory from other buffers, as what a loop carries does."""
    is_always_needed: bool = False
    defined: int = 0
    uses: list[int] = field(default_factory=list)
    """Positions of instructions, as `defined` is."""


class Plan:
    def __init__(self, target: Target, precision: Precision) -> None:
        self.target, self.precision, self.tape = target, precision, Tape(State.WORDS)
        self.arithmetic: dict[int, str] = {}
        """For `NodeInfo`, by the node's number."""
        self.may_lose_nan = False
        self.threads = Size(self.tape, State.threads)
        self.buffers = [PlannedBuffer(is_input=True) for _ in range(FIRST_INPUT)]
        self.launches: list[int] = []
        self.regions: list[range] = []
        """The positions of the instructions of each loop or branch. Inner ones come first."""
        self._shared: dict[Hashable, TensorRef] = {}
        self._block_start = 0
        self._block_buffers: set[int] = set()
        self._extra_work: Dim = 0
        self._condition: Dim = True
        self._defer = Defer.NOTHING

    @property
    def alarm(self) -> int:
        """The argument for `Kernel.alarm_if`. The node's NumPy reference then words the error."""
        return self.tape.node

    @property
    def is_alternative(self) -> bool:
        """Whether the next launch is one that most sizes don't need."""
        return self._defer > Defer.NOTHING or not possibly(self._condition)

    def note_arithmetic(self, dtype: str) -> None:
        self.arithmetic[self.tape.node] = dtype

    def vectors(self, floats: Dim) -> Dim:
        """How many it takes to hold so many floats."""
        return ceil_divide(floats, self.target.lanes)

    def evened(self, blocks: Dim, most: Dim) -> Dim:
        """As many more blocks as give each thread the same number, up to `most`."""
        return minimum(ceil_divide(blocks, self.threads) * self.threads, most)

    def add_buffer(self, type: TensorType, buffer: PlannedBuffer) -> TensorRef:
        buffer.defined, number = len(self.tape.instructions), len(self.buffers)
        self.buffers.append(buffer)
        return TensorRef(type, number << BUFFER_BITS, (number,), fills_buffer=True)

    def allocate(self, dtype: DType, *shape: Dim) -> TensorRef:
        """It lasts until the last launch that points to it."""
        tensor = self.add_buffer(TensorType(dtype, shape), buffer := PlannedBuffer())
        buffer.size = tensor.size * dtype.itemsize
        return tensor

    def constant(self, array: Array) -> TensorRef:
        return self.add_buffer(TensorType.of(array), PlannedBuffer(array.nbytes, array))

    def kept(self, constant: TensorRef) -> Array:
        """Its contents as the segment will hold them, for what is packed later to be packed from."""
        buffer = self.buffers[constant.buffers[0]]
        assert isinstance(buffer.contents, np.ndarray)
        buffer.contents = detached(buffer.contents)
        return buffer.contents.reshape(constant.value.shape)

    def pack(self, floats: int, function: Callable[..., Array], weights: Array, *settings: Hashable) -> TensorRef:
        """The `floats` that `function(weights, *settings)` gives. Layers that share weights share those."""
        key = function, weights.__array_interface__["data"][0], weights.shape, weights.strides, settings
        if key not in self._shared:
            packing = Packing(function, weights, settings, floats * FLOAT_BYTES)
            self._shared[key] = self.add_buffer(TensorType(FLOAT32, (floats,)), PlannedBuffer(packing.size, packing))
        return self._shared[key]

    def compile(self, generator: Generator, *settings: Hashable) -> Routine:
        """Nothing is compiled for a kernel that is never launched."""
        return Routine(self.target, Kernel, generator, settings)

    def either(self, condition: Dim, chosen: TensorRef, otherwise: TensorRef) -> TensorRef:
        """For tensors of one dtype and rank."""
        if not isinstance(condition, Size):
            return chosen if condition else otherwise
        shape = tuple(select(condition, *sizes) for sizes in zip(chosen.shape, otherwise.shape, strict=True))
        place = select(condition, chosen.place, otherwise.place)
        return TensorRef(TensorType(chosen.dtype, shape), place, chosen.buffers + otherwise.buffers)

    @contextmanager
    def when(self, condition: Dim, defer: Defer = Defer.NOTHING) -> Iterator[None]:
        """Meanwhile, launches are for the sizes at which the condition holds."""
        outer = self._condition, self._defer
        if isinstance(condition, Size):
            self._condition, self._defer = select(self._condition, condition, 0), max(self._defer, defer)
        elif not condition:
            self._condition = False
        try:
            yield
        finally:
            self._condition, self._defer = outer

    def require(self, condition: Dim) -> None:
        """For a kernel's own limit, beyond the shape rule."""
        if not ensure(select(self._condition, condition, True)):
            raise ShapeError

    def launch(self, routine: Routine, units: Dim, work: Dim, *arguments: Argument, scratch: Dim = 0) -> None:
        """Runs a kernel that shares out `units`, and takes about `work` vector instructions in all.

        `scratch` counts the floats that each thread needs.
        """
        if not (possibly(self._condition) and possibly(units)):
            return
        if routine.symbol not in self._shared:
            self._shared[routine.symbol] = self.add_buffer(TensorType(FLOAT32, ()), PlannedBuffer(contents=routine))
        kernel = self._shared[routine.symbol]
        given = [Access(x) if isinstance(x, TensorRef) else x for x in arguments]
        accesses = [x for x in given if isinstance(x, Access)]
        written = next((x for x in accesses if x.strip is not None), None)
        reads = [x for x in accesses if x.reach and written]
        others = [x.tensor for x in accesses if x is not written and not (x.reach and written)]
        tensors = [*(x.tensor for x in reads), *filter(self._needs_placing, [kernel, *others])]

        step: list[Dim] = [0] * Step.WORDS
        if written and written.strip is not None:
            tensors.append(written.tensor)
            step[Step.strip], (step[Step.batch], step[Step.height], *_) = written.strip, written.tensor.shape
            step[Step.cached_bytes] = sum(self._weight_bytes(x.tensor) for x in accesses if not x.is_seldom)
        step[Step.condition], step[Step.kernel], step[Step.source] = self._condition, kernel.buffers[0], self.tape.node
        step[Step.tiles], step[Step.work], step[Step.scratch] = units, work, scratch
        step[Step.argument_count], step[Step.buffer_count], step[Step.read_count] = len(given), len(tensors), len(reads)
        step += [x.tensor.place + x.offset * x.tensor.dtype.itemsize if isinstance(x, Access) else x for x in given]
        step += [x.place for x in tensors]
        step += [size for x in reads for size in (*x.tensor.shape[:2], *(x.reach or ()))]
        step[Step.length] = len(step)
        self.launches += list(map(self.tape.register, step))
        for tensor in (kernel, *(x.tensor for x in accesses)):
            assert tensor.buffers, "a list of integers is only in registers"
            self._block_buffers.update(tensor.buffers)
            for number in tensor.buffers:
                self.buffers[number].is_always_needed |= not self._may_defer(self.buffers[number])

    def _may_defer(self, buffer: PlannedBuffer) -> bool:
        if isinstance(buffer.contents, Routine):
            return self._defer >= Defer.KERNELS
        return callable(buffer.contents) and self._defer >= Defer.WEIGHTS

    def _needs_placing(self, tensor: TensorRef) -> bool:
        buffers = (self.buffers[number] for number in tensor.buffers)
        return any(self._may_defer(x) or (x.contents is None and not x.is_input) for x in buffers)

    def _weight_bytes(self, tensor: TensorRef) -> Dim:
        buffer = self.buffers[tensor.buffers[0]]
        return 0 if buffer.contents is None else buffer.size

    def add_work(self, work: Dim) -> None:
        """Counts vector instructions of the busiest thread that the launches leave out."""
        self._extra_work += work

    def read(self, x: TensorRef, index: Dim = 0, most: Dim = -1) -> Size:
        """An integer that the tensor must have. The launches that it waits for run first, and so end their block."""
        place = x.place + index * x.dtype.itemsize
        if (key := (Command.READ, self.tape.register(place))) not in self.tape.computed:
            if self.buffers[x.buffers[0]].contents is not None:
                self.buffers[x.buffers[0]].is_always_needed = True
            if not self._block_buffers.isdisjoint(x.buffers):
                self.end_block()
            self._use(*x.buffers)
            self.tape.computed[key] = self.tape.variable()
            self.tape.emit(Command.READ, place, x.dtype.itemsize, most, result=self.tape.computed[key])
        return self.tape.computed[key]

    def end_block(self) -> None:
        if self._block_start < len(self.launches):
            self.tape.emit(Command.BIND, self._block_start, len(self.launches), self._extra_work)
            self._use(*self._block_buffers)
            self.tape.emit(Command.REPLAY)
        self._block_start, self._block_buffers, self._extra_work = len(self.launches), set(), 0

    def _use(self, *numbers: int) -> None:
        """By the next instruction."""
        for number in numbers:
            self.buffers[number].uses.append(len(self.tape.instructions))

    def assign(self, variable: Size, size: Dim) -> None:
        self.end_block()
        self.tape.emit(Command.COPY, size, result=variable)

    def move(self, variable: TensorRef, x: TensorRef) -> None:
        self.end_block()
        self._use(*variable.buffers, *x.buffers)
        self.tape.emit(Command.MOVE, *variable.buffers, *x.buffers)

    def mark(self, label: Size) -> None:
        """A label is a variable of the tape."""
        self.end_block()
        self.tape.emit(LABEL, result=label)

    def jump_unless(self, condition: Dim, label: Size) -> None:
        self.end_block()
        self.tape.emit(Command.JUMP_UNLESS, condition, label)

    @contextmanager
    def region(self) -> Iterator[None]:
        """Around a whole loop or branch, which ends in a label. What it reads from outside lasts until then."""
        self.end_block()
        start = len(self.tape.instructions)
        yield
        self.regions.append(range(start, len(self.tape.instructions)))
