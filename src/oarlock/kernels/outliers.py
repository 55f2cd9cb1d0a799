"""Finds the patches that Winograd's method would get wrong, and convolves those directly.

That method mixes all of a patch's pixels, so each result has the rounding error of the largest, even if that lies
outside its window. The measure of size is *energy*: the sum of squares, weighted as the filters weigh each channel.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import (
    FLOAT32,
    Array,
)
from oarlock.jit import Bool, Float, Floats, Index, Int, Ints, Variable, maths
from oarlock.program.kernel import Kernel

MOST_ENERGY = 256
"""Of a patch, as a multiple of that of its quietest window. That keeps errors below 1e-4 of the results."""
TINY = 1e-15
"""Keeps energies clear of subnormal floats, which are slow."""
FILTERS_AT_ONCE = 8


def channel_gains(filters: Array) -> Array:
    """For each input channel, the mean square of its taps in the filter that weighs it most."""
    squares = np.einsum("oihw,oihw->oi", filters, filters, dtype=FLOAT32).max(axis=0) / math.prod(filters.shape[2:])
    return np.asarray(np.maximum(squares, TINY), FLOAT32)


class Patch(Frozen):
    """In a kernel. `pixels` has the address of each pixel's channels, row by row."""

    k: Kernel
    pixels: Ints
    size: int
    window: tuple[int, int]
    channels: int
    gains: Floats

    def pixel(self, row: Index, column: Index) -> Floats:
        return self.k.pointer(Floats, self.pixels[row * self.size + column])

    def add_energy(self, total: Variable[Float], items: Sequence[Float], channel: Index, count: Index) -> None:
        """`items` are vectors of the same channels."""
        squares = self.k.vector(TINY)
        for item in items:
            squares = item.multiply_add(item, squares)
        total.value = squares.multiply_add(self.gains.load(channel, count, constant=True), total.value)

    def has_outlier(self, lane_energies: Float, rows: Int, columns: Int, spare: Floats) -> Bool:
        """So many `rows` and `columns` of results are wanted. NaN and infinity always are outliers."""
        k, (filter_rows, filter_columns) = self.k, self.window
        # Every window holds one of these few pixels, so they settle nearly every patch.
        shared = itertools.product(self._shared_pixels(filter_rows, rows), self._shared_pixels(filter_columns, columns))
        energy, quietest = _sum_of_lanes(lane_energies), Variable(reduce(maths.minimum, self._energies(*shared)))

        def is_too_loud() -> Bool:
            return ~(energy < quietest.value * MOST_ENERGY)

        with k.when(is_too_loud()):
            with k.loop(self.size**2) as point:
                (spare[point],) = self._energies((0, point))
            quietest.value = k.scalar(math.inf)
            with k.loop(rows) as row, k.loop(columns) as column:
                taps = itertools.product(range(filter_rows), range(filter_columns))
                window = sum((spare[(row + i) * self.size + column + j] for i, j in taps), k.scalar(0))
                quietest.value = maths.minimum(quietest.value, window)
        return is_too_loud()

    def _shared_pixels(self, taps: int, windows: Int) -> list[Int]:
        most_windows = self.size + 1 - taps
        first = min(taps, most_windows) - 1
        return [(windows - 1).at_least(first).at_most(place) for place in range(first, most_windows)]

    def _energies(self, *places: tuple[Index, Index]) -> list[Float]:
        totals = [(Variable(self.k.vector(0)), self.pixel(*place)) for place in places]
        for channel, count in self.k.vectors(self.channels):
            for total, pixel in totals:
                self.add_energy(total, [pixel.load(channel, count)], channel, count)
        return [_sum_of_lanes(total.value) for total, _ in totals]

    def convolve(self, row: Int, column: Int, filters: Floats, count: Int, sums: Floats, spare: Floats) -> None:
        """One window with so many filters, which lie as in the model. This is too rare to pack them for."""
        k, taps = self.k, math.prod(self.window)
        depth = self.channels * taps
        with k.loop(taps) as tap:
            i, j = divmod(tap, self.window[1])
            pixel = self.pixel(row + i, column + j)
            with k.loop(self.channels) as channel:
                spare[channel * taps + tap] = pixel[channel]
        with k.loop(0, count, FILTERS_AT_ONCE) as first:
            totals = [Variable(k.vector(0)) for _ in range(FILTERS_AT_ONCE)]
            starts = [filters + (first + number).at_most(count - 1) * depth for number in range(FILTERS_AT_ONCE)]
            for position, lanes in k.vectors(depth):
                items = spare.load(position, lanes)
                for total, start in zip(totals, starts, strict=True):
                    total.value = items.multiply_add(start.load(position, lanes), total.value)
            for number, total in enumerate(totals):
                sums[(first + number).at_most(count - 1)] = _sum_of_lanes(total.value)


def _sum_of_lanes(x: Float) -> Float:
    return maths.across_lanes(x, operator.add).lane(0)
