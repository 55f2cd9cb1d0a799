"""Rows for a product in 16 or 8 bits. They are first *staged*: copied into scratch memory, as a dot product's words."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TypeVar

from oarlock.frozen import Frozen
from oarlock.jit import Bool, Float, Floats, Index, Int, Integer, Item, Items, Target, Variable, maths
from oarlock.jit.conversions import nearest, to_float
from oarlock.jit.dots import Dot, as_words
from oarlock.jit.memory import pieces
from oarlock.kernels.narrow import EXCESS, EXTRA_WORDS, UNIT, UNSIGNED_SHIFT, lengths_of, words_of
from oarlock.kernels.product import Prefetcher, multiply, nested
from oarlock.program.kernel import Kernel

HALF_PRECISION_WORDS = 64
"""A sum in float16 moves to float32 after so many, before its rounding errors grow."""
LEAST_ENERGY, MOST_ENERGY = 2.0**-80, 2.0**120
"""Beyond these, the squares of a row's items may have been lost or have overflowed."""
ROW_ALIGNMENT = 4

N = TypeVar("N", int, Int)


def stride_of(words: N, lanes: int) -> N:
    """From one staged row to the next."""
    return (words + (EXTRA_WORDS + lanes - 1)) // lanes * lanes


def swap_pairs(words: Float) -> Float:
    return words.shuffled(words, [lane ^ 1 for lane in range(words.lanes)])


class Staging(Frozen):
    """What the code is written for. Rows may be longer by whole vectors."""

    dot: Dot
    dtype: str
    """Of the rows as they come. Floats are scaled."""
    run_rest: int
    """The items of a run after its whole vectors."""
    words_rest: int
    """The words of a row after its whole vectors."""
    is_padded: bool

    @staticmethod
    def of(target: Target, dot: Dot, dtype: str, run: int, depth: int) -> Staging:
        words = words_of(target, dot, depth)
        return Staging(dot, dtype, run % (target.lanes * dot.group), words % target.lanes, depth < words * dot.group)


class Rows(Frozen):
    """In a kernel. A row's items come in contiguous runs, and `loops` has the count and the stride of each loop."""

    count: Int
    start: Callable[[Int], Items]
    run: Index
    loops: Sequence[tuple[Index, Index]] = ()


class Stage:
    """In a kernel: the memory for rows of so many `words`, which lie `stride` words apart."""

    def __init__(self, k: Kernel, staging: Staging, memory: Floats, words: Index, stride: Index) -> None:
        self.k, self.staging, self.dot, self.is_scaled = k, staging, staging.dot, staging.dtype == "float32"
        self.memory, self.words, self.stride = memory, words, stride

    def fill(self, rows: Rows) -> None:
        """Rows of floats may lie where they are staged."""
        k = self.k
        if not self.is_scaled:
            with k.loop(rows.count) as row:
                self._copy(rows, row, self._exactly)
        else:
            units, factors = k.local_floats(k.lanes), k.local_floats(k.lanes)
            with k.loop(0, rows.count, k.lanes) as first:
                count = (rows.count - first).at_most(k.lanes)
                self._measure(rows, first, count, units, factors)
                with k.loop(count) as row:
                    factor = factors[row]
                    self._copy(rows, first + row, lambda x: self._scaled(to_float(x), factor))
                    self._row(first + row)[self.words + UNIT] = units[row]
        if self.dot.paired_thirds:
            with k.loop(rows.count) as row:
                self._row(row)[self.words + EXCESS] = self._excess(self._row(row))

    def _row(self, row: Int) -> Floats:
        return self.memory + row * self.stride

    def _vectors(self, size: Index, rest: int) -> Iterator[tuple[Index, int]]:
        """As `Kernel.vectors`, for a size whose `rest` after whole vectors is known."""
        with self.k.loop(0, size - rest, self.k.lanes) as position:
            yield position, self.k.lanes
        if rest:
            yield size - rest, rest

    def _exactly(self, x: Item) -> Item:
        return x ^ -UNSIGNED_SHIFT if isinstance(x, Integer) and self.dot.items == "uint8" else x

    def _scaled(self, x: Float, factor: Float) -> Item:
        return x * factor if self.dot.items == "float16" else nearest(x, factor)

    @contextmanager
    def _runs(self, rows: Rows, row: Int) -> Iterator[Items]:
        source = rows.start(row)
        with nested(self.k, rows.loops) as skip:
            yield source + skip

    def _copy(self, rows: Rows, row: Int, convert: Callable[[Item], Item]) -> None:
        k, lanes, rest = self.k, self.k.lanes * self.dot.group, self.staging.run_rest
        whole, staged = rows.run - rest, Variable(self._row(row).as_items(self.dot.items))
        with self._runs(rows, row) as source:
            with k.loop(0, whole, lanes) as position:
                staged.value[position] = convert(source.vector(position, lanes))
            if self.is_scaled and k.target.has_mask_registers:  # What follows a run is written later.
                for first in range(0, rest, k.lanes):
                    staged.value[whole + first] = convert(source.load(whole + first, rest - first))
            else:
                for first, size in pieces(rest):
                    staged.value[whole + first] = convert(source.vector(whole + first, size))
            staged.value += rows.run
        if self.staging.is_padded:  # What lies after the words is written later.
            staged.value.as_floats().store(0, k.vector(0), ROW_ALIGNMENT)

    def _measure(self, rows: Rows, first: Int, count: Int, units: Floats, factors: Floats) -> None:
        """For up to a vector of rows. NaN or infinity in one makes its unit NaN."""
        k, length = self.k, lengths_of(self.dot).row

        def is_extreme(energy: Float) -> Bool:
            return (energy < LEAST_ENERGY) | (energy > MOST_ENERGY)

        units.store(0, k.vector(1))
        with k.loop(count) as row:
            units[row] = self._energy(rows, first + row)
        energies = units.load()
        units.store(0, unit := maths.sqrt(energies) * (1 / length))
        factors.store(0, 1 / unit)
        with k.when(is_extreme(energies).any()), k.loop(count) as row, k.when(is_extreme(energy := energies.lane(row))):
            gain = maths.where(energy < 1, 2.0**64, 2.0**-80)
            unit = maths.sqrt(self._energy(rows, first + row, gain) + LEAST_ENERGY) * (1 / length)
            units[row], factors[row] = unit.multiply_add(0, unit / gain), gain / unit

    def _energy(self, rows: Rows, row: Int, gain: Float | None = None) -> Float:
        """The sum of a row's squares."""
        k, whole = self.k, rows.run - self.staging.run_rest
        totals = [Variable(k.vector(0)) for _ in range(2)]

        def add(source: Items, count: int) -> None:
            for total, first in zip(totals, range(0, count, k.lanes), strict=False):
                x = source.floats(first, count - first)
                x = x if gain is None else x * gain
                total.value = x.multiply_add(x, total.value)

        with self._runs(rows, row) as source:
            with k.loop(0, whole, 2 * k.lanes) as position:
                add(source + position, 2 * k.lanes)
            add(source + whole, self.staging.run_rest)
        return maths.across_lanes(totals[0].value + totals[1].value, operator.add).lane(0)

    def _excess(self, row: Floats) -> Float:
        """The sum of each step's first word times its second, as the bits of a float."""
        total = Variable(self.k.vector(0))
        for position, count in self._vectors(self.words, self.staging.words_rest):
            words = row.load(position, count)
            total.value = self.dot.add(total.value, [words], [swap_pairs(words)])
        return (maths.across_lanes(as_words(total.value), operator.add).lane(0) >> 1).converted("bitcast", Float)

    def multiply(
        self,
        rows: Sequence[Floats],
        panel: Floats,
        width: int,
        counts: Sequence[int],
        prefetchers: Sequence[Prefetcher],
    ) -> Iterator[list[Float]]:
        """As `product.multiply`, for staged rows."""
        k, dot = self.k, self.dot

        def sums(first: Index, words: Index) -> list[list[Float]]:
            starts, factor = [row + first for row in rows], math.gcd(self.staging.words_rest, ROW_ALIGNMENT)
            return multiply(k, starts, panel + first * width, width, counts, words, (), prefetchers, factor, dot)

        def extra(word: int, vector: int) -> Float:
            return panel.load((self.words + word) * width + vector * k.lanes, constant=True)

        def value(total: Float, row: Floats, vector: int) -> Float:
            bits, is_paired = as_words(total), vector < dot.paired_vectors(len(counts))
            if is_paired or dot.items == "uint8":
                bits -= as_words(extra(EXCESS, vector))
            if is_paired:
                bits -= as_words(row.constant(self.words + EXCESS).spread())
            return dot.value(bits.converted("bitcast", Float))

        if dot.items == "float16":
            totals = [[Variable(k.vector(0)) for _ in counts] for _ in rows]
            with k.loop(0, self.words, HALF_PRECISION_WORDS) as first:
                parts = sums(first, (k.integer(self.words) - first).at_most(HALF_PRECISION_WORDS))
                for total, part in zip(chain(*totals), chain(*parts), strict=True):
                    total.value += dot.value(part)
            results = ([total.value for total in row] for row in totals)
        else:
            pairs = zip(rows, sums(0, self.words), strict=True)
            results = ([value(total, row, n) for n, total in enumerate(vectors)] for row, vectors in pairs)
        for row, vectors in zip(rows, results, strict=True):
            if self.is_scaled:
                yield [x * extra(UNIT, n) * row.constant(self.words + UNIT) for n, x in enumerate(vectors)]
            else:
                yield vectors

    def multiply_unscaled(
        self, count: Int, panel: Floats, width: int, counts: Sequence[int]
    ) -> Iterable[tuple[Int, list[Float]]]:
        """The `for` body runs for each of so many rows that `fill` couldn't scale, and gets its number and results."""
        return ()
