"""Resizes a picture from its bytes, a line of the result at a time.

The lines that it needs are blended item by item, whatever the items mean. Each pixel is then blended from that one line
with its channels across four lanes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, INT32, Dim, surely
from oarlock.ir.reals import Real, choose
from oarlock.jit import Bool, Float, Floats, Index, Int, Item, Items, Variable, conversions, maths
from oarlock.jit.integers import Int32, Integer, Uint8
from oarlock.kernels.lowering import lowers
from oarlock.kernels.picture_taps import FIXED_POINT_BITS, FIXED_TAPS, TAP_GROUP, Taps, taps_for
from oarlock.ops.pictures import (
    CHROMA_BITS,
    CHROMA_WEIGHTS,
    LUMA_BITS,
    LUMA_WEIGHTS,
    Channels,
    PixelFormat,
    PixelLayout,
    Resizing,
)
from oarlock.ops.resampling import Method, PillowFilter
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

PIXEL_LANES = 4
MOST_LINES = 4
"""That are blended at once. They are neighbours."""

Sum = Float | Int32


class Blend(NamedTuple):
    channels: Channels | None
    """What to make of pixels in any format. With None, the source is planes, and each is resized alone."""
    source: str
    sums: str
    result: str
    """These three are dtypes."""
    taps_down: int | None
    taps_across: int | None


def _runs(k: Kernel, size: Int) -> Iterator[tuple[Int, int]]:
    """Whole vectors, and then single items. Few CPUs can mask a load of bytes."""
    whole = size // k.lanes * k.lanes
    for start, stop, lanes in ((0, whole, k.lanes), (whole, size, 1)):
        with k.loop(start, stop, lanes) as position:
            yield position, lanes


def _wide(item: Item) -> Int32:
    return cast("Int32", conversions.cast(item, "int32"))


def _level(x: Int32) -> Int32:
    x = (x < 0).choose(x.like(0), x)
    return (x > 255).choose(x.like(255), x)


def _store_pixels(line: Items, position: Int, colours: Sequence[Int32]) -> None:
    packed = colours[0] | colours[1] << 8 | colours[2] << 16
    line[position * 4] = packed.reinterpreted(Uint8, 4 * packed.lanes)


def _decode_nv21(k: Kernel, luma: Items, chroma: Items, line: Items, width: Int) -> None:
    for position, lanes in _runs(k, width):
        if lanes == 1:
            v, u = (_wide(chroma[position // 2 * 2 + half]) - 128 for half in (0, 1))
        else:
            pairs = _wide(chroma.vector(position, lanes)) - 128
            v, u = (pairs.shuffled(pairs, [lane // 2 * 2 + half for lane in range(lanes)]) for half in (0, 1))
        y, shifts = _wide(luma.vector(position, lanes)), (v * of_v + u * of_u for of_v, of_u in CHROMA_WEIGHTS)
        _store_pixels(line, position, [_level(y + (shift + (1 << CHROMA_BITS - 1) >> CHROMA_BITS)) for shift in shifts])


def _put_on_white(k: Kernel, pixels: Items, line: Items, width: Int) -> None:
    for position, lanes in _runs(k, width):
        packed = pixels.vector(position * 4, 4 * lanes).reinterpreted(Int32, lanes)
        inks = ((~packed >> shift & 255) * (packed >> 24 & 255) + 128 for shift in (0, 8, 16))
        _store_pixels(line, position, [(ink + (ink >> 8) >> 8) ^ 255 for ink in inks])  # That divides by 255.


class _Pixels:
    """Gives lines of plain colours or of grey, and says how they are laid out. It keeps the last that it decoded."""

    def __init__(self, k: Kernel, layout: Sequence[Int], makes_grey: bool, memory: Floats) -> None:
        self._k, self._makes_grey, (self._height, self._width, self._stride, format) = k, makes_grey, layout
        self._is_nv21, self.is_grey = format.equals(PixelFormat.NV21), format.equals(PixelFormat.GREY)
        self._has_alpha = format.equals(PixelFormat.RGBA) | format.equals(PixelFormat.BGRA)
        self.red = k.select(format.equals(PixelFormat.BGR) | format.equals(PixelFormat.BGRA), 2, 0)
        self._is_coded = self._is_nv21 | self._has_alpha
        self._colour_bytes = k.select(self._is_coded, 4, 3)
        self.bytes = k.integer(1) if makes_grey else k.select(self.is_grey, 1, self._colour_bytes)
        self._kept_numbers, self._kept = memory.as_items("int32"), (memory + MOST_LINES).as_items("uint8")
        for slot in range(MOST_LINES):
            self._kept_numbers[slot] = k.integer(-1)

    @staticmethod
    def floats(width: Dim) -> Dim:
        return MOST_LINES * (1 + width)

    def line(self, x: Items, number: Int) -> Items:
        """It lasts until one that is a multiple of `MOST_LINES` away is asked for."""
        k, slot, width = self._k, number % MOST_LINES, self._width
        given, kept = x + number * self._stride, self._kept + slot * width * 4
        with k.when(~self._kept_numbers.index(slot).equals(number)):
            self._kept_numbers[slot] = number
            with k.when(self._is_nv21):
                _decode_nv21(k, given, x + (self._height + number // 2) * self._stride, kept, width)
            with k.when(self._has_alpha):
                _put_on_white(k, given, kept, width)
            if self._makes_grey:
                self._make_grey(self._is_coded.choose(kept, given), kept)
        return (~self.is_grey if self._makes_grey else self._is_coded).choose(kept, given)

    def _make_grey(self, colours: Items, line: Items) -> None:
        k = self._k
        with k.when(~self.is_grey), k.loop(self._width) as column:
            pixel = colours + column * self._colour_bytes
            places = zip((self.red, k.integer(1), 2 - self.red), LUMA_WEIGHTS, strict=True)
            red, green, blue = (_wide(pixel[place]) * weight for place, weight in places)
            line[column] = red + green + blue + (1 << LUMA_BITS - 1) >> LUMA_BITS


def _added(total: Sum | None, item: Item, weight: Item) -> Sum:
    if isinstance(weight, Float):
        product = (conversions.to_float(item) * weight).fenced()
        return product if total is None else cast("Float", total) + product
    term = _wide(item) * _wide(weight).spread(item.lanes)
    return term if total is None else _wide(total) + term


def _finished(total: Sum, rounds: Bool) -> Item:
    if isinstance(total, Integer):
        return _level(total + (1 << FIXED_POINT_BITS - 1) >> FIXED_POINT_BITS)
    return rounds.choose(maths.minimum(maths.maximum(maths.round_half_even(total), 0), 255), total)


def resize(
    k: Kernel,
    blend: Blend,
    /,
    height: Int,
    width: Int,
    stride: Int,
    format: Int,
    planes: Int,
    rows: Int,
    columns: Int,
    given_down: Int,
    given_across: Int,
    rounds: Int,
) -> None:
    x, y = k.next_items(blend.source), k.next_items(blend.result)
    line_numbers, line_weights, places, weights = map(k.next_items, ("int32", blend.sums) * 2)
    down, across = blend.taps_down or given_down, blend.taps_across or given_across
    group = min(blend.taps_down or TAP_GROUP, MOST_LINES)
    starts, sums = k.scratch.as_ints(), (k.scratch + 2 * MOST_LINES).as_items(blend.sums)
    layout, spare = (height, width, stride, format), (sums + (width + 1) * PIXEL_LANES).as_floats()
    pixels = _Pixels(k, layout, blend.channels == "grey", spare) if blend.channels else None
    pixel_items, is_coloured = pixels.bytes if pixels else 1, blend.channels in ("RGB", "BGR")

    def blend_lines(first_tap: Int, is_first: Bool) -> None:
        with k.loop(group) as tap:
            number = line_numbers.index(first_tap + tap)
            starts[tap] = k.address(pixels.line(x, number) if pixels else x + (plane * height + number) * stride)
        taps = [(k.pointer(type(x), starts[tap]), line_weights[first_tap + tap]) for tap in range(group)]
        for position, lanes in _runs(k, width * pixel_items):
            total = None
            if blend.taps_down != group:
                total = cast("Sum", sums.vector(position, lanes))
                total = is_first.choose(total.named("zeroinitializer"), total)
            for line, weight in taps:
                total = _added(total, line.vector(position, lanes), weight)
            sums[position] = cast("Sum", total)

    def blend_pixel(column: Int) -> Item:
        def with_taps(total: Sum | None, first: Index, count: int) -> Sum:
            for tap in (column * across + first + n for n in range(count)):
                pixel = sums.vector(places.index(tap) * pixel_items, PIXEL_LANES if is_coloured else 1)
                total = _added(total, pixel, weights[tap])
            return cast("Sum", total)

        total = Variable(with_taps(None, 0, blend.taps_across or TAP_GROUP))
        if not blend.taps_across:
            with k.loop(TAP_GROUP, across, TAP_GROUP) as first:
                total.value = with_taps(total.value, first, TAP_GROUP)
        return _finished(total.value, rounds > 0)

    with k.share(planes * rows) as unit:
        plane, row = divmod(unit, rows)
        with k.loop(0, down, group) as tap:
            blend_lines(row * down + tap, tap.equals(0))
        results = [y + unit * columns]
        if pixels and is_coloured:
            first = pixels.red if blend.channels == "RGB" else 2 - pixels.red
            results = [results[0] + channel * rows * columns for channel in (first, 1, 2 - first)]
        with k.loop(columns) as column:
            pixel = blend_pixel(column)
            if pixels and is_coloured:
                pixel = pixels.is_grey.choose(pixel.lane(0).spread(PIXEL_LANES), pixel)
            for lane, result in enumerate(results):
                result[column] = pixel.lane(lane) if is_coloured else pixel


def _launch(
    plan: Plan,
    channels: Channels | None,
    x: TensorRef,
    layout: PixelLayout,
    y: TensorRef,
    taps: Sequence[Taps],
    rounds: Dim,
) -> None:
    (down, across), (_, planes, rows, columns) = taps, y.shape
    planes = 1 if channels else planes
    fixed_taps = FIXED_TAPS.get(down.method), FIXED_TAPS.get(across.method)
    blend = Blend(channels, x.dtype.name, down.weights.dtype.name, y.dtype.name, *fixed_taps)
    work = planes * rows * (down.each * plan.vectors(16 * layout.width) + columns * (4 * across.each + 12))
    scratch = 2 * MOST_LINES + (layout.width + 1) * PIXEL_LANES + _Pixels.floats(layout.width)
    arguments = *layout, planes, rows, columns, down.each, across.each, rounds, x, y
    tables = down.pixels, down.weights, across.pixels, across.weights
    plan.launch(plan.compile(resize, blend), planes * rows, work, *arguments, *tables, scratch=scratch)


def _planes(height: Dim, width: Dim) -> PixelLayout:
    return PixelLayout(height, width, width, PixelFormat.GREY)


def _resize(
    plan: Plan, method: Method, channels: Channels | None, x: TensorRef, layout: PixelLayout, to: Resizing, y: TensorRef
) -> None:
    is_same = (to.size[0] == to.canvas_height) & (to.size[1] == to.canvas_width)
    scales = [choose(is_same, 1, side / whole) for side, whole in zip(to.wanted, to.canvas, strict=True)]
    is_fixed_point = isinstance(method, PillowFilter) and method not in FIXED_TAPS and surely(to.rounds)
    dtype = INT32 if is_fixed_point else FLOAT32
    down, across = (
        taps_for(plan, method, *axis, dtype) for axis in zip(layout[:2], to.canvas, to.size, scales, strict=True)
    )
    if not is_fixed_point:
        _launch(plan, channels, x, layout, y, (down, across), to.rounds)
        return
    # Pillow rounds after each axis.
    height, width = layout.height, to.size[1]
    same_down, same_across = (taps_for(plan, "nearest", n, n, n, Real.of(1), dtype) for n in (height, width))
    narrowed = plan.allocate(np.dtype(np.uint8), *y.shape[:2], height, width)
    _launch(plan, channels, x, layout, narrowed, (same_down, across), True)
    _launch(plan, None, narrowed, _planes(height, width), y, (down, same_across), True)


@lowers(ops.ReadPicture, when=lambda _, pixels, *__: pixels.dtype == np.uint8, any_dtype=True)
def lower_read_picture(
    plan: Plan, op: ops.ReadPicture, pixels: TensorRef, layout: TensorRef, resizing: TensorRef, y: TensorRef
) -> None:
    given, wanted = PixelLayout(*layout.type.integers()), Resizing(*resizing.type.integers())
    _resize(plan, op.method, op.channels, pixels, given, wanted, y)


@lowers(ops.ResizePicture)
def lower_resize_picture(plan: Plan, op: ops.ResizePicture, x: TensorRef, resizing: TensorRef, y: TensorRef) -> None:
    plan.require(x.shape[0] == 1)
    _resize(plan, op.method, None, x, _planes(*x.shape[2:]), Resizing(*resizing.type.integers()), y)


def store_reals(k: Kernel, /, y: Floats, count: Int) -> None:
    with k.loop(count) as index:
        y[index] = k.remaining_ints()[index].as_double().converted("fptrunc", Float)


@lowers(ops.RealsAsFloats, any_dtype=True)
def lower_reals(plan: Plan, op: ops.RealsAsFloats, bits: TensorRef, y: TensorRef) -> None:
    plan.launch(plan.compile(store_reals), 1, 1, y, y.size, *bits.type.integers())
