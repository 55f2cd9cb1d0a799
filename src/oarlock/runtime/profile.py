"""Times each node of a graph as the native back end runs it, on one thread."""

from __future__ import annotations

import itertools
import math
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from oarlock import ops
from oarlock.ir import INT64, Array, Graph, Node, TensorType, Value
from oarlock.ir.propagation import types_of_values
from oarlock.jit import Target
from oarlock.runtime.interpreter import NumpyTask, Schedule, Task
from oarlock.runtime.launch import LAST_STEP, LENGTH
from oarlock.runtime.native import NativeBackend
from oarlock.runtime.plan import Plan
from oarlock.runtime.replayer import Replayer
from oarlock.runtime.segment import Segment


@dataclass(frozen=True)
class Cost:
    node: Node
    """Of the graph after its passes."""
    inputs: list[TensorType]
    outputs: list[TensorType]
    seconds: float
    native: bool

    @property
    def operations(self) -> int:
        return 2 * ops.multiplications(self.node.op, self.inputs, self.outputs)

    @property
    def bytes(self) -> int:
        """Of the operands and the results, each counted once."""
        return sum(math.prod(cast("tuple[int, ...]", x.shape)) * x.dtype.itemsize for x in self.inputs + self.outputs)


class _Stopwatch(Replayer):
    """Replays a plan a node at a time, so that each meets the caches as the one before has left them."""

    def __init__(self, target: Target) -> None:
        super().__init__(target, 1, sys.maxsize)  # With such a cache, no kernels are joined in bands.
        self.seconds: dict[Node, float] = defaultdict(float)
        self._lap = 0.0

    def _enter(self, plan: Plan, steps: int, addresses: int, scratch: int) -> None:
        start = time.perf_counter()
        super()._enter(plan, steps, addresses, scratch)
        self._lap = time.perf_counter() - start

    def run(self, plan: Plan, arrays: Sequence[Array]) -> bool:
        stop = 0
        for node, steps in itertools.groupby(plan.nodes):
            start = stop
            for _ in steps:
                stop += plan.steps[stop + LENGTH]
            if not super().run(replace(plan, steps=np.array([*plan.steps[start:stop], *LAST_STEP], INT64)), arrays):
                return False
            self.seconds[node] += self._lap
        return True


class _Watched:
    """A task that notes its values' types, and its time if it is in NumPy."""

    def __init__(self, task: Task, stopwatch: _Stopwatch) -> None:
        self.inputs, self.outputs, self.task, self._stopwatch = task.inputs, task.outputs, task, stopwatch
        self.types: dict[Value, TensorType] = {}

    def run(self, operands: Sequence[Array]) -> Sequence[Array]:
        start = time.perf_counter()
        results = self.task.run(operands)
        if isinstance(self.task, NumpyTask):
            self._stopwatch.seconds[self.task.node] += time.perf_counter() - start
        if not self.types:
            types = list(map(TensorType.of, (*operands, *results)))
            self.types = dict(zip((*self.inputs, *self.outputs), types, strict=True))
            if isinstance(self.task, Segment):
                self.types = types_of_values(self.task.graph, types[: len(operands)])
        return results


def profile(graph: Graph, inputs: Sequence[Array], target: Target, runs: int) -> list[Cost]:
    """The median cost of each node that takes time. A loop or a branch counts as one node."""
    stopwatch = _Stopwatch(target)
    schedule = NativeBackend(target, 1, replayer=stopwatch).schedule(graph)
    tasks = [_Watched(task, stopwatch) for task in schedule.tasks]
    watched, laps = Schedule(schedule.inputs, tasks, schedule.outputs), []
    for _ in range(runs + 1):
        stopwatch.seconds = defaultdict(float)
        watched.run(inputs)
        laps.append(stopwatch.seconds)
    return [
        Cost(
            node,
            [task.types.get(value, value.type) for value in node.inputs],
            [task.types[value] for value in node.outputs],
            float(np.median([lap[node] for lap in laps[1:]])),
            isinstance(task.task, Segment),
        )
        for task in tasks
        for node in (task.task.graph.nodes if isinstance(task.task, Segment) else [cast("NumpyTask", task.task).node])
        if node in laps[0]
    ]
