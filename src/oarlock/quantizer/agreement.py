"""Tells how often two models give the same answer."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import Array, Graph, RegionOp, Value
from oarlock.quantizer.scores import RelativeError

DETECTION_COLUMNS = (6, 7)
"""A class, a score and four corners. Caffe puts the picture's number first."""
LEAST_SCORE, LEAST_IOU = 0.5, 0.5


class Comparison:
    """Of one output, over several samples. What counts as an answer follows from how the graph computes it."""

    def __init__(self, graph: Graph, output: Value) -> None:
        op = output.producer.op if output.producer else None
        self._error, self._same, self._count, self._axis = RelativeError(), 0, 0, -1
        if output.type.dtype.kind != "f":
            self.answers = "items"
        elif _is_listed(graph, output):
            self.answers = "row counts"
        elif isinstance(op, ops.Softmax):
            self.answers, self._axis = "top classes", op.axis
        else:
            self.answers = "sides of 0.5" if op == ops.Elementwise("sigmoid") else ""

    def add(self, got: Array, want: Array) -> None:
        self._error.add(got, want)
        if self.answers == "row counts" and (_has_boxes(got) or _has_boxes(want)):
            self.answers, self._same, self._count = "boxes", 0, 0
        if self.answers == "boxes":
            same = np.concatenate([_are_found(_boxes(got), _boxes(want)), _are_found(_boxes(want), _boxes(got))])
        elif self.answers:
            got, want = self._answers(got), self._answers(want)
            same = got == want if got.shape == want.shape else np.zeros(max(got.size, want.size), bool)
        else:
            return
        self._same, self._count = self._same + int(same.sum()), self._count + same.size

    @property
    def share(self) -> float | None:
        return self._same / self._count if self._count else None

    @property
    def error(self) -> float | None:
        return None if self.answers in ("items", "row counts", "boxes") else self._error.value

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


def _has_boxes(x: Array) -> bool:
    return x.ndim > 1 and x.shape[-1] in DETECTION_COLUMNS


def _boxes(x: Array) -> Array:
    """Paddle gives a single number where it finds none."""
    return x.reshape(-1, x.shape[-1])[:, -6:] if _has_boxes(x) else np.empty((0, 6))


def _are_found(boxes: Array, others: Array) -> Array:
    """For each confident box, whether one of the others has its class and its place."""
    a, b = boxes[boxes[:, 1] >= LEAST_SCORE, None], others[None, others[:, 1] >= LEAST_SCORE / 2]
    common = (np.minimum(a[..., 4:], b[..., 4:]) - np.maximum(a[..., 2:4], b[..., 2:4])).clip(0).prod(-1)
    union = sum((x[..., 4:] - x[..., 2:4]).prod(-1) for x in (a, b)) - common
    return np.asarray(((a[..., 0] == b[..., 0]) & (common >= LEAST_IOU * union)).any(1))
