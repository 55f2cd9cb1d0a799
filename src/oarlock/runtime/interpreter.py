"""Runs a graph as a row of tasks. With a NumPy task for each node, that is the reference back end."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

from oarlock.ir import Array, Graph, Node, RegionOp, Runner, ShapeError, Value, claim_memory
from oarlock.limits import current_usage

MOST_REMEMBERED_ITEMS = 8
MOST_REMEMBERED_CALLS = 128


class Task(Protocol):
    """A part of a graph that takes arrays and gives arrays."""

    inputs: Sequence[Value]
    outputs: Sequence[Value]

    def run(self, operands: Sequence[Array]) -> Sequence[Array]: ...


class NumpyTask:
    """One node in its NumPy form. `prepare` makes a region ready to run."""

    def __init__(self, node: Node, prepare: Callable[[Graph], Runner]) -> None:
        self.inputs: Sequence[Value] = node.inputs
        self.outputs: Sequence[Value] = node.outputs
        self.node = node
        self._accepted: dict[Hashable, int] = {}
        self._regions = list(map(prepare, node.op.regions)) if isinstance(node.op, RegionOp) else []

    def run(self, operands: Sequence[Array]) -> Sequence[Array]:
        op = self.node.op
        try:
            if isinstance(op, RegionOp):
                return op.drive(self._regions, operands)
            claim_memory(self._check(operands))
            return op.results(operands, checked=True)
        except ShapeError as error:
            raise self.node.blame(error) from None

    def _check(self, operands: Sequence[Array]) -> int:
        """On small tensors the shape rule takes longer than NumPy does, so what it has accepted is remembered."""
        op = self.node.op
        seen = list(itertools.compress(operands, op.contents_checked(operands)))
        if any(x.size > MOST_REMEMBERED_ITEMS or x.dtype.hasobject for x in seen):
            return op.check(operands)
        key = (*(x.shape for x in operands), *(x.tobytes() for x in seen))
        if (size := self._accepted.get(key)) is None:
            size = op.check(operands)
            if len(self._accepted) < MOST_REMEMBERED_CALLS:
                self._accepted[key] = size
        return size


class Schedule:
    """Runs tasks in order, and lets go of each array after its last use."""

    def __init__(self, inputs: Sequence[Value], tasks: Sequence[Task], outputs: Sequence[Value]) -> None:
        self.inputs, self.tasks, self.outputs = inputs, tasks, outputs
        reads = [task.inputs for task in tasks]
        self._constants = {x: x.constant for values in (*reads, outputs) for x in values if x.constant is not None}
        made = {value for task in tasks for value in task.outputs}
        self._dying = [[x for x in values if x in made] for values in last_uses(reads, outputs)]

    def run(self, operands: Sequence[Array]) -> list[Array]:
        arrays, usage = self._constants | dict(zip(self.inputs, operands, strict=True)), current_usage()
        held_outside = usage.held_bytes
        for task, dying in zip(self.tasks, self._dying, strict=True):
            for value, result in zip(task.outputs, task.run([arrays[x] for x in task.inputs]), strict=True):
                arrays[value] = result
                usage.held_bytes += result.nbytes
            for value in dying:
                usage.held_bytes -= arrays.pop(value).nbytes
        usage.held_bytes = held_outside
        return [arrays[value] for value in self.outputs]


def last_uses(reads: Sequence[Sequence[Value]], kept: Sequence[Value]) -> list[list[Value]]:
    """For each step, given the values that each reads: those that no later step reads, and that aren't `kept`."""
    seen, dying = set(kept), []
    for values in reversed(reads):
        dying.append([value for value in dict.fromkeys(values) if value not in seen])
        seen.update(values)
    return dying[::-1]


def interpret(graph: Graph) -> Runner:
    """The reference back end: every node in its NumPy form."""
    return Schedule(graph.inputs, [NumpyTask(node, interpret) for node in graph.nodes], graph.outputs).run
