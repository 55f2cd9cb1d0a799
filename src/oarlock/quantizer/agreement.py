"""Tells how often two models give the same answer."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import Array, Graph, RegionOp, Value
from oarlock.quantizer.scores import RelativeError


class Comparison:
    """Of one output, over several samples. What counts as an answer follows from how the graph computes it."""

    def __init__(self, graph: Graph, output: Value) -> None:
        op = output.producer.op if output.producer else None
        self._error, self._same, self._count, self._axis = RelativeError(), 0, 0, -1
        if output.type.dtype.kind != "f":
            self.answers = "items"
        elif isinstance(op, ops.Softmax):
            self.answers, self._axis = "top classes", op.axis
        elif op == ops.Elementwise("sigmoid"):
            self.answers = "sides of 0.5"
        else:
            self.answers = "row counts" if _is_listed(graph, output) else ""

    def add(self, got: Array, want: Array) -> None:
        self._error.add(got, want)
        if self.answers:
            got, want = self._answers(got), self._answers(want)
            self._same += int((got == want).sum()) if got.shape == want.shape else 0
            self._count += max(got.size, want.size)

    @property
    def share(self) -> float | None:
        return self._same / self._count if self._count else None

    @property
    def error(self) -> float | None:
        return None if self.answers in ("items", "row counts") else self._error.value

    def _answers(self, x: Array) -> Array:
        match self.answers:
            case "top classes" if x.size:
                return np.asarray(x.argmax(self._axis))
            case "sides of 0.5":
                return x > 0.5
            case "row counts":
                return np.array([x.size])
        return x


def _is_listed(graph: Graph, output: Value) -> bool:
    """Whether its rows are those that the data picks, as a detector's are."""
    listed: set[Value] = set()
    for node in graph.nodes:
        if (node.op.sized_by_data and not isinstance(node.op, RegionOp)) or not listed.isdisjoint(node.inputs):
            listed.update(node.outputs)
    return output in listed
