"""Packs weights on the device, for an export that stores them in a smaller form than its kernels want.

The results are those of the NumPy functions that pack at load, up to rounding.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import FLOAT32, Array
from oarlock.jit import Float, Floats, Index, Int, Items, Pointer, Variable, maths
from oarlock.jit.conversions import nearest, to_float, to_half
from oarlock.jit.dots import SMMLA, Dot
from oarlock.jit.integers import Int32
from oarlock.kernels import pairing
from oarlock.kernels.cook_toom import filter_transform
from oarlock.kernels.dense import pack_matrices
from oarlock.kernels.narrow import EXCESS, EXTRA_WORDS, UNIT, UNSIGNED_SHIFT, lengths_of
from oarlock.kernels.product import Panels, multiply
from oarlock.kernels.winograd import pack_transformed
from oarlock.program.kernel import Kernel
from oarlock.program.storage import Packing

ROW_AXES = 4
TILE_POINTS, TILE_VECTORS = 4, 2
"""A patch has an even side, so its points come in fours."""
CHUNK_FLOATS = 256
"""So many of each tap stay in the first-level cache while all points are made of them."""


def widen(k: Kernel, dtype: str, /, source: Pointer, unit: Floats, y: Floats, size: Int) -> None:
    with k.share((size + CHUNK_FLOATS - 1) // CHUNK_FLOATS) as chunk:
        start = chunk * CHUNK_FLOATS
        items, results = source.as_items(dtype) + start, y + start
        for position, count in k.vectors((size - start).at_most(CHUNK_FLOATS)):
            results.store(position, items.floats(position, count) * unit.constant(0), count)


class Form(Frozen):
    source: str
    packed: str
    """Dtypes. The second is that of a panel before it is transformed or made into words."""
    taps: int
    """Of a filter that Winograd's method transforms, or 0."""
    dot: Dot | None
    is_scaled: bool


def unpack(
    k: Kernel,
    form: Form,
    /,
    source: Pointer,
    unit: Floats,
    y: Pointer,
    transform: Floats,
    points: Int,
    groups: Int,
    columns: Int,
    width: Int,
    depth: Int,
    words: Int,
    group_stride: Int,
    column_stride: Int,
) -> None:
    """A unit is a panel. `depth` counts the rows of one point. The arguments of `_gather`'s loops follow."""
    loops = [(k.next_int(), k.next_int(), k.next_int()) for _ in range(ROW_AXES)]
    panels, size = (columns + width - 1) // width, depth * width
    point_items = (words + EXTRA_WORDS) * width if form.dot else size
    with k.share(groups * panels) as index:
        (group, panel), packed = divmod(index, panels), y.as_items(form.packed) + index * points * point_items
        first = source.as_items(form.source) + (group * group_stride + panel * width * column_stride)
        plain = k.scratch.as_items(form.packed) if form.taps or form.dot else packed
        _gather(k, first, unit[0], plain, loops, columns - panel * width, column_stride, width)

        def transform_points(first_point: Int, count: int, results: Floats, start: Index, stop: Int) -> None:
            rows = [transform + (first_point + n) * form.taps for n in range(count)]
            with k.loop(start, stop, TILE_VECTORS * k.lanes) as position:
                left, lanes = position.at_most(size - TILE_VECTORS * k.lanes), [k.lanes] * TILE_VECTORS
                for n, vectors in enumerate(multiply(k, rows, k.scratch + left, size, lanes, form.taps)):
                    for column, vector in enumerate(vectors):
                        (results + left).store(n * size + column * k.lanes, vector)

        if form.dot:
            with k.loop(points) as point:
                matrix = k.scratch + form.taps * size
                if form.taps:
                    transform_points(point, 1, matrix, 0, size)
                with k.loop(0, width, k.lanes) as column:
                    lines = packed.as_floats() + (point * point_items + column)
                    if form.dot == pairing.DOT:
                        pairing.pair_columns(k, matrix + column, lines, transform, depth, words, width)
                    else:
                        _make_words(k, form.dot, form.is_scaled, matrix + column, lines, depth, words, width)
        elif form.taps:
            with k.loop(0, size, CHUNK_FLOATS) as start, k.loop(0, points, TILE_POINTS) as point:
                stop = (start + CHUNK_FLOATS).at_most(size)
                transform_points(point, TILE_POINTS, packed.as_floats() + point * size, start, stop)


def _gather(
    k: Kernel,
    source: Items,
    unit: Float,
    panel: Items,
    loops: Sequence[tuple[Int, Int, Int]],
    columns: Int,
    column_stride: Int,
    width: Int,
) -> None:
    """`loops` go through the rows in the source's order. Each has a count, and a stride in the source and in the panel.

    Columns tend to lie a power of two apart, so few at a time stay in the cache.
    """
    together = min(k.lanes, 8)
    with k.loop(0, width, together) as first, ExitStack() as stack:
        starts = [source + (first + n).at_most(columns - 1) * column_stride for n in range(together)]
        read, written = k.integer(0), first
        for count, stride, panel_stride in loops:
            index = stack.enter_context(k.loop(count))
            read, written = read + index * stride, written + index * panel_stride
        for n, start in enumerate(starts):
            (panel + written)[n] = (first + n < columns).choose(to_float(start[read]) * unit, k.scalar(0))


def _make_words(
    k: Kernel, dot: Dot, is_scaled: bool, matrix: Floats, lines: Floats, depth: Int, words: Int, width: Int
) -> None:
    """As `narrow.pack_words`, for one vector of columns."""
    unit = _scale(k, dot, matrix, depth, width) if is_scaled else k.vector(0)
    excess = Variable(Int32.literal(k.function, 0, k.lanes))

    def member(row: Int) -> Float:
        return (row < depth).choose(matrix.load(row.at_most(depth - 1) * width), k.vector(0))

    with k.loop(0, words, dot.words) as first:
        step = [[member((first + word) * dot.group + n) for n in range(dot.group)] for word in range(dot.words)]
        if dot.paired_thirds:
            for a, b in zip(*step, strict=True):
                excess.value += _whole(a) * _whole(b)
        elif dot.items == "uint8":
            for a in step[0]:
                excess.value += _whole(a) * UNSIGNED_SHIFT
        made = [_word(dot, members) for members in step]
        if dot == SMMLA:
            made = [made[0].shuffled(made[1], picks) for picks in ((0, 4, 1, 5), (2, 6, 3, 7))]
        for word, vector in enumerate(made):
            lines.store((first + word) * width, vector)
    lines.store((words + EXCESS) * width, excess.value.converted("bitcast", Float))
    lines.store((words + UNIT) * width, unit)


def _scale(k: Kernel, dot: Dot, matrix: Floats, depth: Int, width: Int) -> Float:
    """In place. Gives each column's unit."""
    wanted, peak, squares = lengths_of(dot), Variable(k.vector(0)), Variable(k.vector(0))
    with k.loop(depth) as row:
        peak.value = maths.maximum(peak.value, abs(matrix.load(row * width)))
    inverse = 1 / maths.maximum(peak.value, float(np.finfo(FLOAT32).tiny))
    with k.loop(depth) as row:
        share = matrix.load(row * width) * inverse
        squares.value = share.multiply_add(share, squares.value)
    factor = maths.minimum(wanted.column / maths.maximum(squares.value.call("sqrt"), 1), wanted.largest_weight)
    with k.loop(depth) as row:
        matrix.store(row * width, (matrix.load(row * width) * inverse).fenced() * factor)
    return peak.value / factor


def _whole(x: Float) -> Int32:
    return nearest(x) << 16 >> 16


def _word(dot: Dot, members: Sequence[Float]) -> Float:
    if dot.group == 1:
        return members[0]
    bits, word = 32 // dot.group, Int32.literal(members[0].function, 0, members[0].lanes)
    for place, x in enumerate(members):
        narrow = to_half(x).converted("zext", Int32) if dot.weights == "float16" else nearest(x) & (1 << bits) - 1
        word |= narrow << place * bits
    return word.converted("bitcast", Float)


class Matrices(NamedTuple):
    """Weights that `unpack` can pack."""

    weights: Array
    """[groups, *axes of a row, columns]"""
    panels: Panels
    words: int
    is_scaled: bool
    transform: Array | None = None
    """Winograd's, as [points, taps]. For paired floats, the inverse of each gain."""

    @staticmethod
    def of(packing: Packing) -> Matrices | None:
        if (weights := packing.weights).ndim > ROW_AXES + 2:
            return None
        match packing.settings:
            case (Panels() as panels, int(words), bool(is_scaled)) if packing.function is pack_matrices:
                return Matrices(weights, panels, words, is_scaled)
            case (Panels() as panels, int(words), bytes(gains)) if packing.function is pairing.pack_paired:
                return Matrices(weights, panels, words, False, pairing.inverse(np.frombuffer(gains, FLOAT32)))
            case (int(size), Panels() as panels, int(words)) if packing.function is pack_transformed:
                transform = np.kron(*(filter_transform(size, taps) for taps in weights.shape[2:])).astype(FLOAT32)
                return Matrices(weights.transpose(2, 3, 1, 0)[None], panels, words, True, transform)
        return None

    def launch(self, source: Array) -> tuple[Form, list[int], int]:
        """The form, the arguments from `points` on and the floats of scratch memory.

        `source` has the weights' shape, and the dtype and the strides that they are stored with.
        """
        (groups, *counts, columns), width = source.shape, self.panels.width
        group_stride, *strides, column_stride = (stride // source.itemsize for stride in source.strides)
        points, taps = (1, 0) if self.transform is None or self.transform.ndim == 1 else self.transform.shape
        depth, is_staged = math.prod(counts) // (taps or 1), bool(taps or self.words)
        dot = self.panels.dot if self.words else None
        packed = "float32" if is_staged else self.weights.dtype.name
        form = Form(source.dtype.name, packed, taps, dot, self.is_scaled and bool(dot))
        axes = [(n, strides[axis], math.prod(counts[axis + 1 :]) * width) for axis, n in enumerate(counts)]
        axes = sorted(axes + [(1, 0, 0)] * (ROW_AXES - len(axes)), key=lambda axis: (axis[0] > 1, -axis[1]))
        loops = [n for axis in axes for n in axis]
        sizes = [points, groups, columns, width, depth, self.words, group_stride, column_stride, *loops]
        return form, sizes, (taps + 1) * depth * width * is_staged
