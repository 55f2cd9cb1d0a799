"""The gamma functions, Bessel's and the inverse of erf, as series in float64."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import FLOAT32, Value
from oarlock.ops import Emitter

EXACT = np.dtype(np.float64)
BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
SHIFT = 10
"""A recurrence moves the argument up by this much, to where the asymptotic series is exact."""
BESSEL_SWITCH = 15
"""Below it the power series is used, and above it the asymptotic one."""
HIGHEST_POLYGAMMA = 100
CONVERGED = 1e-14


def _output(g: Emitter, op: Operator, function: Callable[[Value], Value]) -> None:
    source, target = ("x", "out") if op.has("x") else ("X", "Out")  # The later ones have their slots in lower case.
    x = op.input(source)
    op.output(g.cast(function(g.cast(x, EXACT)), x.type.dtype if x.type.dtype.kind == "f" else FLOAT32), target)


def _polynomial(g: Emitter, x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    total = g.number(coefficients[-1], EXACT)
    for coefficient in coefficients[-2::-1]:
        total = g.add(g.multiply(total, x), coefficient)
    return total


def _shifts(g: Emitter, x: Value) -> Value:
    """x, x + 1 and so on, along a new last axis."""
    return g.add(g.unsqueeze(x, -1), g.constant(np.arange(SHIFT), EXACT))


def _mirrored(g: Emitter, x: Value) -> tuple[Value, Value, Value]:
    """For the reflection formulas: where x is negative, 1 - x there, and pi times its distance from an integer."""
    negative, angle = g.less(x, 0), g.multiply(g.subtract(x, g.floor(g.add(x, 0.5))), math.pi)
    return negative, g.where(negative, g.subtract(1, x), x), angle


def _log_gamma(g: Emitter, x: Value) -> Value:
    negative, z, angle = _mirrored(g, x)
    far = g.add(z, SHIFT)
    series = _polynomial(g, g.divide(1, g.multiply(far, far)), [b / (k * (k - 1)) for k, b in BERNOULLI.items()])
    stirling = g.subtract(g.multiply(g.add(far, -0.5), g.elementwise("log", far)), far)
    stirling = g.add(stirling, g.add(g.divide(series, far), math.log(2 * math.pi) / 2))
    y = g.subtract(stirling, g.reduce("sum", g.elementwise("log", _shifts(g, z)), -1))
    sine = g.elementwise("abs", g.elementwise("sin", angle))
    y = g.where(negative, g.subtract(g.elementwise("log", g.divide(math.pi, sine)), y), y)
    return g.where(g.elementwise("is_infinite", x), g.elementwise("abs", x), y)


@imports("lgamma", "gammaln")
def log_gamma(g: Emitter, op: Operator) -> None:
    _output(g, op, lambda x: _log_gamma(g, x))


@imports("digamma")
def digamma(g: Emitter, op: Operator) -> None:
    def function(x: Value) -> Value:
        negative, z, angle = _mirrored(g, x)
        far = g.add(z, SHIFT)
        series = _polynomial(g, g.divide(1, g.multiply(far, far)), [0, *(b / k for k, b in BERNOULLI.items())])
        steps = g.add(g.reduce("sum", g.divide(1, _shifts(g, z)), -1), g.divide(0.5, far))
        y = g.subtract(g.elementwise("log", far), g.add(series, steps))
        cotangent = g.divide(g.elementwise("cos", angle), g.elementwise("sin", angle))
        y = g.where(negative, g.subtract(y, g.multiply(cotangent, math.pi)), y)
        at_zero = g.divide(-1, x) if op.since(releases.INFINITE_DIGAMMA) else math.nan
        return g.where(_is_pole(g, x), g.where(negative, g.number(math.nan, EXACT), at_zero), y)

    _output(g, op, function)


def _is_pole(g: Emitter, x: Value) -> Value:
    return g.logical_and(g.elementwise("less_equal", x, 0), g.elementwise("less_equal", x, g.floor(x)))


def _zeta(g: Emitter, order: int, x: Value) -> Value:
    """Hurwitz's, of positive numbers, by Euler and Maclaurin's formula."""
    inverse = g.divide(1, g.add(x, SHIFT))
    terms = [b * math.perm(order + k - 2, k - 1) / math.factorial(k) for k, b in BERNOULLI.items()]
    series = g.add(_polynomial(g, g.multiply(inverse, inverse), [1 / (order - 1), *terms]), g.multiply(inverse, 0.5))
    tail = g.multiply(g.elementwise("power", inverse, order - 1), series)
    return g.add(g.reduce("sum", g.elementwise("power", _shifts(g, x), -order), -1), tail)


@imports("polygamma")
def polygamma(g: Emitter, op: Operator) -> None:
    n = op.attribute("n", 1)
    if n < 1:
        raise ModelError(f"n must be at least 1, but is {n}")
    if n > HIGHEST_POLYGAMMA:
        raise UnsupportedError(f"n is {n}, and at most {HIGHEST_POLYGAMMA} is computed")

    def function(x: Value) -> Value:
        (negative, z, _), fraction, sign = _mirrored(g, x), g.subtract(x, g.floor(x)), (-1) ** (n + 1)
        y, right, left = (_zeta(g, n + 1, start) for start in (z, fraction, g.subtract(1, fraction)))
        y = g.where(negative, g.add(right, g.multiply(g.subtract(left, y), sign)), y)
        return g.multiply(g.where(_is_pole(g, x), g.divide(1, fraction), y), float(sign * math.factorial(n)))

    _output(g, op, function)


@imports("i0", "i0e", "i1", "i1e")
def bessel(g: Emitter, op: Operator) -> None:
    """Modified, of the first kind. An e scales it by exp(-|x|)."""
    order = int(op.type[1])
    rising = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(30)]
    falling = np.cumprod(
        [(2 * math.pi) ** -0.5, *(((2 * k - 1) ** 2 - 4 * order) / (8 * k) for k in range(1, 14))]
    ).tolist()

    def function(x: Value) -> Value:
        size = g.elementwise("abs", x)
        near = _polynomial(g, g.multiply(g.multiply(x, x), 0.25), rising)
        far = g.divide(_polynomial(g, g.divide(1, size), falling), g.elementwise("sqrt", size))
        if order:
            near, far = g.multiply(near, g.multiply(x, 0.5)), g.multiply(far, g.elementwise("sign", x))
        if op.type.endswith("e"):
            near = g.divide(near, g.elementwise("exp", size))
        else:
            far = g.multiply(far, g.elementwise("exp", size))
        return g.where(g.less(size, BESSEL_SWITCH), near, far)

    _output(g, op, function)


@imports("erfinv")
def erfinv(g: Emitter, op: Operator) -> None:
    """erfinv(x) / x is smooth in log(1 - log(1 - x * x)), so one polynomial fits it up to the last float below 1."""
    from statistics import NormalDist  # It takes milliseconds to import.

    half_span = 1.81

    def ratio(place: float) -> float:
        gap = math.exp(-math.expm1((place + 1) * half_span))
        x = math.sqrt(1 - gap)
        return -NormalDist().inv_cdf(gap / (1 + x) / 2) / math.sqrt(2) / x

    chebyshev = np.polynomial.chebyshev
    coefficients = chebyshev.cheb2poly(chebyshev.chebinterpolate(np.vectorize(ratio), 32)).tolist()

    def function(x: Value) -> Value:
        gap = g.multiply(g.subtract(1, x), g.add(x, 1))
        inside = g.less(0, gap)  # Elsewhere a division by 0 gives the infinity, as OpenVINO saturates a constant one.
        depth = g.subtract(1, g.elementwise("log", g.where(inside, gap, 1)))
        factor = _polynomial(g, g.affine(g.elementwise("log", depth), 1 / half_span, -1), coefficients)
        return g.divide(g.multiply(x, factor), g.cast(inside, EXACT))

    _output(g, op, function)


@imports("gammaincc")
def gammaincc(g: Emitter, op: Operator) -> None:
    """The regularised upper incomplete gamma function: by a series below a + 1, and by a continued fraction above."""

    def step(g: Emitter, *values: Value) -> list[Value]:
        n, term, total, upper, lower, fraction, a, low, high = values
        term = g.multiply(term, g.divide(low, g.add(a, n)))
        numerator, denominator = g.multiply(n, g.subtract(a, n)), g.add(g.subtract(high, a), g.affine(n, 2, 1))
        lower = g.divide(1, g.add(denominator, g.multiply(numerator, lower)))
        upper = g.add(denominator, g.divide(numerator, upper))
        factor = g.multiply(upper, lower)
        change = g.maximum(g.divide(term, total), g.elementwise("abs", g.add(factor, -1)))
        goes_on = g.apply(ops.Reduce("any"), g.less(CONVERGED, change))
        return [goes_on, g.add(n, 1), term, g.add(total, term), upper, lower, g.multiply(fraction, factor)]

    def function(a: Value) -> Value:
        x = g.cast(op.input("Y"), EXACT)
        is_low = g.less(x, g.add(a, 1))
        # Where the other method is used, each gets an argument on which it converges at once.
        low, high = g.where(is_low, x, 0), g.where(is_low, g.affine(a, 1e3, 1e3), x)
        first = g.divide(1, g.add(g.subtract(high, a), 1))
        ones = g.expand(g.number(1, EXACT), g.shape(first))
        carried = [g.number(1, EXACT), ones, ones, g.multiply(ones, 1e30), first, first]
        _, _, total, _, _, fraction = g.loop(step, carried, a, low, high)
        exponent = g.subtract(g.multiply(a, g.elementwise("log", x)), g.add(x, _log_gamma(g, a)))
        scale = g.elementwise("exp", exponent)
        y = g.where(is_low, g.subtract(1, g.multiply(scale, g.divide(total, a))), g.multiply(scale, fraction))
        y = g.where(g.elementwise("is_infinite", x), 0, y)
        return g.where(g.less(0, a), g.where(g.less(x, 0), math.nan, y), math.nan)

    _output(g, op, function)
