"""Filtering along one axis with the fewest multiplications: one for each point at which polynomials are evaluated."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence

import numpy as np

from oarlock.ir import Array
from oarlock.jit import Float

_PAIRS = {4: (1.0,), 6: (0.625, 1.5)}
"""The points are 0, each of these and its negative, and infinity. The usual 1 and 2 would lose more to rounding."""


def _finite_points(size: int) -> list[float]:
    return [0.0, *(point for pair in _PAIRS[size] for point in (pair, -pair))]


@functools.cache
def _polynomial(size: int, *without: float) -> Array:
    """The one whose roots are the other finite points. Its coefficients start with the constant term."""
    return np.poly([point for point in _finite_points(size) if point not in without])[::-1]


def _combine(factors: Iterable[float], values: Iterable[Float]) -> Float:
    terms = [x if factor == 1 else x * factor for factor, x in zip(factors, values, strict=True) if factor]
    return functools.reduce(operator.add, reversed(terms))


def filter_transform(size: int, taps: int) -> Array:
    """[size, taps]. So many points give `size + 1 - taps` results."""
    rows = [x ** np.arange(taps) / np.polyval(_polynomial(size, x)[::-1], x) for x in _finite_points(size)]
    return np.array([*rows, np.eye(taps)[-1]])


def transform_input(x: Sequence[Float]) -> list[Float]:
    size = len(x)
    points = [_combine(_polynomial(size, 0), x[:-1])]
    for pair in _PAIRS[size]:
        shared = _polynomial(size, pair, -pair)
        even, odd = _combine(shared, x[1:-1]), _combine(shared, x[:-2])
        points += [odd.multiply_add(pair, even), odd.multiply_add(-pair, even)]
    return [*points, _combine(_polynomial(size), x)]


def transform_output(products: Sequence[Float], count: int) -> list[Float]:
    at_zero, *paired, at_infinity = products
    by_parity = [list(map(combine, paired[::2], paired[1::2])) for combine in (operator.add, operator.sub)]
    results = []
    for power in range(count):
        factors = [*(pair**power for pair in _PAIRS[len(products)]), power == 0, power == count - 1]
        results.append(_combine(factors, [*by_parity[power % 2], at_zero, at_infinity]))
    return results
