"""The steps of the attention kernel, in which a block of keys and values meets a panel of queries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.frozen import Frozen
from oarlock.jit import Float, Floats, Index, Int, Item, Items, Variable, maths
from oarlock.jit.conversions import cast, nearest, to_float
from oarlock.jit.dots import FLOAT, Dot
from oarlock.kernels.formula import compute, operand
from oarlock.kernels.narrow import UNIT, words_of
from oarlock.kernels.product import Panels, multiply
from oarlock.kernels.staging import Rows, Stage, Staging
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_FLOATS

LONG_ROW = 128
LEVELS = 32000
LEAST_PEAK = 1e-30
"""So that the inverse of its unit is finite."""
LOWEST = float(np.finfo(np.float32).min)
"""The largest score before any. With minus infinity, a first block that is wholly masked would give NaN."""


class Mask(Frozen):
    """An operand of the formula."""

    dtype: str
    by_query: bool
    by_key: bool
    """Whether it may vary from one to the next."""
    is_number: bool


class Design(Frozen):
    """What the kernel is compiled for."""

    panels: Panels
    depth: int | None
    width: int | None
    """The items of a key and of a value, if the model fixes them."""
    formula: ops.Formula
    masks: tuple[Mask, ...]
    zeroes_nan: bool
    dot: Dot = FLOAT


class Matrix(NamedTuple):
    start: Items
    row_stride: Int
    column_stride: Index = 1

    def moved(self, rows: Index, columns: Index = 0) -> Matrix:
        return self._replace(start=self.start + (self.row_stride * rows + self.column_stride * columns))


class Panel(NamedTuple):
    """In the scratch memory, in lines that have a float for each query."""

    largest: Floats
    total: Floats
    queries: Floats
    sums: Floats


class Block:
    """Some keys and values in the scratch memory, and their scores for one panel."""

    def __init__(self, k: Kernel, design: Design, depth: Index, width: Index, most_keys: Int) -> None:
        self._k, self._design, self._depth, self._width = k, design, depth, width
        self._line, rows = design.panels.width, most_keys + design.panels.rows  # A tile may go beyond the last key.
        self._lanes = range(0, self._line, k.lanes)
        self._key_stride, self._value_stride = _stride(k, depth), _stride(k, width)
        sizes = [self._line] * (1 + sum(mask.by_query for mask in design.masks))
        places, self.end = [], k.scratch
        for size in (*sizes, self._value_stride, self._key_stride):
            places.append(self.end)
            self.end += rows * size
        self._scores, *self._masks, self._values, self._keys = places
        # These wait in memory, since a tile needs every register.
        self._decays, self._totals = k.local_floats(self._line), k.local_floats(self._line)

    def start(self, panel: Panel, queries: Matrix, count: Int, scale: Float) -> None:
        k = self._k
        _pack(k, queries, count, self._depth, panel.queries, self._line, lambda x: x * scale)
        for lane in self._lanes:
            panel.largest.store(lane, k.vector(LOWEST))
            panel.total.store(lane, k.vector(0))
        with k.loop(0, (self._width + self._design.panels.rows) * self._line, k.lanes) as position:
            panel.sums.store(position, k.vector(0))

    def fill(self, keys: Matrix, values: Matrix, count: Int) -> None:
        """A head's rows lie far apart, often by a power of two, and would evict each other from the cache."""
        self._copy(keys, count, self._depth, self._keys, self._key_stride)
        self._copy(values, count, self._width, self._values, self._value_stride)

    def _copy(self, source: Matrix, rows: Int, size: Index, copy: Floats, stride: Index) -> None:
        with self._k.loop(rows) as row:
            for position, lanes in self._k.vectors(size):
                (copy + row * stride).store(position, source.moved(row).start.floats(position, lanes))

    def _products(self, keys: Sequence[Floats], panel: Panel) -> Iterable[Sequence[Float]]:
        return multiply(self._k, keys, panel.queries, self._line, [self._k.lanes] * len(self._lanes), self._depth)

    def score(self, panel: Panel, keys: Int) -> None:
        for top, size in _tiles(self._k, keys, self._design.panels.rows):
            first, scores = self._keys + top * self._key_stride, self._scores + top * self._line
            rows = [first + row * self._key_stride for row in range(size)]
            for row, vectors in enumerate(self._products(rows, panel)):
                for lane, vector in zip(self._lanes, vectors, strict=True):
                    scores.store(row * self._line + lane, vector)

    def apply_masks(self, panel: Panel, masks: Sequence[Matrix], queries: Int, keys: Int) -> list[Float]:
        """Gives each query's largest score so far. That passes over a NaN, which reaches the sums by itself."""
        k, design, copies = self._k, self._design, iter(self._masks)

        def reader(mask: Mask, source: Matrix) -> Callable[[Int, int], Item]:
            if mask.by_query:
                _pack(k, source, queries, keys, copy := next(copies), self._line)
                return lambda key, lane: cast(copy.load(key * self._line + lane), mask.dtype)
            if mask.by_key:
                return lambda key, _: source.moved(0, key).start.constant(0).spread()
            item = operand(source.start[0], mask.is_number)
            return lambda *_: item

        readers = list(map(reader, design.masks, masks))
        largest = [Variable(panel.largest.load(lane)) for lane in self._lanes]
        with k.loop(keys) as key:
            scores = self._scores + key * self._line
            for lane, most in zip(self._lanes, largest, strict=True):
                operands = [scores.load(lane), *(read(key, lane) for read in readers)]
                score = compute(k, design.formula, operands, k.lanes)
                if design.formula.steps:
                    scores.store(lane, score)
                most.value = maths.maximum(most.value, score.never_nan())
        return [most.value for most in largest]

    def weigh(self, panel: Panel, largest: Sequence[Float], keys: Int) -> None:
        """Turns the scores into powers. The decays will bring the earlier blocks' sums to their scale."""
        k = self._k
        totals = [Variable(k.vector(0)) for _ in self._lanes]
        with k.loop(keys, is_hot=True) as key:
            scores = self._scores + key * self._line
            for lane, most, total in zip(self._lanes, largest, totals, strict=True):
                power = maths.exp_of_negative(scores.load(lane) - most)
                scores.store(lane, self._guarded(power))
                total.value += power
        for lane, most, total in zip(self._lanes, largest, totals, strict=True):
            decay = maths.exp_of_negative(panel.largest.load(lane) - most)
            self._decays.store(lane, self._guarded(decay))
            self._totals.store(lane, self._guarded(total.value))
            panel.largest.store(lane, most)
            panel.total.store(lane, panel.total.load(lane).multiply_add(decay, total.value))

    def _guarded(self, x: Float) -> Float:
        """If NaN shares count as 0, only a query's total may keep the NaN. Its sums still show those of the values."""
        return maths.where(x > 0, x, 0) if self._design.zeroes_nan else x

    def add_values(self, panel: Panel, keys: Int) -> None:
        k, dot = self._k, self._design.dot
        lines = (keys + (dot.group - 1)) // dot.group
        for top, size in _tiles(k, self._width, self._design.panels.rows):
            sums = [[Variable(k.vector(0)) for _ in self._lanes] for _ in range(size)]
            values = Variable(self._values + top)
            with k.loop(0, lines * self._line, self._line, is_hot=True) as position:
                powers = [(self._scores + position).load(lane) for lane in self._lanes]
                for row, totals in enumerate(sums):
                    item = values.value.spread_at(row, k.lanes)
                    for total, power in zip(totals, powers, strict=True):
                        total.value = dot.add(total.value, [item], [power])
                values.value += self._value_stride
            for row, totals in enumerate(sums):
                earlier = panel.sums + top * self._line + row * self._line
                for lane, total in zip(self._lanes, totals, strict=True):
                    added = self._value_of(total.value, top + row, lane)
                    earlier.store(lane, earlier.load(lane).multiply_add(self._decays.load(lane), added))

    def _value_of(self, total: Float, item: Int, lane: int) -> Float:
        return total


class RoundedBlock(Block):
    """Both products take 16-bit integers, scaled so that no sum overflows.

    Each query and each key gets a fixed length. A query's powers get a fixed total, and each item of the values a fixed
    peak, in this block alone: so many small shares still count beside a large one.
    """

    def __init__(self, k: Kernel, design: Design, depth: Index, width: Index, most_keys: Int) -> None:
        super().__init__(k, design, depth, width, most_keys)
        assert design.depth
        assert design.width
        staging = Staging.of(k.target, design.dot, "float32", design.depth, design.depth)
        self._words = words_of(k.target, design.dot, design.depth)
        self._stage = Stage(k, staging, self._keys, self._words, self._key_stride)
        self._value_units = self._values + most_keys * self._value_stride

    def start(self, panel: Panel, queries: Matrix, count: Int, scale: Float) -> None:
        super().start(panel, queries, count, scale)
        k, depth = self._k, self._k.integer(self._depth)
        with k.loop(0, self._line, k.lanes) as lane:
            items, energy = panel.queries + lane, Variable(k.vector(0))
            inverse = 1 / (peak := _peak(k, items, self._line, depth))
            with k.loop(depth) as row:
                share = items.load(row * self._line) * inverse
                energy.value = share.multiply_add(share, energy.value)
            unit = peak * (maths.sqrt(maths.maximum(energy.value, 1)) * (1 / LEVELS))
            _pair(k, items, self._line, depth, [1 / unit])
            items.store((self._words + UNIT) * self._line, unit)

    def fill(self, keys: Matrix, values: Matrix, count: Int) -> None:
        k, stride = self._k, self._value_stride
        self._stage.fill(Rows(count, lambda row: keys.moved(row).start, self._depth))
        self._copy(values, count, self._width, self._values, stride)
        with k.loop(0, self._width, k.lanes) as column:
            self._value_units.store(column, unit := _peak(k, self._values + column, stride, count) * (1 / LEVELS))
            _pair(k, self._values + column, stride, count, [1 / unit])

    def _products(self, keys: Sequence[Floats], panel: Panel) -> Iterable[Sequence[Float]]:
        return self._stage.multiply(keys, panel.queries, self._line, [self._k.lanes] * len(self._lanes), ())

    def weigh(self, panel: Panel, largest: Sequence[Float], keys: Int) -> None:
        super().weigh(panel, largest, keys)
        units = [maths.maximum(self._totals.load(lane), LEAST_PEAK) * (1 / LEVELS) for lane in self._lanes]
        for lane, unit in zip(self._lanes, units, strict=True):
            self._totals.store(lane, unit)
        _pair(self._k, self._scores, self._line, keys, [1 / unit for unit in units])

    def _value_of(self, total: Float, item: Int, lane: int) -> Float:
        return self._design.dot.value(total) * self._totals.load(lane) * self._value_units.constant(item)


def _stride(k: Kernel, size: Index) -> Index:
    """Long rows get a cache line more, or all would start in the same few sets of the cache."""
    is_long = (size >= LONG_ROW).to_int() if isinstance(size, Int) else int(size >= LONG_ROW)
    return (size + k.lanes - 1) // k.lanes * k.lanes + is_long * CACHE_LINE_FLOATS


def _peak(k: Kernel, lines: Floats, stride: Index, count: Int) -> Float:
    """In each lane. NaN, if there is any or an infinity."""
    peak, nothing = Variable(k.vector(LEAST_PEAK)), Variable(k.vector(0))
    with k.loop(0, count * stride, stride) as position:
        items = lines.load(position)
        peak.value = maths.maximum(peak.value, abs(items).never_nan())
        nothing.value += items - items
    return peak.value + nothing.value


def _pair(k: Kernel, lines: Floats, stride: Index, count: Int, factors: Sequence[Float]) -> None:
    """In place, two lines of floats become one of words. There is a factor for each vector of a line."""

    def join(word: Int, members: int) -> None:
        for vector, factor in enumerate(factors):
            first = lines + (word * (2 * stride) + vector * k.lanes)
            low, *high = (nearest(first.load(member * stride), factor) for member in range(members))
            joined = low & 0xFFFF | high[0] << 16 if high else low & 0xFFFF
            (lines + word * stride).store(vector * k.lanes, joined.converted("bitcast", Float))

    with k.loop(count // 2) as word:
        join(word, 2)
    with k.when(count % 2 > 0):
        join(count // 2, 1)


def _tiles(k: Kernel, count: Index, most: int) -> Iterator[tuple[Int, int]]:
    """The `for` body gets a tile's first row and its size. Some are one row short, so that few go beyond `count`."""
    tiles = (count + most - 1) // most
    whole = count - tiles * (most - 1)
    middle = (max(whole, 0) if isinstance(whole, int) else whole.at_least(0)) * most
    for start, stop, size in ((0, middle, most), (middle, count, most - 1)):
        if isinstance(start, Int) or isinstance(stop, Int) or start < stop:
            with k.loop(start, stop, size) as top:
                yield top, size


def _pack(
    k: Kernel,
    source: Matrix,
    rows: Int,
    columns: Index,
    panel: Floats,
    line: int,
    convert: Callable[[Float], Float] = lambda x: x,
) -> None:
    """Each column becomes a line of the panel. The last row fills the lanes that are left."""
    in_squares = (k.integer(columns) >= k.lanes) & k.integer(source.column_stride).equals(1)
    with k.loop(0, line, k.lanes) as lane:
        with k.when(in_squares):
            starts = [source.moved((lane + row).at_most(rows - 1)).start for row in range(k.lanes)]
            with k.loop(0, columns, k.lanes) as column:
                left = column.at_most(columns - k.lanes)
                for index, vector in enumerate(maths.transposed([start.floats(left) for start in starts])):
                    (panel + (left * line + lane)).store(index * line, convert(vector))
        with k.when(~in_squares), k.loop(lane, lane + k.lanes) as row, k.loop(columns) as column:
            panel[column * line + row] = convert(to_float(source.moved(row.at_most(rows - 1), column).start[0]))


def unpack(k: Kernel, lines: Floats, line: int, factors: Float, y: Matrix, rows: Int, columns: Index) -> None:
    """Each lane becomes a row. Those after the last one repeat it, and are written over it."""
    with k.when(in_squares := k.integer(columns) >= k.lanes):
        starts = [y.moved((rows - 1).at_most(row)).start for row in range(k.lanes)]
        with k.loop(0, columns, k.lanes) as column:
            left = column.at_most(columns - k.lanes)
            square = [(lines + left * line).load(index * line) * factors for index in range(k.lanes)]
            for start, vector in zip(starts, maths.transposed(square), strict=True):
                start.store(left, vector)
    with k.when(~in_squares), k.loop(rows.at_most(k.lanes)) as row, k.loop(columns) as column:
        y.moved(row).start[column] = lines[column * line + row] * factors.lane(row)
