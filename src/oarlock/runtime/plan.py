"""A plan: what native code needs to run a segment at one set of sizes."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from oarlock.ir import FLOAT32, INT64, Array, Node, TensorType
from oarlock.jit import Compiled
from oarlock.kernels.kernel import BUFFER_STRIDE, FLOAT_BYTES, LINE_FLOATS

ARENA = 0
"""The number of the buffer that holds all intermediate values. The call's own arrays follow, then the resources."""
LINE_BYTES = LINE_FLOATS * FLOAT_BYTES
LEAST_TILE_WORK = 8000
"""Vector instructions. Handing out less costs more than it gains."""
TILES_PER_THREAD = 8

KERNEL, TILES, LENGTH, ARGUMENTS = range(4)
"""The fields of a step."""
LAST_STEP = (0, 0, 0)


@dataclass(frozen=True)
class Plan:
    steps: Array
    """For each launch: the kernel's buffer number, the tile count, the step's length and the arguments. The last step
    has no tiles. There are no addresses in it, so any number of calls can replay it at once."""
    nodes: tuple[Node, ...]
    """What each step is a part of."""
    resources: tuple[Array | Compiled, ...]
    """The constants and kernels that steps refer to."""
    addresses: Array
    """By buffer number. A call copies it, and fills in the arena and its own arrays."""
    arena_bytes: int
    scratch_bytes: int
    """For each thread."""
    parallel: bool
    """Whether any step has work for a second thread."""


class Buffer:
    """Memory that a value and its views share."""

    __slots__ = ("place", "readers", "span")

    def __init__(self, place: int, span: tuple[int, int] | None = None) -> None:
        self.place, self.span, self.readers = place, span, 1


class Tensor:
    """A value at bind: its exact type, and its buffer. One with known contents gets a buffer when a kernel asks."""

    __slots__ = ("buffer", "plan", "shape", "type")

    def __init__(self, plan: PlanBuilder, type: TensorType, buffer: Buffer | None = None) -> None:
        self.plan, self.type, self.buffer = plan, type, buffer
        self.shape = cast("tuple[int, ...]", type.known_shape)

    @property
    def value(self) -> Array:
        assert self.type.value is not None
        return self.type.value

    def at(self, offset: int = 0) -> int:
        if self.buffer is None:
            self.buffer = Buffer(self.plan.resource(np.ascontiguousarray(self.value)) * BUFFER_STRIDE)
        return self.buffer.place + offset * self.type.dtype.itemsize


class PlanBuilder:
    def __init__(self, threads: int, array_count: int) -> None:
        self.threads = threads
        self.node: Node
        self._steps: list[int] = []
        self._nodes: list[Node] = []
        self._first_resource = ARENA + 1 + array_count
        self._resources: list[Array | Compiled] = []
        self._taken = [(0, LINE_BYTES)]
        self._temporaries: list[Tensor] = []
        self._arena_bytes, self._scratch_floats = LINE_BYTES, 0
        self._parallel = False

    def launch(self, kernel: Compiled, units: int, work: int, *arguments: int, scratch: int = 0) -> None:
        per_thread = min(work // (LEAST_TILE_WORK * self.threads), TILES_PER_THREAD if self.threads > 1 else 1)
        tiles = min(units, per_thread * self.threads or work // LEAST_TILE_WORK or 1)
        if tiles:
            self._steps += (self.resource(kernel), tiles, ARGUMENTS + len(arguments), *arguments)
            self._parallel |= tiles > 1
            self._nodes.append(self.node)
            self._scratch_floats = max(self._scratch_floats, scratch)

    def alarm(self) -> int:
        """The arena's first line."""
        return ARENA * BUFFER_STRIDE

    def resource(self, resource: Array | Compiled) -> int:
        self._resources.append(resource)
        return self._first_resource + len(self._resources) - 1

    def constant(self, array: Array) -> Tensor:
        return Tensor(self, TensorType.of(array))

    def array(self, index: int, type: TensorType) -> Tensor:
        """One of the arrays that each call brings."""
        return Tensor(self, type, Buffer((ARENA + 1 + index) * BUFFER_STRIDE))

    def allocate(self, type: TensorType) -> Tensor:
        """In the first gap of the arena that is large enough, so that memory is reused while it is still cached."""
        size, start = _whole_lines(math.prod(cast("Sequence[int]", type.shape)) * type.dtype.itemsize), 0
        for taken_start, taken_stop in self._taken:
            if taken_start - start >= size:
                break
            start = taken_stop
        span = (start, start + size)
        bisect.insort(self._taken, span)
        self._arena_bytes = max(self._arena_bytes, start + size)
        return Tensor(self, type, Buffer(ARENA * BUFFER_STRIDE + start, span))

    def view(self, x: Tensor, type: TensorType) -> Tensor:
        if x.buffer is None or x.type.value is not None:
            return self.constant(x.value.reshape(cast("Sequence[int]", type.shape)))
        x.buffer.readers += 1
        return Tensor(self, type, x.buffer)

    def release(self, x: Tensor) -> None:
        if x.buffer and x.buffer.span:
            x.buffer.readers -= 1
            if not x.buffer.readers:
                self._taken.remove(x.buffer.span)

    def temporary(self, *shape: int) -> Tensor:
        self._temporaries.append(self.allocate(TensorType(FLOAT32, shape)))
        return self._temporaries[-1]

    def release_temporaries(self) -> None:
        while self._temporaries:
            self.release(self._temporaries.pop())

    def finish(self) -> Plan:
        if self._arena_bytes >= BUFFER_STRIDE:
            raise MemoryError
        addresses = [x.address if isinstance(x, Compiled) else x.ctypes.data for x in self._resources]
        return Plan(
            np.array([*self._steps, *LAST_STEP], INT64),
            tuple(self._nodes),
            tuple(self._resources),
            np.array([0] * self._first_resource + addresses, INT64),
            self._arena_bytes,
            _whole_lines(self._scratch_floats * FLOAT_BYTES),
            self._parallel,
        )


def _whole_lines(size: int) -> int:
    return -(-size // LINE_BYTES) * LINE_BYTES
