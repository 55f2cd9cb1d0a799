"""Measures how far a quantised model's outputs move when its roundings fall otherwise.

A last bit that flips one rounding flips more in each later layer, so two right engines differ by about as much.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from oarlock import ops
from oarlock.api.read_back import prepare_for_few_runs
from oarlock.api.sample import Sample
from oarlock.errors import InputError
from oarlock.frontends import ImportedModel
from oarlock.ir import Graph, Node, Value
from oarlock.passes.rewriter import Rewriter
from oarlock.writers.common.ports import varying_values

TRIALS = 8
MARGIN = 4
"""How many times the noise a difference may be."""


def is_rounding_noise(model: ImportedModel, sample: Sample, index: int, got: ArrayLike, want: ArrayLike) -> bool | None:
    """Whether an output's largest and mean difference are both like those that slightly other steps give.

    None if that can't be measured: the model rounds nothing, or the output holds indices, or its size changes.
    """
    if not _roundings(model.graph) or (difference := _gaps(got, want)) is None:
        return None
    noise = np.zeros(2)
    for seed in range(TRIALS):
        shifted = prepare_for_few_runs(replace(model, graph=_WithOtherSteps(model.graph, seed).run()))
        try:
            gaps = _gaps(shifted.run(*sample)[index], want)
        except InputError:
            return None
        if gaps is None:
            return None
        noise = np.maximum(noise, gaps)
        if (difference <= MARGIN * noise).all():
            return True
    return False


def _gaps(got: ArrayLike, want: ArrayLike) -> np.ndarray | None:
    """The largest and the mean. None unless both are finite floats of one shape."""
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape) or want.dtype.kind != "f":
        return None
    with np.errstate(invalid="ignore"):
        gaps = np.abs(got.astype(np.float64) - want)
    return np.array([gaps.max(), gaps.mean()]) if np.isfinite(gaps).all() else None


def _roundings(graph: Graph) -> set[Node]:
    """Those of weights always fall the same way."""
    varying = varying_values(graph)
    return {node for node in graph.nodes if isinstance(node.op, ops.Quantize) and node.inputs[0] in varying}


class _WithOtherSteps(Rewriter):
    """Stretches each grid of levels, so that the last of int8 moves by a step at most. Zero stays where it is."""

    def __init__(self, graph: Graph, seed: int) -> None:
        super().__init__(graph)
        self._roundings, self._random = _roundings(graph), np.random.default_rng(seed)

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node not in self._roundings:
            return super().rewrite(node, inputs)
        (x, factor), stretch = inputs, 1 + self._random.uniform(-1, 1) / 127
        return [self.g.divide(self.g.apply(node.op, x, self.g.multiply(factor, stretch)), stretch)]
