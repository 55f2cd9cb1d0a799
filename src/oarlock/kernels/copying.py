"""Everything that only moves items, as launches of one strided copy."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import ops
from oarlock.jit import Floats, maths
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.kernel import FLOAT_BYTES, Kernel
from oarlock.kernels.lines import Written, reading, writing
from oarlock.kernels.lowering import Bind, Site, lowers
from oarlock.kernels.strided import (
    Block,
    broadcast_strides,
    contiguous_strides,
    has_long_lines,
    lined_axes,
    merged_axes,
    walk,
    walk_arguments,
)

TRANSPOSED_WIDTH = 64


def copy(k: Kernel, /, source: Floats, destination: Floats) -> None:
    with walk(k, [source, destination]) as block:
        (x, y), (x_row, y_row), (x_column, y_column) = block.starts, block.row_strides, block.column_strides
        runs, fills = x_column.equals(1) & y_column.equals(1), x_column.equals(0) & y_column.equals(1)
        squares = x_row.equals(1) & y_column.equals(1) & (block.rows >= k.lanes) & (block.columns >= k.lanes)
        squares &= ~(runs | fills)
        zips = (
            x_row.equals(1) & y_column.equals(1) & y_row.equals(2) & block.columns.equals(2) & (block.rows >= k.lanes)
        )
        zips &= ~(runs | fills)
        with k.when(runs), k.loop(block.rows) as row:
            for column, count in k.vectors(block.columns):
                y.store(row * y_row + column, x.load(row * x_row + column, count), count)
        with k.when(fills), k.loop(block.rows) as row:
            item = x[row * x_row]
            for column, count in k.vectors(block.columns):
                y.store(row * y_row + column, item, count)
        with k.when(squares):
            _transpose_squares(k, block)
        with k.when(zips), k.loop(0, block.rows, k.lanes) as row:
            top = row.at_most(block.rows - k.lanes)
            for half, vector in enumerate(maths.interleaved(x.load(top), x.load(top + x_column))):
                y.store(2 * top + half * k.lanes, vector)
        with k.when(~(runs | fills | squares | zips)), k.loop(block.columns) as column, k.loop(block.rows) as row:
            y[row * y_row + column * y_column] = x[row * x_row + column * x_column]


def _transpose_squares(k: Kernel, block: Block[Floats]) -> None:
    (x, y), y_row, x_column = block.starts, block.row_strides[1], block.column_strides[0]
    with k.loop(0, block.rows, k.lanes) as row, k.loop(0, block.columns, k.lanes) as column:
        # The last square on each side overlaps the one before.
        top, left = row.at_most(block.rows - k.lanes), column.at_most(block.columns - k.lanes)
        square = maths.transposed([x.load(top + (left + lane) * x_column) for lane in range(k.lanes)])
        for lane, vector in enumerate(square):
            y.store((top + lane) * y_row + left, vector)


class Copier:
    def __init__(self, site: Site[object]) -> None:
        self._kernel, self._lanes = site.compile(copy), site.target.lanes
        self._is_wide = site.inputs[0].dtype.itemsize > FLOAT_BYTES
        """Whether each item is copied as two floats."""

    def __call__(
        self, plan: Plan, shape: Sequence[int], x: int, x_strides: Sequence[int], y: int, y_strides: Sequence[int]
    ) -> None:
        items = math.prod(shape)
        if items == 0:
            return
        if self._is_wide:
            shape, (x_strides, y_strides) = (
                (*shape, 2),
                ([*(2 * n for n in each), 1] for each in (x_strides, y_strides)),
            )
        axes = (lined_axes if type(y) is Written else merged_axes)(shape, x_strides, y_strides)
        along = next((index for index, axis in enumerate(axes[:-1]) if axis.strides[0] == 1), None)
        if along is not None and axes[-1].strides[0] not in (0, 1) and type(y) is not Written:
            axes.insert(-1, axes.pop(along))  # The rows are then read contiguously, and the columns written so.
            blocks, arguments = walk_arguments(axes, TRANSPOSED_WIDTH)
        else:
            blocks, arguments = walk_arguments(axes)
        plan.launch(self._kernel, blocks, 4 * items // min(self._lanes, axes[-1].size), x, y, *arguments)

    def paste(self, plan: Plan, x: Operand, y: Operand, corner: Sequence[int], by_lines: bool = False) -> None:
        strides, by_lines = contiguous_strides(y.shape), by_lines and not self._is_wide
        offset = _offset(corner, strides)
        source, destination = (reading(x), writing(y, offset=offset)) if by_lines else (x.at(), y.at(offset))
        self(plan, x.shape, source, contiguous_strides(x.shape), destination, strides)

    def frame(self, plan: Plan, x: Operand, y: Operand, corner: Sequence[int], fill: Operand) -> None:
        """Pastes `x`, and fills the rest of `y`."""
        self.paste(plan, x, y, corner)
        strides, rank = contiguous_strides(y.shape), len(corner)
        for axis, start in enumerate(corner):
            for first, stop in ((0, start), (start + x.shape[axis], y.shape[axis])):
                margin = (*x.shape[:axis], stop - first, *y.shape[axis + 1 :])
                if stop > first:
                    self(plan, margin, fill.at(), [0] * rank, y.at(_offset((*corner[:axis], first), strides)), strides)


def _offset(position: Sequence[int], strides: Sequence[int]) -> int:
    return sum(index * stride for index, stride in zip(position, strides, strict=False))


@lowers(ops.Transpose)
def lower_transpose(site: Site[ops.Transpose]) -> Bind:
    copier = Copier(site)

    def bind(plan: Plan, x: Operand, y: Operand) -> None:
        strides = contiguous_strides(x.shape)
        copier(plan, y.shape, x.at(), [strides[axis] for axis in site.op.order], y.at(), contiguous_strides(y.shape))

    return bind


@lowers(ops.Slice)
def lower_slice(site: Site[ops.Slice]) -> Bind:
    copier = Copier(site)

    def bind(plan: Plan, x: Operand, *others: Operand) -> None:
        *bounds, y = others
        strides, start = contiguous_strides(x.shape), 0
        for axis, span in site.op.spans(x.type, *(bound.type for bound in bounds)).items():
            assert span is not None
            start += span.start * strides[axis]
            strides[axis] *= span.step if len(span) > 1 else 1
        copier(plan, y.shape, x.at(start), strides, y.at(), contiguous_strides(y.shape))

    return bind


@lowers(ops.Concat)
def lower_concat(site: Site[ops.Concat]) -> Bind:
    copier, axis = Copier(site), site.outputs[0].axis(site.op.axis)

    def bind(plan: Plan, *operands: Operand) -> None:
        *parts, y = operands
        corner = [0] * (axis + 1)
        for part in parts:
            copier.paste(plan, part, y, corner, by_lines=axis >= 2 and has_long_lines(y.shape))
            corner[axis] += part.shape[axis]

    return bind


@lowers(ops.Expand)
def lower_expand(site: Site[ops.Expand]) -> Bind:
    copier = Copier(site)

    def bind(plan: Plan, x: Operand, _: Operand, y: Operand) -> None:
        copier(plan, y.shape, x.at(), broadcast_strides(x.shape, len(y.shape)), y.at(), contiguous_strides(y.shape))

    return bind


@lowers(ops.Pad)
def lower_pad(site: Site[ops.Pad]) -> Bind | None:
    if site.op.mode != "constant":
        return None
    copier = Copier(site)

    def bind(plan: Plan, x: Operand, before: Operand, _: Operand, fill: Operand, y: Operand) -> None:
        copier.frame(plan, x, y, before.value.reshape(-1).tolist(), fill)

    return bind
