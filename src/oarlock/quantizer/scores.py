"""The tensors on which harm is measured: the last ones that change smoothly with a layer's results.

A *decision*, such as an arg-max, a suppression or a loop, hides a small error or makes a large one of it. A softmax or
a sigmoid hides it too, on all but the rare inputs that are in doubt. So scores are taken ahead of those.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.ir import Array, Graph, Node, Value
from oarlock.quantizer.layers import Layer


class Score(NamedTuple):
    value: Value
    softmax_axis: int | None = None

    def centred(self, x: Array) -> Array:
        """What all classes have in common means nothing to a softmax."""
        return x if self.softmax_axis is None or not x.size else x - x.mean(self.softmax_axis, keepdims=True)


def find_scores(graph: Graph, layers: Collection[Layer]) -> list[Score]:
    reached, decided, last = {layer.node.outputs[0] for layer in layers}, set[Value](), list[Value]()
    for node in graph.nodes:
        touched = [x for x in node.inputs if x in reached and x not in decided]
        if not decided.isdisjoint(node.inputs) or (touched and decides(node)):
            decided.update(node.outputs)
            last += touched
        elif touched and not isinstance(node.op, ops.ShapeOf):
            reached.update(node.outputs)
    last += [x for x in graph.outputs if x in reached and x not in decided]
    return list(dict.fromkeys(_ahead_of_squashing(x) for x in last))


def decides(node: Node) -> bool:
    """Comparisons don't count, since activations are made of them."""
    is_smooth = all(y.type.dtype.kind in "fb" for y in node.outputs) and not node.op.sized_by_data
    return not is_smooth and not isinstance(node.op, ops.ShapeOf)


def _ahead_of_squashing(value: Value) -> Score:
    node = value.producer
    while node and isinstance(node.op, ops.View | ops.Transpose):
        node = node.inputs[0].producer
    if node and isinstance(node.op, ops.Softmax):
        return Score(node.inputs[0], node.op.axis)
    return Score(node.inputs[0] if node and node.op == ops.Elementwise("sigmoid") else value)


class RelativeError:
    """The root mean square of the differences, over the standard deviation of the right values."""

    def __init__(self) -> None:
        self._count, self._sum, self._squares, self._errors = 0, 0.0, 0.0, 0.0

    def add(self, got: Array, want: Array) -> None:
        if got.shape != want.shape:
            self._errors = math.inf
            return
        if not (is_finite := np.isfinite(want)).all():
            got, want = got[is_finite], want[is_finite]
        want = want.astype(np.float64).reshape(-1)
        differences = got.reshape(-1) - want
        self._count, self._sum = self._count + want.size, self._sum + float(want.sum())
        self._squares, self._errors = (
            self._squares + float(want @ want),
            self._errors + float(differences @ differences),
        )

    @property
    def value(self) -> float:
        if not self._errors:
            return 0
        spread = self._squares - self._sum**2 / max(self._count, 1)
        scale = spread if spread > 1e-9 * self._squares else self._squares  # A lone number has no spread.
        return math.sqrt(self._errors / scale) if scale and math.isfinite(self._errors) else math.inf


def worst_error(scores: Sequence[Score], runs: Iterable[tuple[Sequence[Array], Sequence[Array]]]) -> float:
    """Each run has what the quantised graph gives for the scores, and what the float one does."""
    errors = [RelativeError() for _ in scores]
    for got, want in runs:
        for score, error, x, y in zip(scores, errors, got, want, strict=True):
            error.add(score.centred(x), score.centred(y))
    return max((error.value for error in errors), default=0)
