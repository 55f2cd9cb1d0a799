"""Convolution by Winograd's method: a 3x3 filter needs a quarter of the multiplications, and a 5x5 one 36%.

Each patch of the image is transformed, multiplied with transformed weights at each of its points, and transformed
back into a few results. A block of patches goes through all three steps while it is in the cache. One that has an
outlier is convolved directly instead.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.frozen import Frozen
from oarlock.ir import (
    FLOAT32,
    INT8,
    Array,
    Dim,
    DType,
    Shape,
    ceil_divide,
    maximum,
    minimum,
    product,
    select,
)
from oarlock.jit import Float, Floats, Index, Int, Pointer, Variable
from oarlock.jit.dots import FLOAT, dot_for
from oarlock.kernels.cook_toom import filter_transform, transform_input, transform_output
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.narrow import EXTRA_WORDS, choose_dot, pack_words, words_of
from oarlock.kernels.outliers import Patch, channel_gains
from oarlock.kernels.product import Panels, Prefetcher, multiply
from oarlock.kernels.staging import Rows, Stage, Staging
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_FLOATS
from oarlock.program.plan import Defer, Plan
from oarlock.program.storage import aligned_zeros
from oarlock.program.tensor import Access, Reach, TensorRef

FEWEST_CHANNELS = 16
BLOCK_PATCHES = 24
CACHED_WEIGHTS = 2**18


class Shapes(Frozen):
    size: int
    """A patch has so many pixels each way."""
    result_rows: int
    result_columns: int
    """Of one patch."""
    channels: int
    panels: Panels
    epilogue: Epilogue
    dtype: str
    """Of the input. One of int8 has no outliers that matter, since its levels are far coarser than the errors."""
    words: int
    """Of a transformed pixel, once it is scaled to 16 bits. If it stays in float32, 0."""

    @property
    def points(self) -> int:
        return self.size**2

    @property
    def window(self) -> tuple[int, int]:
        return self.size + 1 - self.result_rows, self.size + 1 - self.result_columns

    @property
    def depth(self) -> int:
        """The items of one filter."""
        return self.channels * math.prod(self.window)

    @property
    def block(self) -> int:
        """The most patches in a block."""
        return BLOCK_PATCHES // self.panels.rows * self.panels.rows

    @property
    def patch_stride(self) -> int:
        return -(-self.channels // self.panels.lanes) * self.panels.lanes

    @property
    def point_weights(self) -> int:
        """The floats of one panel at one point."""
        return (self.words + EXTRA_WORDS if self.words else self.channels) * self.panels.width

    # The extra line keeps the points from competing for one set of the cache.
    @property
    def input_point_stride(self) -> int:
        return self.block * self.patch_stride + CACHE_LINE_FLOATS

    @property
    def output_point_stride(self) -> int:
        return self.block * self.panels.width + CACHE_LINE_FLOATS

    @property
    def scratch(self) -> int:
        """The transformed patches, their products with one panel, a patch's addresses, the outliers, and one window."""
        return self.points * (self.input_point_stride + self.output_point_stride + 2) + 2 * self.block + self.depth


def _start(patch: Int, results: int, gap: Int) -> Int:
    """Along one axis, where a patch's first result is."""
    return patch // gap * (results * gap) + patch % gap


def _patch_count(size: Dim, results: int, gap: int) -> Dim:
    return size // (results * gap) * gap + minimum(size % (results * gap), gap)


def winograd(
    k: Kernel,
    s: Shapes,
    /,
    images: Pointer,
    weights: Floats,
    filters: Floats,
    gains: Floats,
    zeros: Pointer,
    y: Pointer,
    height: Int,
    width: Int,
    top: Int,
    left: Int,
    rows: Int,
    columns: Int,
    row_gap: Int,
    column_gap: Int,
    down: Int,
    across: Int,
    patches: Int,
    blocks: Int,
) -> None:
    """A unit is a block of patches times one panel. An image has `down` by `across` patches.

    The gaps are the dilations. A patch's pixels lie as far apart as the filter's taps, so such patches interleave.
    """
    panels, x, finish = s.panels, images.as_items(s.dtype), s.epilogue.start(k, y)
    may_have_outliers = s.dtype == "float32"
    transformed = k.scratch
    products = transformed + s.points * s.input_point_stride
    tables = products + s.points * s.output_point_stride
    pixels, has_outlier = tables.as_ints(), (tables + 2 * s.points).as_ints()
    spare = tables + 2 * (s.points + s.block)
    current = Patch(k, pixels, s.size, s.window, s.channels, gains)

    def corner(patch: Int) -> tuple[Int, Int, Int]:
        line, column = divmod(patch, across)
        image, row = divmod(line, down)
        return image, _start(row, s.result_rows, row_gap), _start(column, s.result_columns, column_gap)

    def find_pixels(patch: Int) -> tuple[Int, Int]:
        """Makes it the current one. Gives how many rows and columns of its results lie in the image."""
        image, row, column = corner(patch)
        with k.loop(s.size) as patch_row:
            for j in range(s.size):
                at_row, at_column = row - top + patch_row * row_gap, column - left + j * column_gap
                pixel = x + ((image * height + at_row) * width + at_column) * s.channels
                inside = at_row.within(height) & at_column.within(width)
                pixels[patch_row * s.size + j] = k.address(inside.choose(pixel, zeros.as_items(s.dtype)))
        left_down, left_across = (
            (rows - row + row_gap - 1) // row_gap,
            (columns - column + column_gap - 1) // column_gap,
        )
        return left_down.at_most(s.result_rows), left_across.at_most(s.result_columns)

    def transform_patch(patch: Int, index: Int) -> None:
        wanted, destination = find_pixels(patch), transformed + index * s.patch_stride
        energies = Variable(k.vector(0))
        for channel, count in k.vectors(s.channels):
            half = []
            for j in range(s.size):
                items = [current.pixel(i, j).as_items(s.dtype).floats(channel, count) for i in range(s.size)]
                if may_have_outliers:
                    current.add_energy(energies, items, channel, count)
                half.append(transform_input(items))
            for i, line in enumerate(zip(*half, strict=True)):
                for j, point in enumerate(transform_input(line)):
                    (destination + channel).store((i * s.size + j) * s.input_point_stride, point)
        has_outlier[index] = current.has_outlier(energies.value, *wanted, spare).to_int() if may_have_outliers else 0

    def stage_of(point: Int) -> Stage:
        staging = Staging.of(k.target, panels.dot, "float32", s.channels, s.channels)
        return Stage(k, staging, transformed + point * s.input_point_stride, s.words, s.patch_stride)

    def scale_patches(count: Int) -> None:
        with k.loop(s.points) as point:
            stage = stage_of(point)
            stage.fill(Rows(count, lambda row: (stage.memory + row * s.patch_stride).as_items("float32"), s.channels))

    def multiply_tile(
        point: Int, first: Int, packed: Floats, counts: list[int], ahead: Prefetcher
    ) -> Iterable[list[Float]]:
        source = transformed + point * s.input_point_stride + first * s.patch_stride
        sources = [source + row * s.patch_stride for row in range(panels.rows)]
        if s.words:
            return stage_of(point).multiply(sources, packed, panels.width, counts, [ahead])
        return multiply(k, sources, packed, panels.width, counts, s.channels, (), [ahead])

    def multiply_points(panel: Int, size: Int) -> None:
        for counts in panels.cases(k, panel):
            with k.loop(s.points) as point:
                packed = weights + (panel * s.points + point) * s.point_weights
                prefetcher = panels.prefetcher(packed + s.point_weights, size)
                with k.loop(0, size, panels.rows) as first:
                    destination = products + point * s.output_point_stride + first * panels.width
                    for row, sums in enumerate(multiply_tile(point, first, packed, counts, prefetcher)):
                        for vector, total in enumerate(sums):
                            destination.store(row * panels.width + vector * k.lanes, total)

    @contextmanager
    def output_vectors(first_channel: Int) -> Iterator[tuple[Int, Int, Index]]:
        with k.loop(0, (panels.columns - first_channel).at_most(panels.width), k.lanes) as skip:
            channel = first_channel + skip
            yield skip, channel, panels.columns - channel if panels.columns % k.lanes else k.lanes

    def restore_patch(patch: Int, source: Floats, first_channel: Int) -> None:
        image, row, column = corner(patch)
        with output_vectors(first_channel) as (skip, channel, count):
            half = [
                transform_output(
                    [(source + skip).load((i * s.size + j) * s.output_point_stride) for i in range(s.size)],
                    s.result_rows,
                )
                for j in range(s.size)
            ]
            for i, line in enumerate(zip(*half, strict=True)):
                with k.when(row + i * row_gap < rows):
                    start = ((image * rows + row + i * row_gap) * columns + column) * panels.columns + channel
                    for j, result in enumerate(transform_output(line, s.result_columns)):
                        with k.when(column + j * column_gap < columns):
                            offset = start + j * column_gap * panels.columns
                            finish.store(result, offset, channel, count)

    def convolve_patch(patch: Int, sums: Floats, first_channel: Int) -> None:
        (image, row, column), (wanted_rows, wanted_columns) = corner(patch), find_pixels(patch)
        outputs = (panels.columns - first_channel).at_most(panels.width)
        with k.loop(wanted_rows) as i, k.loop(wanted_columns) as j:
            current.convolve(i, j, filters + first_channel * s.depth, outputs, sums, spare)
            start = ((image * rows + row + i * row_gap) * columns + column + j * column_gap) * panels.columns
            with output_vectors(first_channel) as (skip, channel, count):
                finish.store(sums.load(skip), start + channel, channel, count)

    ready = Variable(k.integer(-1))
    with k.share_blocks(patches, blocks, panels.rows, s.block, panels.count) as (first, stop, panel):
        size = stop - first
        with k.when(~first.equals(ready.value)):
            # The last patch also fills up the last register tile, which would otherwise multiply stale memory.
            with k.loop(filled := (size + panels.rows - 1) // panels.rows * panels.rows) as index:
                transform_patch((first + index).at_most(stop - 1), index)
            if s.words:
                scale_patches(filled)
        ready.value = first
        multiply_points(panel, size)
        with k.loop(size) as index:
            is_direct, place = has_outlier[index] > 0, (first + index, products + index * panels.width)
            with k.when(~is_direct):
                restore_patch(*place, panel * panels.width)
            if may_have_outliers:
                with k.when(is_direct):
                    convolve_patch(*place, panel * panels.width)


def patch_sizes(plan: Plan, op: ops.Conv, dtype: DType, weights: Array) -> list[int]:
    """Those that may pay. Small patches swell the weights less, which counts for large weights on small images."""
    if dtype == INT8 and dot_for(plan.target, "int8") != FLOAT:  # That is four times as fast as float32 anyway.
        return []
    plain = op.window.strides == (1, 1) and op.groups == 1 and min(weights.shape[:2]) >= FEWEST_CHANNELS
    sizes = [6, 4] if weights.size > CACHED_WEIGHTS else [6]
    return [size for size in sizes if plain and all(3 <= taps < size for taps in op.window.sizes)]


def pack_transformed(weights: Array, size: int, panels: Panels, words: int) -> Array:
    """They take up to four times the room of the weights."""
    outputs, inputs, height, width = weights.shape
    transform = np.kron(filter_transform(size, height), filter_transform(size, width)).astype(FLOAT32)
    matrix = weights.transpose(2, 3, 1, 0).reshape(-1, outputs).astype(FLOAT32, copy=False)
    taps = panels.pack(matrix, lasting=False)
    if words:
        points = transform @ taps.reshape(panels.count, height * width, -1)
        return pack_words(points.reshape(-1, inputs, panels.width), replace(panels, columns=panels.width), words, True)
    packed = aligned_zeros(panels.count, size**2, inputs * panels.width)
    return np.matmul(transform, taps.reshape(panels.count, height * width, -1), out=packed)


def _as_floats(weights: Array) -> Array:
    floats = aligned_zeros(*weights.shape)
    floats[...] = weights
    return floats


def launch_where_it_pays(
    plan: Plan, op: ops.Conv, x: TensorRef, filters: TensorRef, y: TensorRef, before: Shape, tail: Tail
) -> Dim:
    """With the size of patch that costs the least. Gives the condition under which the direct method costs less."""
    weights, gaps = plan.kept(filters), op.window.dilations
    outputs, inputs, *window = weights.shape
    # Blocks are short, so a tall and narrow tile wastes fewer rows, and leaves more time to fetch the weights.
    dot = choose_dot(plan, FLOAT32, weights, inputs, outputs)
    panels = Panels.choose(plan.target, inputs, outputs, 3 if outputs <= 3 * plan.target.lanes else 2, dot or FLOAT)
    words = words_of(plan.target, dot, inputs) if dot else 0
    choices = [
        Shapes(size, size + 1 - window[0], size + 1 - window[1], inputs, panels, tail.epilogue, x.dtype.name, words)
        for size in patch_sizes(plan, op, x.dtype, weights)
    ]
    best_size: Dim = 0
    is_narrower = x.dtype == INT8 and not dot and dot_for(plan.target, "int16") != FLOAT  # The direct method is.
    least = product((*y.shape[:3], (7 if is_narrower else 10) * math.prod(window)))
    for s in choices:
        cost = cost_of(s, product(_patch_counts(s, y.shape, gaps)), weights)
        best_size, least = select(cost < least, s.size, best_size), minimum(cost, least)
    for s in choices:
        with plan.when(best_size == s.size, Defer.WEIGHTS):
            _launch(plan, s, x, filters, y, before, gaps, tail)
    return best_size == 0


def cost_of(s: Shapes, patches: Dim, weights: Array) -> Dim:
    """In tenths of a pixel's product with one tap."""
    if weights.size > CACHED_WEIGHTS:  # With few patches, reading the larger weights costs the most.
        patches = maximum(patches, 16)
    return ceil_divide(patches, s.panels.rows) * (s.panels.rows * s.points * (15 if s.size == 6 else 13))


def _patch_counts(s: Shapes, shape: Shape, gaps: Sequence[int]) -> Shape:
    """Images, and patches down and across each."""
    return shape[0], _patch_count(shape[1], s.result_rows, gaps[0]), _patch_count(shape[2], s.result_columns, gaps[1])


def _launch(
    plan: Plan,
    s: Shapes,
    x: TensorRef,
    filters: TensorRef,
    y: TensorRef,
    before: Shape,
    gaps: Sequence[int],
    tail: Tail,
) -> None:
    panels, threads, weights, counts = s.panels, plan.threads, plan.kept(filters), _patch_counts(s, y.shape, gaps)
    patches, vectors = product(counts), panels.count * s.points * s.point_weights // panels.lanes
    blocks = ceil_divide(patches, s.block)
    evened = plan.evened(blocks, ceil_divide(patches, panels.rows))
    blocks = select((blocks > 1) | (panels.count < threads), evened, blocks)
    pointers = (
        x.reading(Reach(s.size, s.result_rows, before[0], s.result_rows)),
        plan.pack(vectors * panels.lanes, pack_transformed, weights, s.size, panels, s.words),
        Access(
            filters if filters.dtype == FLOAT32 or x.dtype == INT8 else plan.pack(weights.size, _as_floats, weights),
            is_seldom=True,
        ),
        plan.pack(s.channels, channel_gains, weights),
        plan.constant(np.zeros(s.channels, FLOAT32)),
        y.writing(s.result_rows if gaps[0] == 1 else 0),
    )
    sizes = *x.shape[1:3], *before, *y.shape[1:3], *gaps, *counts[1:], patches, blocks
    # Tiles that share a block each transform it, so there are no more of them than it takes to fill the threads.
    units = minimum(maximum(blocks, threads), blocks * panels.count)
    plan.launch(
        plan.compile(winograd, s), units, patches * vectors, *pointers, *sizes, *tail.arguments, scratch=s.scratch
    )
