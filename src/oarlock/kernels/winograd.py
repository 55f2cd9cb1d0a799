"""3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.

Each 6x6 patch of the image is transformed, multiplied with transformed weights at each of its 36 points, and
transformed back into 4x4 results. A block of patches goes through all three steps while it is in the cache.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, Array
from oarlock.jit import Float, Floats, Int, Variable
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.formula import Epilogue
from oarlock.kernels.kernel import LINE_FLOATS, Kernel
from oarlock.kernels.lowering import Site
from oarlock.kernels.product import Panels, Prefetcher, aligned_zeros, multiply

RESULTS, PATCH = 4, 6
POINTS = PATCH * PATCH
FEWEST_CHANNELS = 16
BLOCK_PATCHES = 24
CACHED_WEIGHTS = 2**18

# For the interpolation points 0, 1, -1, 2, -2 and infinity.
FILTER_TRANSFORM = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def _transform_input(d: Sequence[Float]) -> list[Float]:
    even, odd = d[4] - 4 * d[2], d[3] - 4 * d[1]
    wide_even, wide_odd = d[4] - d[2], d[3] - d[1]
    first, last = 4 * d[0] + (d[4] - 5 * d[2]), 4 * d[1] + (d[5] - 5 * d[3])
    return [first, even + odd, even - odd, wide_even + 2 * wide_odd, wide_even - 2 * wide_odd, last]


def _transform_output(m: Sequence[Float]) -> list[Float]:
    even, odd, wide_even, wide_odd = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return [m[0] + even + wide_even, odd + 2 * wide_odd, even + 4 * wide_even, odd + 8 * wide_odd + m[5]]


@dataclass(frozen=True)
class Shapes:
    channels: int
    panels: Panels
    epilogue: Epilogue

    @property
    def block(self) -> int:
        """The most patches in a block."""
        return BLOCK_PATCHES // self.panels.rows * self.panels.rows

    @property
    def patch_stride(self) -> int:
        return -(-self.channels // self.panels.lanes) * self.panels.lanes

    # The extra line keeps the 36 points from competing for one set of the cache.
    @property
    def input_point_stride(self) -> int:
        return self.block * self.patch_stride + LINE_FLOATS

    @property
    def output_point_stride(self) -> int:
        return self.block * self.panels.width + LINE_FLOATS

    @property
    def scratch(self) -> int:
        """The transformed patches, their products with one panel, and a patch's 36 addresses."""
        return POINTS * (self.input_point_stride + self.output_point_stride + 2)


def winograd(
    k: Kernel,
    s: Shapes,
    /,
    x: Floats,
    weights: Floats,
    zeros: Floats,
    y: Floats,
    height: Int,
    width: Int,
    top: Int,
    left: Int,
    rows: Int,
    columns: Int,
    patches: Int,
    blocks: Int,
) -> None:
    """A unit is a block of patches times one panel."""
    panels, finish = s.panels, s.epilogue.start(k)
    transformed = k.scratch
    products = transformed + POINTS * s.input_point_stride
    pixels = (products + POINTS * s.output_point_stride).as_ints()
    down, across = (rows + RESULTS - 1) // RESULTS, (columns + RESULTS - 1) // RESULTS

    def corner(patch: Int) -> tuple[Int, Int, Int]:
        line, column = divmod(patch, across)
        image, row = divmod(line, down)
        return image, row * RESULTS, column * RESULTS

    def transform_patch(patch: Int, destination: Floats) -> None:
        image, row, column = corner(patch)
        with k.loop(PATCH) as patch_row:
            for j in range(PATCH):
                at_row, at_column = row - top + patch_row, column - left + j
                pixel = x + ((image * height + at_row) * width + at_column) * s.channels
                inside = at_row.within(height) & at_column.within(width)
                pixels[patch_row * PATCH + j] = k.address(k.select(inside, pixel, zeros))
        for channel, count in k.vectors(s.channels):
            half = [
                _transform_input([k.pointer(Floats, pixels[i * PATCH + j]).load(channel, count) for i in range(PATCH)])
                for j in range(PATCH)
            ]
            for i, line in enumerate(zip(*half, strict=True)):
                for j, point in enumerate(_transform_input(line)):
                    (destination + channel).store((i * PATCH + j) * s.input_point_stride, point)

    def multiply_points(panel: Int, size: Int) -> None:
        tiles, point_floats = (size + panels.rows - 1) // panels.rows, s.channels * panels.width
        for counts in panels.cases(k, panel):
            with k.loop(POINTS) as point:
                packed = weights + (panel * POINTS + point) * point_floats
                prefetcher = Prefetcher(packed + point_floats, (panels.width // tiles + 1).at_most(LINE_FLOATS))
                with k.loop(0, size, panels.rows) as first:
                    source = transformed + point * s.input_point_stride + first * s.patch_stride
                    sources = [source + row * s.patch_stride for row in range(panels.rows)]
                    sums = multiply(k, sources, packed, panels.width, len(counts), s.channels, (), prefetcher)
                    destination = products + point * s.output_point_stride + first * panels.width
                    for row, vector in itertools.product(range(panels.rows), range(len(counts))):
                        destination.store(row * panels.width + vector * k.lanes, sums[row][vector])

    def restore_patch(patch: Int, source: Floats, first_channel: Int) -> None:
        image, row, column = corner(patch)
        with k.loop(0, (panels.columns - first_channel).at_most(panels.width), k.lanes) as skip:
            channel = first_channel + skip
            count = panels.columns - channel if panels.columns % k.lanes else k.lanes
            half = [
                _transform_output([(source + skip).load((i * PATCH + j) * s.output_point_stride) for i in range(PATCH)])
                for j in range(PATCH)
            ]
            for i, line in enumerate(zip(*half, strict=True)):
                with k.when(row + i < rows):
                    start = ((image * rows + row + i) * columns + column) * panels.columns + channel
                    for j, result in enumerate(_transform_output(line)):
                        with k.when(column + j < columns):
                            offset = start + j * panels.columns
                            y.store(offset, finish(result, offset, channel, count), count)

    ready, tiles = Variable(k.integer(-1)), (patches + panels.rows - 1) // panels.rows
    with k.share(blocks * panels.count) as unit:
        block, panel = divmod(unit, panels.count)
        first, stop = block * tiles // blocks * panels.rows, (block + 1) * tiles // blocks * panels.rows
        size = stop.at_most(patches) - first
        with k.when(~block.equals(ready.value)), k.loop(stop - first) as index:
            # The last patch also fills up the last register tile, which would otherwise multiply stale memory.
            transform_patch((first + index).at_most(patches - 1), transformed + index * s.patch_stride)
        ready.value = block
        multiply_points(panel, size)
        with k.loop(size) as index:
            restore_patch(first + index, products + index * panels.width, panel * panels.width)


def suits(op: ops.Conv, weights: Array) -> bool:
    plain = op.window.strides == op.window.dilations == (1, 1) and op.groups == 1
    return plain and op.window.sizes == (3, 3) and min(weights.shape[:2]) >= FEWEST_CHANNELS


def _patch_count(shape: Sequence[int]) -> int:
    return shape[0] * -(-shape[1] // RESULTS) * -(-shape[2] // RESULTS)


class Winograd:
    def __init__(self, site: Site[object], weights: Array) -> None:
        outputs, inputs = weights.shape[:2]
        self._shapes = Shapes(inputs, Panels.choose(site.target, inputs, outputs), site.epilogue)
        self._kernel, self._weights, self._zeros = site.compile(winograd, self._shapes), weights, aligned_zeros(inputs)

    @cached_property
    def _packed(self) -> Array:
        """Made on first use: it is four times the size of the weights, and small images never need it."""
        transform = np.kron(FILTER_TRANSFORM, FILTER_TRANSFORM).astype(FLOAT32)
        outputs, inputs = self._weights.shape[:2]
        points = transform @ self._weights.transpose(2, 3, 1, 0).reshape(9, inputs * outputs)
        return self._shapes.panels.pack(points.reshape(POINTS * inputs, outputs))

    def pays(self, shape: Sequence[int]) -> bool:
        """Whether it beats the direct convolution. With few patches, reading its larger weights costs the most."""
        rows, patches = self._shapes.panels.rows, _patch_count(shape)
        if self._weights.size > CACHED_WEIGHTS:
            patches = max(patches, 16)
        return 1.5 * POINTS * -(-patches // rows) * rows < 9 * shape[0] * shape[1] * shape[2]

    def launch(self, plan: Plan, x: Operand, y: Operand, before: Sequence[int], *tail: int) -> None:
        s, patches = self._shapes, _patch_count(y.shape)
        blocks = -(-patches // s.block)
        if blocks > 1 or s.panels.count < plan.threads:
            blocks = min(-(-blocks // plan.threads) * plan.threads, -(-patches // s.panels.rows))
        pointers = x.at(), plan.constant(self._packed).at(), plan.constant(self._zeros).at(), y.at()
        sizes = *x.shape[1:3], *before, *y.shape[1:3], patches, blocks
        # Tiles that share a block each transform it, so there are no more of them than it takes to fill the threads.
        units, work = (
            min(max(blocks, plan.threads), blocks * s.panels.count),
            patches * self._packed.size // s.panels.lanes,
        )
        plan.launch(self._kernel, units, work, *pointers, *sizes, *tail, scratch=s.scratch)
