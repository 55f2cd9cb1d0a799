"""Times each node of a program, on one thread."""

from __future__ import annotations

import ctypes
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import cast

import numpy as np

from oarlock import ops
from oarlock.engine.workspace import Machine
from oarlock.frozen import Frozen
from oarlock.ir import Array, Op, Origin, TensorType, Value
from oarlock.program import HostStep, NativeStep, Program
from oarlock.program.layout import BUFFER_BITS, REPLAY_ALONE, WORD_BYTES, Step
from oarlock.reference import Schedule
from oarlock.runtime.blas import with_blas_threads
from oarlock.runtime.execution import Execution, Host
from oarlock.runtime.failures import type_in
from oarlock.runtime.host import host_for, task_for

_Replay = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)
_Kernel = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 7)


class Cost(Frozen):
    op: Op
    """After the passes."""
    origin: Origin
    inputs: list[TensorType]
    outputs: list[TensorType]
    seconds: float
    native: bool
    arithmetic: str = ""
    """See `NodeInfo`."""

    @property
    def operations(self) -> int:
        return 2 * ops.multiplications(self.op, self.inputs, self.outputs)

    @property
    def bytes(self) -> int:
        """Of the operands and the results, each counted once."""
        return sum(math.prod(cast("tuple[int, ...]", x.shape)) * x.dtype.itemsize for x in self.inputs + self.outputs)


class _TimedSegment:
    """Replays the launches itself, one at a time, so that each meets the caches as the one before has left them."""

    def __init__(self, step: NativeStep, host: Host) -> None:
        self.inputs: Sequence[Value] = step.inputs
        self.outputs: Sequence[Value] = step.outputs
        self._sources, self._execution = step.segment.sources, Execution(step.segment, host)
        self._laps: list[dict[int, float]] = []

    def run(self, operands: Sequence[Array]) -> Sequence[Array]:
        replay = _Replay(self._replay)
        self._execution.set_address(REPLAY_ALONE, ctypes.cast(replay, ctypes.c_void_p).value or 0)
        self._laps.append(defaultdict(float))
        return self._execution.run(operands)

    def _replay(self, address: int, addresses: int, scratch: int) -> None:
        state = ctypes.c_int64.from_address(ctypes.c_int64.from_address(addresses).value)
        while (step := (ctypes.c_int64 * Step.WORDS).from_address(address))[Step.tiles] and not state.value:
            kernel = _Kernel(ctypes.c_int64.from_address(addresses + step[Step.kernel] * WORD_BYTES).value)
            arguments, number = (address + Step.WORDS * WORD_BYTES, addresses, 0, 1, 1, 0, scratch), step[Step.source]
            start = time.perf_counter()
            kernel(*arguments)
            seconds = time.perf_counter() - start
            while number and self._sources[number].within:
                number = self._sources[number].within
            self._laps[-1][number] += seconds
            address = step[Step.next]

    def costs(self) -> list[Cost]:
        costs = []
        for number in filter(self._sources.__contains__, sorted(self._laps[0])):
            op, origin, *slots, _, arithmetic = self._sources[number]
            inputs, outputs = ([type_in(self._execution.words, slot) for slot in side] for side in slots)
            seconds = _median([lap[number] for lap in self._laps])
            assert origin
            costs.append(Cost(op, origin, inputs, outputs, seconds, native=True, arithmetic=arithmetic))
        return costs


class _TimedNode:
    def __init__(self, step: HostStep, host: Host) -> None:
        self._node, self._task = step.node, task_for(step, host)
        self.inputs, self.outputs = self._task.inputs, self._task.outputs
        self._laps: list[float] = []
        self._types: list[list[TensorType]] = []

    def run(self, operands: Sequence[Array]) -> Sequence[Array]:
        start = time.perf_counter()
        results = self._task.run(operands)
        self._laps.append(time.perf_counter() - start)
        self._types = self._types or [list(map(TensorType.of, arrays)) for arrays in (operands, results)]
        return results

    def costs(self) -> list[Cost]:
        inputs, outputs = self._types
        return [Cost(self._node.op, self._node.origin, inputs, outputs, _median(self._laps), native=False)]


def _median(laps: Sequence[float]) -> float:
    """The first run only warms up."""
    return float(np.median(laps[1:]))


def profile(program: Program, inputs: Sequence[Array], runs: int) -> list[Cost]:
    """The median cost of each node that takes time. A loop or a branch counts as one node."""
    host = host_for(program, Machine(threads=1, cache_bytes=1 << BUFFER_BITS))  # With such a cache, there are no bands.
    tasks = [_TimedSegment(x, host) if isinstance(x, NativeStep) else _TimedNode(x, host) for x in program.steps]
    run = with_blas_threads(1, Schedule(program.inputs, tasks, program.outputs).run)
    for _ in range(runs + 1):
        run(inputs)
    return [cost for task in tasks for cost in task.costs()]
