"""Filtering along one axis with the fewest multiplications: one for each point at which polynomials are evaluated."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from oarlock.ir import Array
from oarlock.jit import Float

_PAIRS = {4: (1.0,), 6: (0.625, 1.5)}
"""The points are 0, each of these and its negative, and infinity. The usual 1 and 2 would lose more to rounding."""


def _combine(factors: Iterable[float], values: Iterable[Float]) -> Float:
    terms = [x if factor == 1 else x * factor for factor, x in zip(factors, values, strict=True) if factor]
    return functools.reduce(operator.add, reversed(terms))


@dataclass(frozen=True)
class CookToom:
    """Winograd's F(results, taps)."""

    results: int
    taps: int

    @property
    def points(self) -> int:
        return self.results + self.taps - 1

    @property
    def _pairs(self) -> tuple[float, ...]:
        return _PAIRS[self.points]

    def _finite_points(self, without: Sequence[float] = ()) -> list[float]:
        points = [0.0, *(point for pair in self._pairs for point in (pair, -pair))]
        return [point for point in points if point not in without]

    def filter_transform(self) -> Array:
        """[points, taps]."""
        rows = [
            point ** np.arange(self.taps) / np.prod(np.subtract(point, self._finite_points([point])))
            for point in self._finite_points()
        ]
        return np.array([*rows, np.eye(self.taps)[-1]])

    def transform_input(self, x: Sequence[Float]) -> list[Float]:
        points = [_combine(polyfromroots(self._finite_points([0])), x[:-1])]
        for pair in self._pairs:
            shared = polyfromroots(self._finite_points([pair, -pair]))
            even, odd = _combine(shared, x[1:-1]), _combine(shared, x[:-2])
            points += [odd.multiply_add(pair, even), odd.multiply_add(-pair, even)]
        return [*points, _combine(polyfromroots(self._finite_points()), x)]

    def transform_output(self, products: Sequence[Float]) -> list[Float]:
        at_zero, *paired, at_infinity = products
        by_parity = [list(map(combine, paired[::2], paired[1::2])) for combine in (operator.add, operator.sub)]
        results = []
        for power in range(self.results):
            factors = [*(pair**power for pair in self._pairs), power == 0, power == self.results - 1]
            results.append(_combine(factors, [*by_parity[power % 2], at_zero, at_infinity]))
        return results
