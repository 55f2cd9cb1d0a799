"""Products in float32 by Winograd's inner product, for CPUs whose adders would otherwise be idle.

It adds items to weights, so both must be of about one size. Each input channel gets a *gain*, and each row and column a
*unit*. They are powers of two, so they round nothing. The result is what weights would give that are off by a few
roundings of a typical one. So a matrix whose zeros or tiny weights might mean something isn't paired.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from oarlock.ir import FLOAT32, Array
from oarlock.jit import Bool, Float, Floats, Index, Int, Variable, maths
from oarlock.jit.dots import FLOAT
from oarlock.kernels.narrow import EXCESS, EXTRA_WORDS, LARGEST_WEIGHT, UNIT
from oarlock.kernels.product import Panels, Prefetcher, multiply
from oarlock.kernels.staging import LEAST_ENERGY, MOST_ENERGY, Rows, Stage, Staging, swap_pairs
from oarlock.program.kernel import Kernel

DOT = FLOAT.paired(2)
MOST_WEIGHTS = 2**23
"""Larger matrices mostly meet a row or two, and wait for memory."""
DEAD = 2.0**-20
"""Training leaves channels whose weights are all this far below the others'."""
TINY, MOST_TINY = 2.0**-10, 1 / 8
"""Of a typical weight, and of a channel's weights."""
MOST_ZEROS = 2.0**-17
"""Of all weights. Chance makes fewer."""
LEAST_SCALE = 2.0**-100


def pays(depth: int, columns: int) -> bool:
    """Staging a row costs what 32 of its columns save, and finishing a result what 8 of its items do."""
    return max(depth - 8, 0) * (columns - 32) >= 2000 and depth * columns <= MOST_WEIGHTS


def gains_of(matrix: Array) -> Array | None:
    """For [depth, columns]. None if it isn't safe to pair."""
    sizes = np.abs(matrix)
    sums = sizes.sum(axis=0)
    if not 0 < (largest := sums.max()) < LARGEST_WEIGHT:
        return None
    shares = np.einsum("dc,c->d", sizes, inverse(np.maximum(sums, largest * DEAD)))  # BLAS's would depend on threads.
    gains = _power_of_two(shares * inverse(shares.max()))
    sizes *= inverse(gains)[:, None]
    typical = sizes.sum(axis=0) / np.count_nonzero(gains)
    sizes[gains <= DEAD] = sizes[:, sums <= largest * DEAD] = np.inf
    tiny = np.einsum("dc->d", (sizes < typical * TINY).view(np.uint8), dtype=np.int32)
    if np.count_nonzero(sizes == 0) > matrix.size * MOST_ZEROS or tiny.max() > len(sums) * MOST_TINY:
        return None
    gains[3::4] *= -1  # So the excess of positive items doesn't pile up.
    return gains


def _power_of_two(x: Array) -> Array:
    """The next one up, or 0 for 0."""
    return np.asarray(np.ldexp(np.sign(x), np.frexp(np.maximum(x, LEAST_SCALE))[1]), FLOAT32)


def inverse(x: Array) -> Array:
    """It is finite, so zeros stay zeros."""
    return np.asarray(1 / np.copysign(np.maximum(np.abs(x), LEAST_SCALE), x), FLOAT32)


def pack_paired(weights: Array, panels: Panels, words: int, gains: bytes) -> Array:
    """Each weight becomes a number of about 1 / sqrt(depth), times its channel's gain and its column's unit."""
    inverse_gains = inverse(np.frombuffer(gains, FLOAT32))
    packed = panels.pack(weights.reshape(-1, panels.columns), lines=words + EXTRA_WORDS)
    scaled = packed[:, : len(inverse_gains)]
    scaled *= inverse_gains[:, None]
    units = _power_of_two(np.array([np.einsum("dc->c", np.abs(x)) for x in scaled]) / math.sqrt(len(inverse_gains)))
    scaled *= inverse(units)[:, None]
    packed[:, words + EXCESS] = np.einsum("pwc,pwc->pc", packed[:, :words:2], packed[:, 1:words:2])
    packed[:, words + UNIT] = units
    return packed


def pair_columns(
    k: Kernel, matrix: Floats, lines: Floats, inverse_gains: Floats, depth: Int, words: Int, width: Int
) -> None:
    """As `pack_paired`, for one vector of columns."""
    total, excess = Variable(k.vector(0)), Variable(k.vector(0))

    def weight(row: Int) -> Float:
        last = row.at_most(depth - 1)
        return (row < depth).choose(matrix.load(last * width) * inverse_gains[last], k.vector(0))

    with k.loop(depth) as row:
        total.value += abs(weight(row))
    unit = _rounded_down(maths.maximum(total.value / maths.sqrt(depth.to_float()), LEAST_SCALE)) * 2
    with k.loop(0, words, 2) as word:
        first, second = (weight(word + n) / unit for n in range(2))
        lines.store(word * width, first)
        lines.store((word + 1) * width, second)
        excess.value = first.multiply_add(second, excess.value)
    lines.store((words + EXCESS) * width, excess.value)
    lines.store((words + UNIT) * width, maths.where(total.value.equals(0), 0, unit))


def _rounded_down(x: Float) -> Float:
    """To a power of two."""
    return x.with_bits(("and", 0x7F800000))


class PairedStage(Stage):
    """A row that is too long or short to scale, or not finite, gets the unit NaN. It needs `multiply_unscaled`."""

    def __init__(self, k: Kernel, staging: Staging, memory: Floats, words: Index, stride: Index) -> None:
        """Takes the kernel's next argument."""
        super().__init__(k, staging, memory, words, stride)
        self._gains = k.next_pointer(Floats)

    def fill(self, rows: Rows) -> None:
        k = self.k
        units, factors = k.local_floats(k.lanes), k.local_floats(k.lanes)
        with k.loop(0, rows.count, k.lanes) as first:
            units.store(0, k.vector(1))
            with k.loop(count := (rows.count - first).at_most(k.lanes)) as number:
                units[number] = self._copy_with_gains(rows, first + number)
            energies = units.load()
            is_usual = (energies >= LEAST_ENERGY) & (energies <= MOST_ENERGY)
            lengths = _rounded_down(maths.sqrt(energies))
            units.store(0, maths.where(is_usual, lengths, math.nan))
            factors.store(0, maths.where(is_usual, 1 / lengths, 1))
            with k.loop(count) as number:
                row, unit = self._row(first + number), units[number]
                row[self.words + EXCESS] = self._scale(row, factors.spread_at(number, k.lanes))
                row[self.words + UNIT] = unit
                with k.when(unit.is_nan()), k.when(self._is_zero(row)):
                    row[self.words + UNIT] = k.scalar(0)

    def _copy_with_gains(self, rows: Rows, number: Int) -> Float:
        """Gives the sum of the squares."""
        k, row, rest, done = self.k, self._row(number), self.staging.run_rest, Variable(self.k.integer(0))
        totals = [Variable(k.vector(0)) for _ in range(2)]
        with self._runs(rows, number) as source:
            gains, staged = self._gains + done.value, row + done.value
            for position, count in self._vectors(rows.run, rest):
                x = source.floats(position, count) * gains.load(position, count)
                staged.store(position, x)  # What follows a run is written later, and zeros pad the last.
                totals[0].value, totals[1].value = totals[1].value, x.multiply_add(x, totals[0].value)
            done.value += rows.run
        if self.staging.is_padded and not rest:
            row[done.value] = k.scalar(0)
        return maths.across_lanes(totals[0].value + totals[1].value, operator.add).lane(0)

    def _scale(self, row: Floats, factor: Float) -> Float:
        """Gives the excess."""
        totals = [Variable(self.k.vector(0)) for _ in range(2)]
        for position, count in self._vectors(self.words, self.staging.words_rest):
            row.store(position, x := row.load(position, count) * factor)
            totals[0].value, totals[1].value = totals[1].value, x.multiply_add(swap_pairs(x), totals[0].value)
        return maths.across_lanes(totals[0].value + totals[1].value, operator.add).lane(0) * 0.5

    def _is_zero(self, row: Floats) -> Bool:
        total = Variable(self.k.vector(0))
        for position, count in self._vectors(self.words, self.staging.words_rest):
            total.value += abs(row.load(position, count))
        return maths.across_lanes(total.value, operator.add).lane(0).equals(0)

    def multiply(
        self,
        rows: Sequence[Floats],
        panel: Floats,
        width: int,
        counts: Sequence[int],
        prefetchers: Sequence[Prefetcher],
    ) -> Iterator[list[Float]]:
        k, dot, extras = self.k, self.dot, panel + self.words * width
        for row, sums in zip(
            rows, multiply(k, rows, panel, width, counts, self.words, (), prefetchers, 2, dot), strict=True
        ):
            excess, unit = ((row + self.words).spread_at(word, k.lanes) for word in (EXCESS, UNIT))
            for n in range(dot.paired_vectors(len(counts))):
                sums[n] = sums[n] - extras.load(EXCESS * width + n * k.lanes, constant=True) - excess
            yield [x * unit * extras.load(UNIT * width + n * k.lanes, constant=True) for n, x in enumerate(sums)]

    def multiply_unscaled(
        self, count: Int, panel: Floats, width: int, counts: Sequence[int]
    ) -> Iterator[tuple[Int, list[Float]]]:
        k = self.k
        with k.loop(count) as row, k.when(self._row(row)[self.words + UNIT].is_nan()):
            (sums,) = multiply(k, [self._row(row)], panel, width, counts, self.words)
            yield row, [x * panel.load((self.words + UNIT) * width + n * k.lanes) for n, x in enumerate(sums)]
