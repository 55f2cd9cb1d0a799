"""Runs a graph as a row of tasks. With a NumPy task for each node, that is the reference back end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from oarlock.ir import Array, Graph, Node, RegionOp, Runner, ShapeError, Value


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
        self._regions = list(map(prepare, node.op.regions)) if isinstance(node.op, RegionOp) else []

    def run(self, operands: Sequence[Array]) -> Sequence[Array]:
        op = self.node.op
        try:
            return op.drive(self._regions, operands) if isinstance(op, RegionOp) else op.results(operands)
        except ShapeError as error:
            raise self.node.blame(error) from None


class Schedule:
    """Runs tasks in order, and lets go of each array after its last use."""

    def __init__(self, inputs: Sequence[Value], tasks: Sequence[Task], outputs: Sequence[Value]) -> None:
        self.inputs, self.tasks, self.outputs = inputs, tasks, outputs
        reads = [task.inputs for task in tasks]
        self._constants = {x: x.constant for values in (*reads, outputs) for x in values if x.constant is not None}
        self._dying = last_uses(reads, outputs)

    def run(self, operands: Sequence[Array]) -> list[Array]:
        arrays = self._constants | dict(zip(self.inputs, operands, strict=True))
        for task, dying in zip(self.tasks, self._dying, strict=True):
            arrays.update(zip(task.outputs, task.run([arrays[value] for value in task.inputs]), strict=True))
            for value in dying:
                del arrays[value]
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
