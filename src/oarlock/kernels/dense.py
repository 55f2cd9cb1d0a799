"""Rows times constant weights: dense and grouped convolution, and fully connected layers.

A convolution's rows are its windows, read in place from an image that is padded already.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import (
    FLOAT32,
    INT8,
    Array,
    Dim,
    DType,
    ceil_divide,
    maximum,
    select,
)
from oarlock.jit import Float, Index, Int, Pointer, Variable
from oarlock.jit.dots import FLOAT, Dot
from oarlock.kernels import pairing
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.grids import place_on, unravel
from oarlock.kernels.narrow import EXTRA_WORDS, choose_dot, pack_words, words_of
from oarlock.kernels.pairing import PairedStage
from oarlock.kernels.product import Panels, Prefetcher, multiply
from oarlock.kernels.staging import Rows, Stage, Staging, stride_of
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_BYTES, FLOAT_BYTES
from oarlock.program.plan import Plan
from oarlock.program.tensor import Access

BLOCK_FLOATS = 2**16
"""A block of rows meets every panel, so it should stay in the second-level cache."""
RESIDENT_WEIGHTS = 2**16
"""So few weights stay cached too, and blocks can be short enough for the first level."""
SHORT_BLOCK_FLOATS = 2**12
MOST_BLOCK_ROWS = 512
LONG_RUN = 8
SHORTEST_SCALED_RUN = 7
LONG_STAGED_RUN = 64
PLACES_FLOATS = 4 * MOST_BLOCK_ROWS
"""The scratch memory has a table of places, and then any staged rows."""


class Product(Frozen):
    """What a kernel is compiled for. Sizes that gain nothing by that are left out, so that layers share kernels."""

    panels: Panels
    """With at most one whole panel, which stands for any number."""
    run: int
    """Items of a row that lie side by side. For long runs, just a factor of their length."""
    is_long: bool
    loops: tuple[int, ...]
    """The counts of the loops that lead from run to run. Their strides are arguments."""
    windows: int
    """The axes of the grids that rows and results lie on, or 0 if they simply follow one another."""
    weights_stay_cached: bool
    epilogue: Epilogue
    dtype: str = "float32"
    """Of the packed weights, if they are cast as they are read."""
    staging: Staging | None = None


Places = Callable[[Sequence[Index]], Callable[[Int], list[Int]]]
"""Takes how far a tile's rows lie after its top one, and then the top one's number in the block. Gives their offsets.

LLVM moves nothing out of a loop here, so the first call comes before it.
"""


def dense(
    k: Kernel, product: Product, /, x: Pointer, weights: Pointer, y: Pointer, rows: Int, blocks: Int, block_rows: Int
) -> None:
    """A unit is a block of rows times one panel."""
    panels, staging = product.panels, product.staging
    groups, columns, given_run, given_words = (k.next_int() for _ in range(4))
    run = given_run if product.is_long else product.run
    depth, panel_count = run * math.prod(product.loops), (columns + panels.width - 1) // panels.width
    words = words_of(k.target, panels.dot, depth) if isinstance(depth, int) else given_words
    kind = PairedStage if panels.dot == pairing.DOT else Stage
    stage = staging and kind(k, staging, k.scratch + PLACES_FLOATS, words, stride_of(k.integer(words), k.lanes))
    loops = [(count, k.next_int()) for count in product.loops]
    grids = _Grids(k, product.windows) if product.windows else None
    finish, panel_items = product.epilogue.start(k, y), (words + EXTRA_WORDS if stage else depth) * panels.width
    ready = Variable(k.integer(-1))
    with k.share_blocks(rows, blocks, panels.rows, block_rows, groups * panel_count) as (first, stop, index):
        (group, panel), count = divmod(index, panel_count), stop - first
        source = x.as_items(staging.dtype if staging else "float32") + group * run
        packed = weights.as_items(product.dtype) + index * panel_items
        first_column = group * columns + panel * panels.width
        sources = grids.sources if grids else _evenly(first * (groups * depth), groups * depth)
        results = grids.results if grids else _evenly(first * (groups * columns), groups * columns)
        with k.when(~ready.value.equals(first * groups + group)):
            ready.value = first * groups + group
            if grids:
                grids.tabulate(first, stop)
            if stage:
                row_start = sources([0])
                stage.fill(Rows(count, lambda row: source + row_start(row)[0], run, loops))
        prefetchers = [] if product.weights_stay_cached else [panels.prefetcher(packed + panel_items, count)]

        def sums(offsets: Sequence[Int], counts: Sequence[int]) -> Iterable[Sequence[Float]]:
            if stage:
                staged = [stage.memory + offset for offset in offsets]
                return stage.multiply(staged, packed.as_floats(), panels.width, counts, prefetchers)
            starts = [source.as_floats() + offset for offset in offsets]
            ahead = [] if grids else [Prefetcher(starts[0] + 2 * panels.rows * depth, panels.rows)]
            return multiply(k, starts, packed, panels.width, counts, run, loops, prefetchers + ahead, product.run)

        def compute(start: Index, end: Int, skips: Sequence[Index], counts: Sequence[int]) -> None:
            """In tiles of the rows that lie `skips` after a top one. The last tile moves back to stay in the block."""
            read, written = (_evenly(0, stage.stride) if stage else sources)(skips), results(skips)
            with k.loop(start, end, len(skips)) as row:
                top = row.at_most(count - 1 - skips[-1])
                offsets = [offset + first_column for offset in written(top)]
                # While this tile is computed, the memory fetches where its results go, and the rows of a later one.
                for offset, image in itertools.product(offsets, finish.images):
                    for skip in range(0, sum(counts), CACHE_LINE_BYTES // np.dtype(image.dtype).itemsize):
                        (image + offset + skip).prefetch()
                for offset, vectors in zip(offsets, sums(read(top), counts), strict=True):
                    finish.store_row(vectors, offset, first_column, counts)

        # One or two rows left over go alone. A block that is shorter than a tile repeats its last row.
        left_over = count % panels.rows
        tiled = k.select(left_over <= 2, count - left_over, count)
        for counts in panels.cases(k, panel, columns):
            compute(0, tiled, [(count - 1).at_most(row) for row in range(panels.rows)], counts)
            compute(tiled, count, [0], counts)
            if stage:
                for row, vectors in stage.multiply_unscaled(count, packed.as_floats(), panels.width, counts):
                    finish.store_row(vectors, results([0])(row)[0] + first_column, first_column, counts)


def _evenly(start: Index, stride: Index) -> Places:
    def places(skips: Sequence[Index]) -> Callable[[Int], list[Int]]:
        offsets = [start + skip * stride for skip in skips]
        return lambda top: [top * stride + offset for offset in offsets]

    return places


class _Grids:
    """Tabulates a block's offsets in the scratch memory, which saves two divisions a row."""

    def __init__(self, k: Kernel, axes: int) -> None:
        self._k, self._counts, self._table = k, [k.next_int() for _ in range(axes)], k.scratch.as_ints()
        self._grids = [[k.next_int() for _ in range(axes + 2)] for _ in ("input", "output")]
        self.sources, self.results = self._places(0), self._places(1)

    def tabulate(self, first: Int, stop: Int) -> None:
        k, (*outer, width) = self._k, self._counts
        with k.loop(first // width, (stop - 1) // width + 1) as line:
            start, indices = line * width, unravel(line, outer)
            with k.loop((first - start).at_least(0), (stop - start).at_most(width)) as column:
                for side, grid in enumerate(self._grids):
                    self._table[(start + column - first) * 2 + side] = place_on(grid, [*indices, column])

    def _places(self, side: int) -> Places:
        return lambda skips: lambda top: [self._table[(top + skip) * 2 + side] for skip in skips]


def pack_matrices(weights: Array, panels: Panels, words: int, is_scaled: bool) -> Array:
    matrices = weights.reshape(len(weights), -1, panels.columns)
    return pack_words(matrices, panels, words, is_scaled) if words else panels.pack(matrices)


def _choose_dot(plan: Plan, dtype: DType, weights: Array, run: int, tail: Tail) -> tuple[Dot | None, Array | None]:
    """None if the rows are read in place. Paired floats come with their gains."""
    groups, depth, columns = len(weights), math.prod(weights.shape[1:-1]), weights.shape[-1]
    if (dtype == INT8 or run >= SHORTEST_SCALED_RUN) and (dot := choose_dot(plan, dtype, weights, depth, columns)):
        plan.note_arithmetic("int8" if dtype == INT8 else dot.items)
        return dot, None
    # An unscaled row's first results are NaN, which a narrowing would take note of.
    is_plain = groups == 1 and run >= LONG_RUN and weights.dtype == FLOAT32 and not tail.epilogue.formula.narrows
    pays = is_plain and plan.target.has_adders and not plan.is_alternative and pairing.pays(depth, columns)
    gains = pairing.gains_of(weights.reshape(depth, columns)) if pays else None
    return None if gains is None else pairing.DOT, gains


class Dense:
    """A product's kernel and packed weights, which are given as [groups, *axes of a row, columns]."""

    def __init__(
        self,
        plan: Plan,
        dtype: DType,
        weights: Array,
        tail: Tail,
        loops: tuple[int, ...] = (),
        *,
        windows: int = 0,
    ) -> None:
        """`dtype` is the input's."""
        groups, depth, columns = len(weights), math.prod(weights.shape[1:-1]), weights.shape[-1]
        run = depth // math.prod(loops)
        dot, gains = _choose_dot(plan, dtype, weights, run, tail)
        self._panels = panels = Panels.choose(plan.target, depth, columns, dot=dot or FLOAT)
        if dot:
            words, staging = words_of(plan.target, dot, depth), Staging.of(plan.target, dot, dtype.name, run, depth)
            lines, stored, is_long = words + EXTRA_WORDS, FLOAT32, run > LONG_STAGED_RUN
            long_block, stride = BLOCK_FLOATS // 2, stride_of(words, panels.lanes)
        else:
            words, staging = 0, None
            lines, stored, is_long = depth, weights.dtype, run >= LONG_RUN and run % 2 == 0
            long_block, stride = BLOCK_FLOATS, 0
        self._plan, self._tail = plan, tail
        self._settings = groups, columns, run, words, *([] if gains is None else [plan.constant(gains)])
        self._panel_count = groups * panels.count
        self._vectors = self._panel_count * lines * panels.vectors
        floats = self._vectors * panels.lanes * stored.itemsize // FLOAT_BYTES
        if gains is None:
            self._packed = plan.pack(floats, pack_matrices, weights, panels, words, dtype == FLOAT32)
        else:
            self._packed = plan.pack(floats, pairing.pack_paired, weights, panels, words, gains.tobytes())
        stay_cached = floats <= RESIDENT_WEIGHTS
        tiles = (SHORT_BLOCK_FLOATS if stay_cached else long_block) // ((words or run) * panels.rows)
        self._block_rows = panels.rows * min(max(tiles, 4), MOST_BLOCK_ROWS // panels.rows)
        self._scratch = PLACES_FLOATS + (self._block_rows + 1) * stride

        few = replace(panels, columns=min(columns, panels.width + columns % panels.width))
        shapes = few, math.gcd(run, 4) if is_long else run, is_long, loops, windows, stay_cached
        self._kernel = plan.compile(dense, Product(*shapes, tail.epilogue, stored.name, staging))

    def launch(self, x: Access, y: Access, rows: Dim, *arguments: Dim) -> None:
        """`arguments` are the loops' strides, and the counts and two grids of any windows."""
        plan, blocks = self._plan, ceil_divide(rows, self._block_rows)
        evened = plan.evened(blocks, ceil_divide(rows, self._panels.rows))
        blocks = select((blocks > 1) | (self._panel_count < 4 * plan.threads), evened, blocks)
        units, work = blocks * self._panel_count, maximum(rows, 4) * self._vectors
        sizes = rows, blocks, self._block_rows, *self._settings, *arguments
        plan.launch(self._kernel, units, work, x, self._packed, y, *sizes, *self._tail.arguments, scratch=self._scratch)
