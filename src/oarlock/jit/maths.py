"""Functions of floats, written in plain arithmetic so that no kernel calls a library. All pass NaN on."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from oarlock.jit.values import Bool, Double, Float, Real, V

MANTISSA_BITS = 23
EXPONENT_BIAS = 127
SMALLEST_NORMAL = 2.0**-126
FIRST_WITHOUT_FRACTION = 2.0**MANTISSA_BITS
FIRST_EVEN_DOUBLE = 2.0**53
# 1 / pi in pieces of 28 bits, and what is left.
INVERSE_PI = "517cc1bp-28 727220ap-56 94fe13ap-84 be8fa9ap-112 6ee06dbp-140 14acc9e21c821p-192"
# ln 2 in two parts, of which the first times any exponent is exact.
LN2_HIGH = 355 / 512
LN2_LOW = math.log(2) - LN2_HIGH
# Fitted for the least largest relative error: 2^r within a half of 0, and (erfc(x)^(-1/8) - 1) / x up to x = 4.2.
POWER_OF_TWO = 1, 0.693146978, 0.240222420, 0.0555073375, 0.00967151667, 0.00132647387
ERF_ODDS_ROOT = (
    *(0.141047403, 0.0895238295, 0.0245497674, 0.00333858328, 0.00140549755),
    *(0.000175411187, 8.4136198e-05, -1.90599003e-05, 6.53639017e-06),
)


def where(condition: Bool, chosen: Real, otherwise: Real) -> Float:
    _, first, second = Float.literal(condition.function, 0, condition.lanes).matched(chosen, otherwise)
    return condition.choose(first, second)


def _extreme(x: Float, y: Real, beats: Callable[[Float, Float], Bool], in_wasm: str) -> Float:
    x, y = x.matched(y)
    if not x.may_be_nan:
        x, y = y, x
    is_wasm = x.function.target.architecture == "wasm32" and x.type == "<4 x float>"
    winner = x.call(in_wasm, y) if is_wasm else where(beats(y, x), y, x)  # One instruction, which keeps a NaN in x.
    return where(y.is_nan(), y, winner) if y.may_be_nan else winner


def maximum(x: Float, y: Real) -> Float:
    return _extreme(x, y, Float.__gt__, "wasm.pmax")


def minimum(x: Float, y: Real) -> Float:
    return _extreme(x, y, Float.__lt__, "wasm.pmin")


def sqrt(x: Float) -> Float:
    return x.call("sqrt")


def copysign(magnitude: Float, sign: Real) -> Float:
    return magnitude.call("copysign", sign)


def round_half_even(x: Float) -> Float:
    if x.function.target.rounds:
        return x.call("roundeven")
    rounded = copysign(abs(x) + FIRST_WITHOUT_FRACTION - FIRST_WITHOUT_FRACTION, x)
    return where(abs(x) < FIRST_WITHOUT_FRACTION, rounded, x)


def floor(x: Float) -> Float:
    if x.function.target.rounds:
        return x.call("floor")
    nearest = round_half_even(x)
    return where(nearest > x, nearest - 1, nearest)


def truncate(x: Float) -> Float:
    return x.call("trunc") if x.function.target.rounds else copysign(floor(abs(x)), x)


def round_half_away(x: Float) -> Float:
    """Adding a whole half would carry the float just below a half up too."""
    return truncate(x.fenced() + copysign(x.matched(0.5 - 2.0**-25)[1], x))


def polynomial(x: Float, coefficients: Sequence[float]) -> Float:
    """The coefficients start with the constant term."""
    _, total = x.matched(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.multiply_add(x, coefficient)
    return total


def exp(x: Float) -> Float:
    """As 2^n * e^r. What would be below 3e-38 is 0, since subnormal floats are slow."""
    x = minimum(maximum(x, -87.3), 89.0)
    # After this addition the low bits hold n - 1, with the exponent's bias. The - 1 lets n reach 128.
    offset = 1.5 * FIRST_WITHOUT_FRACTION + EXPONENT_BIAS - 1
    shifted = x.multiply_add(1 / math.log(2), offset)
    n = shifted - offset
    r = n.multiply_add(-LN2_LOW, n.multiply_add(-LN2_HIGH, x))
    return polynomial(r, [2 / math.factorial(term) for term in range(7)]) * shifted.with_bits(("shl", MANTISSA_BITS))


def exp_of_negative(x: Float) -> Float:
    """As 2^n * 2^r, in half the instructions of `exp`. The error is 2e-7 of the result, and 2e-8 more for each -x."""
    x = maximum(x, -87.3)
    offset = 1.5 * FIRST_WITHOUT_FRACTION + EXPONENT_BIAS - 1
    shifted = x.multiply_add(1 / math.log(2), offset)
    r = x.multiply_add(1 / math.log(2), offset - shifted)
    return polynomial(r, [2 * term for term in POWER_OF_TWO]) * shifted.with_bits(("shl", MANTISSA_BITS))


def _split(x: Float) -> tuple[Float, Float]:
    """A positive float as m * 2^n, with m near 1."""
    tiny = x < SMALLEST_NORMAL
    normal = where(tiny, x * FIRST_WITHOUT_FRACTION, x)
    m = normal.with_bits(("and", 2**MANTISSA_BITS - 1), ("or", EXPONENT_BIAS << MANTISSA_BITS))
    exponent = normal.with_bits(("lshr", MANTISSA_BITS), ("or", (EXPONENT_BIAS + MANTISSA_BITS) << MANTISSA_BITS))
    n = exponent - (FIRST_WITHOUT_FRACTION + EXPONENT_BIAS) - where(tiny, MANTISSA_BITS, 0)
    large = m > math.sqrt(2)
    return where(large, m * 0.5, m), where(large, n + 1, n)


def _logarithm(m: Float, n: Float, terms: int) -> Float:
    """As n * ln 2 + ln m, with ln m = 2 atanh((m - 1) / (m + 1))."""
    s = (m - 1) / (m + 1)
    return n.multiply_add(math.log(2), s * polynomial(s * s, [2 / (2 * term + 1) for term in range(terms)]))


def log(x: Float) -> Float:
    return where(x > 0, where(x < math.inf, _logarithm(*_split(x), 5), x), where(x.equals(0), -math.inf, math.nan))


def power(x: Float, y: Float) -> Float:
    """Computed in float64, so that a power that is a whole number comes out as one."""
    x, y = x.matched(y)
    m, n, exponent = (part.converted("fpext", Double) for part in (*_split(abs(x)), y))
    t = _logarithm(m, n, 8) * exponent
    rough = minimum(maximum(t.converted("fptrunc", Float), -110), 110)
    whole = round_half_even(rough / math.log(2))
    r = whole.converted("fpext", Double).multiply_add(-math.log(2), t)
    mantissa = polynomial(r, [1 / math.factorial(term) for term in range(11)]).converted("fptrunc", Float)
    half = floor(whole * 0.5)
    size = (mantissa * _two_to_the(half)).fenced() * _two_to_the(whole - half)
    is_extreme = (abs(rough) >= 110) | abs(x).equals(0) | abs(x).equals(math.inf)
    size = where(is_extreme, where((abs(x) > 1) ^ (y < 0), math.inf, 0), size)
    size = where(x.is_nan() | y.is_nan(), math.nan, where(abs(x).equals(1), 1, size))
    is_whole, is_even = floor(y).equals(y), floor(y * 0.5).equals(y * 0.5)
    signed = where(is_whole & ~is_even, copysign(size, x), size)
    result = where((x < 0) & (x > -math.inf) & ~is_whole, math.nan, signed)
    return where(y.equals(0) | x.equals(1), 1, result)


def _two_to_the(n: Float) -> Float:
    return (n + (FIRST_WITHOUT_FRACTION + EXPONENT_BIAS)).with_bits(("shl", MANTISSA_BITS))


def sin(x: Float) -> Float:
    return _sine_of_half_turns(_half_turns(abs(x))) * copysign(x.matched(1)[1], x)


def cos(x: Float) -> Float:
    return _sine_of_half_turns(_half_turns(abs(x)) + 0.5)


def _half_turns(angle: Float) -> Float:
    """`angle / pi` in float64, less some even number. Its product with each piece is exact, so any angle will do."""
    angle, (*pieces, rest) = angle.converted("fpext", Double), map(float.fromhex, INVERSE_PI.split())
    turns = (minimum(angle * piece, FIRST_EVEN_DOUBLE) for piece in pieces)
    return sum((x - (x + FIRST_EVEN_DOUBLE - FIRST_EVEN_DOUBLE) for x in turns), angle * rest)


def _sine_of_half_turns(x: Float) -> Float:
    x = x - (x + 1.5 * FIRST_EVEN_DOUBLE - 1.5 * FIRST_EVEN_DOUBLE)
    angle = copysign(minimum(abs(x), 1 - abs(x)), x) * math.pi
    series = polynomial(angle * angle, [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)])
    return (angle * series).converted("fptrunc", Float)


def sigmoid(x: Float) -> Float:
    return 1 / (1 + exp(-x))


def tanh(x: Float) -> Float:
    """From the size of x and its sign, so that the result is as exact near -1 as near 1."""
    near_zero = x * polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835])
    size = abs(x)
    return where(size < 0.3, near_zero, copysign(1 - 2 / (exp(size + size) + 1), x))


def erf(x: Float) -> Float:
    """From the odds erf / erfc, whose errors fade towards 1, where GELU's tail needs every bit. At 4.2 it is 1."""
    size = minimum(abs(x), 4.2)
    odds = size * polynomial(size, ERF_ODDS_ROOT)
    for _ in range(3):
        odds = odds * (odds + 2)  # Squares 1 + odds.
    return copysign(odds / (odds + 1), x)


def across_lanes(x: V, combine: Callable[[V, V], V]) -> V:
    """Combines all of a vector's lanes, and gives the result in each."""
    distance = x.lanes // 2
    while distance:
        x = combine(x, x.shuffled(x, [lane ^ distance for lane in range(x.lanes)]))
        distance //= 2
    return x


def interleaved(x: Float, y: Float) -> list[Float]:
    """Two vectors that take lanes from each in turn."""
    size = x.lanes
    return [x.shuffled(y, [start + lane // 2 + lane % 2 * size for lane in range(size)]) for start in (0, size // 2)]


def transposed(rows: Sequence[Float]) -> list[Float]:
    """The columns of a square of vectors. Interleaving its two halves log2(n) times does it."""
    half = len(rows) // 2
    for _ in range(half.bit_length()):
        rows = [vector for index in range(half) for vector in interleaved(rows[index], rows[index + half])]
    return list(rows)
