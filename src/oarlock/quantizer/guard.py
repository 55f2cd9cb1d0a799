"""Chooses the layers to quantise, by the harm that they do on held-out samples and by the work that they stand for."""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Mapping, Sequence

from oarlock.ir import Runner
from oarlock.quantizer.calibration import Statistics
from oarlock.quantizer.layers import Layer, Source
from oarlock.quantizer.rewriting import Variants
from oarlock.quantizer.samples import Samples
from oarlock.quantizer.scores import Score, find_scores, worst_error

TOLERANCE = 0.05
"""The largest relative error of the scores, with all chosen layers quantised."""
PRICE = 0.2
"""The error allowed to a layer that does all of the work. Errors add as squares, so 1% of the work may cause 2%."""
DEPTHWISE_GAIN = 0.25
"""What 8 bits save of a depthwise layer's work, where a dense layer's saving is 1."""
WEIGHT_COST = 8
"""Fetching a weight takes about as long as so many multiplications."""
TRIAL_MULTIPLICATIONS = 2 * 10**12
"""A large model's layers are tried on fewer samples, to stay within about so many."""
TRIAL_BYTES = 2**28
"""Of the inputs and float scores that are kept for those trials."""
FEWEST_TRIAL_SAMPLES = 2


def shares_of_work(layers: Sequence[Layer], statistics: Mapping[Source, Statistics]) -> dict[Layer, float]:
    costs = {x: _multiplications(x, statistics[x.source]) + WEIGHT_COST * x.weights.size for x in layers}
    total = sum(costs.values())
    return {layer: cost / total for layer, cost in costs.items()}


def _multiplications(layer: Layer, statistics: Statistics) -> float:
    return layer.multiplications_per_row * statistics.rows / max(statistics.samples, 1)


class Guard:
    def __init__(self, variants: Variants, statistics: Mapping[Source, Statistics], samples: Samples) -> None:
        self._variants, self._statistics, self._samples = variants, statistics, samples

    def harms(self, layers: Sequence[Layer]) -> dict[Layer, float]:
        """The error that each causes when it alone is quantised."""
        own = {layer: find_scores(self._variants.graph, [layer]) for layer in layers}
        every = list(dict.fromkeys(score for scores in own.values() for score in scores))
        work = len(layers) * sum(_multiplications(layer, self._statistics[layer.source]) for layer in layers)
        run, trials, held_bytes = self._compile([], every), [], 0
        for number in self._samples.held_out[: max(int(TRIAL_MULTIPLICATIONS / work), FEWEST_TRIAL_SAMPLES)]:
            wanted = run(inputs := self._samples.read(number))
            trials.append((inputs, dict(zip(every, wanted, strict=True))))
            if (held_bytes := held_bytes + sum(x.nbytes for x in (*inputs, *wanted))) > TRIAL_BYTES:
                break

        def harm(layer: Layer) -> float:
            run = self._compile([layer], scores := own[layer])
            return worst_error(scores, ((run(inputs), [wanted[x] for x in scores]) for inputs, wanted in trials))

        with self._samples.progress("Trying each layer", layers) as items:
            return {layer: harm(layer) for layer in items}

    def error(self, layers: Sequence[Layer]) -> float:
        """With all of these quantised, on every held-out sample."""
        scores = find_scores(self._variants.graph, layers)
        run, run_float = self._compile(layers, scores), self._compile([], scores)
        with self._samples.progress("Trying them together", self._samples.held_out) as numbers:
            return worst_error(scores, ((run(x), run_float(x)) for x in map(self._samples.read, numbers)))

    def choose(self, harms: Mapping[Layer, float], shares: Mapping[Layer, float]) -> tuple[list[Layer], float]:
        """The layers, and their error. Harms can be more than their sum, so the dearest go until the rest pass."""
        gains = {layer: shares[layer] * (DEPTHWISE_GAIN if layer.is_depthwise else 1) for layer in harms}
        prices = {layer: harm / math.sqrt(gains[layer]) for layer, harm in harms.items() if harm <= TOLERANCE}
        cheap = sorted((layer for layer, price in prices.items() if price <= PRICE), key=prices.__getitem__)
        error_of_first = functools.cache(lambda count: self.error(cheap[:count]) if count else 0.0)
        count = len(cheap)
        if error_of_first(count) > TOLERANCE:
            count = bisect.bisect(range(1, count), TOLERANCE, key=error_of_first)
        return cheap[:count], error_of_first(count)

    def _compile(self, layers: Sequence[Layer], scores: Sequence[Score]) -> Runner:
        return self._samples.compile(self._variants.with_quantized(layers, [score.value for score in scores]))
