"""Tables of the pixels that a resized picture blends along one axis, and of their weights.

Levels are rounded afterwards, so the arithmetic follows that of `ops/resampling.py` and of Pillow to the bit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.ir import INT32, Dim, DType, ceil_divide
from oarlock.ir.reals import Real, larger
from oarlock.jit import Bool, Float, Index, Int, Variable, maths
from oarlock.jit.integers import Int32
from oarlock.jit.values import Double
from oarlock.ops.resampling import Method, PillowFilter
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

FIXED_POINT_BITS = 22
"""Of the weights that Pillow blends levels with."""
FIXED_TAPS: dict[Method, int] = {"nearest": 1, PillowFilter.NEAREST: 1, "linear": 2, "cubic": 4, "lanczos": 8}
TAP_GROUP = 2
"""Any other method has a multiple of so many."""

Tap = tuple[Int, Float]


def _double(number: Int) -> Float:
    """Through 32 bits, which every CPU converts without a library."""
    return number.converted("trunc", Int32).converted("sitofp", Double)


def _truncated(x: Float) -> Int:
    return x.converted("fptosi", Int32).converted("sext", Int)


def _either(condition: Bool, chosen: Float | float, otherwise: Float | float) -> Float:
    return condition.choose(*Double.literal(condition.function, 0, 1).matched(chosen, otherwise)[1:])


def _clipped(x: Float, low: Float | float, high: Float | float) -> Float:
    return _either(x < low, low, _either(x > high, high, x))


def _sine(turns: Float) -> Float:
    """Of pi times a number that isn't negative."""
    nearest = _truncated(turns + 0.5)
    angle = (turns - _double(nearest)) * math.pi
    sine = angle * maths.polynomial(angle * angle, [(-1) ** n / math.factorial(2 * n + 1) for n in range(12)])
    return _either((nearest % 2).equals(0), sine, -sine)


def _sinc(x: Float) -> Float:
    return _either(x.equals(0), 1, _sine(abs(x)) / (abs(x) * math.pi))


def _keys(x: Float, slope: float) -> tuple[Float, Float]:
    """The cubic weights at a distance of up to 1, and of up to 2."""
    near = (((x * (slope + 2)).fenced() - (slope + 3)) * (x * x).fenced()).fenced() + 1
    return near, (((((x - 5) * x).fenced() + 8) * x).fenced() - 4) * slope


def _bicubic(x: Float) -> Float:
    near, far = _keys(abs(x), -0.5)
    return _either(abs(x) < 1, near, _either(abs(x) < 2, far, 0))


def _hamming(x: Float) -> Float:
    window = _sine(abs(x) + 0.5) * float(np.float32(0.46)) + float(np.float32(0.54))
    return _either(abs(x) < 1, _sinc(x) * window, 0)


_PILLOW_FILTERS: dict[Method, tuple[float, Callable[[Float], Float]]] = {
    PillowFilter.BOX: (0.5, lambda x: _either((x > -0.5) & (x <= 0.5), 1, 0)),
    PillowFilter.BILINEAR: (1, lambda x: _either(abs(x) < 1, 1 - abs(x), 0)),
    PillowFilter.HAMMING: (1, _hamming),
    PillowFilter.BICUBIC: (2, _bicubic),
    PillowFilter.LANCZOS: (3, lambda x: _either((x >= -3) & (x < 3), _sinc(x) * _sinc(x / 3), 0)),
}
"""How far each reaches, and its weight at a distance."""


def _interpolated(method: Method, number: Int, scale: Float, size: Int) -> list[Tap]:
    place = ((number.to_float() + 0.5) * (1 / scale.converted("fptrunc", Float))).fenced() - 0.5
    if method == "linear":
        first = _truncated(place := maths.maximum(place, 0)).at_most(size - 1)
        return [(first, 1 - (place - first.to_float())), (first + 1, place - first.to_float())]
    taps = []
    for offset in (-1, 0, 1, 2):
        distance = abs(place - (pixel := maths.floor(place) + offset))
        taps.append((_truncated(pixel), maths.where(distance <= 1, *_keys(distance, -0.75))))
    return taps


def _filtered(method: Method, number: Int, scale: Float, size: Int, count: Int) -> tuple[Int, Callable[[Int], Float]]:
    """The first pixel, and what gives any pixel's weight. Those don't add up to 1 yet."""
    if method == "area":
        start, stop = (_clipped(_double(edge) / scale, 0, _double(size)) for edge in (number, number + 1))
        return _truncated(start), lambda i: _clipped(stop - _double(i), 0, 1) - _clipped(start - _double(i), 0, 1)
    if method == "lanczos":
        centre = (_double(number) + 0.5) / scale - 0.5
        first = _truncated(centre) - (centre < 0).to_int() - 3
        return first, lambda i: _sinc(_double(i) - centre) * _sinc((_double(i) - centre) / 4)
    (support, weigh), step = _PILLOW_FILTERS[method], _double(size) / _double(count)
    centre, width = ((_double(number) + 0.5) * step).fenced(), _either(step < 1, 1, step)
    reach = (width * support).fenced()
    first, end = _truncated(centre - reach + 0.5).at_least(0), _truncated(centre + reach + 0.5).at_most(size)
    return first, lambda i: _either(i < end, weigh(((_double(i) - centre + 0.5) * (1 / width)).fenced()), 0)


def tabulate(
    k: Kernel, method: Method, dtype: str, /, size: Int, canvas: Int, count: Int, scale_bits: Int, taps: Int
) -> None:
    """The canvas has `size` pixels and then black ones, which count as the last with a weight of 0."""
    pixels, weights, scale = k.next_items("int32"), k.next_items(dtype), scale_bits.as_double()

    def write(tap: Index, pixel: Int, weight: Float) -> None:
        pixel = pixel.at_least(0).at_most(canvas - 1)
        pixels[number * taps + tap] = pixel.at_most(size - 1)
        weights[number * taps + tap] = maths.where(pixel < size, weight, 0)

    step = _double(canvas) / _double(count)
    running_place = Variable(step * 0.5)
    with k.loop(count) as number:
        if method == "nearest":
            write(0, _truncated(_double(number) * (1 / scale)), k.scalar(1))
        elif method is PillowFilter.NEAREST:
            write(0, _truncated(running_place.value), k.scalar(1))
            running_place.value += step
        elif method in ("linear", "cubic"):
            for offset, (pixel, weight) in enumerate(_interpolated(method, number, scale, canvas)):
                write(offset, pixel, weight)
        else:
            (first, weigh), total = _filtered(method, number, scale, canvas, count), Variable(_double(k.integer(0)))
            with k.loop(taps) as tap:
                total.value += weigh(first + tap)
            with k.loop(taps) as tap:
                share = _either(total.value.equals(0), 0, weigh(first + tap) / total.value)
                fixed = _truncated(share * 2**FIXED_POINT_BITS + _either(share < 0, -0.5, 0.5)).to_float()
                write(tap, first + tap, fixed if dtype == "int32" else share.converted("fptrunc", Float))


class Taps(NamedTuple):
    method: Method
    pixels: TensorRef
    """A row for each of the result's pixels."""
    weights: TensorRef

    @property
    def each(self) -> Dim:
        return self.pixels.shape[1]


def taps_for(plan: Plan, method: Method, size: Dim, canvas: Dim, count: Dim, scale: Real, dtype: DType) -> Taps:
    """Weights are float32, or else int32 in fixed point. That of the nearest pixel is 1 either way."""
    taps: Dim | None = FIXED_TAPS.get(method)
    if taps is None:
        extent = 1 / scale if method == "area" else larger(Real.of(canvas) / count, 1) * 2 * _PILLOW_FILTERS[method][0]
        taps = ceil_divide(extent.ceil() + 1, TAP_GROUP) * TAP_GROUP
    table = Taps(method, plan.allocate(INT32, count, taps), plan.allocate(dtype, count, taps))
    kernel = plan.compile(tabulate, method, dtype.name)
    plan.launch(kernel, 1, 64 * count * taps, size, canvas, count, scale.bits, taps, table.pixels, table.weights)
    return table
