"""Measures what each layer's input holds. A sample's tensors are summed up and dropped before the next one runs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.ir import Array, Graph, prune
from oarlock.quantizer.layers import Layer, Source
from oarlock.quantizer.samples import Samples

MOST_ROWS = 256
"""Of each sample, for the means and covariances. The ranges are those of all rows."""
MOST_CORRELATED_CHANNELS = 1024


class Statistics:
    """Of one tensor's channels. A *row* has an item for each channel, as a pixel does."""

    def __init__(self, channels: int, correlates: bool) -> None:
        self.channels, self.samples, self.rows = channels, 0, 0
        self.lowest, self.highest = np.full(channels, np.inf), np.full(channels, -np.inf)
        self._picked, self._sums, self._squares = 0, np.zeros(channels), np.zeros(channels)
        self._products = np.zeros((channels, channels)) if correlates and channels <= MOST_CORRELATED_CHANNELS else None
        self._random = np.random.default_rng(0)

    def add(self, rows: Array) -> None:
        if not len(rows):
            return
        self.samples, self.rows = self.samples + 1, self.rows + len(rows)
        self.lowest, self.highest = np.minimum(self.lowest, rows.min(0)), np.maximum(self.highest, rows.max(0))
        if len(rows) > MOST_ROWS:
            rows = rows[self._random.integers(len(rows), size=MOST_ROWS)]
        rows = rows.astype(np.float64)
        self._picked += len(rows)
        self._sums += rows.sum(0)
        self._squares += np.square(rows).sum(0)
        if self._products is not None:
            self._products += rows.T @ rows

    @property
    def largest(self) -> float:
        return float(np.abs([self.lowest, self.highest]).max())

    @property
    def has_range(self) -> bool:
        """A tensor that was always empty or zero has none, and nor has one with NaN or infinity."""
        return 1e-20 < self.largest < 1e20

    @property
    def mean(self) -> Array:
        return self._sums / self._picked

    @property
    def variance(self) -> Array:
        return np.asarray(np.maximum(self._squares / self._picked - self.mean**2, 0))

    @property
    def covariance(self) -> Array | None:
        """None if it wasn't measured, or on too few rows to mean much."""
        if self._products is None or self._picked < 2 * self.channels:
            return None
        return np.asarray(self._products / self._picked - np.outer(self.mean, self.mean))


def calibrate(graph: Graph, layers: Sequence[Layer], samples: Samples) -> dict[Source, Statistics]:
    dense = {layer.source for layer in layers if layer.is_dense}
    channels = {layer.source: layer.channels for layer in layers}
    found = {source: Statistics(count, source in dense) for source, count in channels.items()}
    run = samples.compile(prune(Graph(graph.inputs, graph.nodes, tuple(x for x, _ in found))))
    with samples.progress("Calibrating", samples.calibrating) as numbers:
        for number in numbers:
            for ((_, trailing_axes), statistics), x in zip(found.items(), run(samples.read(number)), strict=True):
                statistics.add(np.moveaxis(x, -1 - trailing_axes, -1).reshape(-1, statistics.channels))
    return found
