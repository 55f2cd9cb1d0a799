"""Everything that only moves items, as launches of one strided copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ir import (
    INT64,
    Dim,
    DType,
    Shape,
    TensorType,
    every,
    product,
    select,
    surely,
)
from oarlock.jit import Bool, Floats, Items, maths
from oarlock.kernels.lowering import lowers
from oarlock.kernels.strided import (
    BLOCK_ITEMS,
    Block,
    broadcast_strides,
    by_lines_or_not,
    contiguous_strides,
    lined_axes,
    merged_axes,
    walk,
    walk_arguments,
)
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Defer, Plan
from oarlock.program.tensor import Access, TensorRef

TRANSPOSED_WIDTH = 64


_MOVED_AS = {1: "uint8", 2: "uint16", 4: "float32", 8: "int64"}


def can_move(dtype: DType) -> bool:
    return dtype.itemsize in _MOVED_AS and not dtype.hasobject


def moved_as(dtype: DType) -> str:
    """The dtype whose kernels move these items."""
    return _MOVED_AS[dtype.itemsize]


def copy_items(k: Kernel, dtype: str, /) -> None:
    with walk(k, [k.next_items(dtype), k.next_items(dtype)]) as block:
        (x, y), (x_row, y_row), (x_column, y_column) = block.starts, block.row_strides, block.column_strides
        runs, fills = x_column.equals(1) & y_column.equals(1), x_column.equals(0) & y_column.equals(1)
        with k.when(runs), k.loop(block.rows) as row:
            for column, count in k.vectors(block.columns):
                y.store(row * y_row + column, x.load(row * x_row + column, count), count)
        with k.when(fills), k.loop(block.rows) as row:
            item = x[row * x_row]
            for column, count in k.vectors(block.columns):
                y.store(row * y_row + column, item, count)
        with k.when(~(runs | fills)):
            shuffle = {"float32": _transpose, "uint8": _interleave}.get(dtype)
            is_left = ~shuffle(k, block) if shuffle else True
            with k.when(is_left), k.loop(block.columns) as column, k.loop(block.rows) as row:
                y[row * y_row + column * y_column] = x[row * x_row + column * x_column]


def _transpose(k: Kernel, block: Block[Items]) -> Bool:
    """Copies the block with shuffles if it can, and tells whether it could."""
    x, y = (Floats(k.function, start.name) for start in block.starts)
    (x_row, y_row), (x_column, y_column) = block.row_strides, block.column_strides
    crosses = x_row.equals(1) & y_column.equals(1) & (block.rows >= k.lanes)
    squares, zips = crosses & (block.columns >= k.lanes), crosses & y_row.equals(2) & block.columns.equals(2)
    with k.when(squares), k.loop(0, block.rows, k.lanes) as row, k.loop(0, block.columns, k.lanes) as column:
        # The last square on each side overlaps the one before.
        top, left = row.at_most(block.rows - k.lanes), column.at_most(block.columns - k.lanes)
        square = maths.transposed([x.load(top + (left + lane) * x_column) for lane in range(k.lanes)])
        for lane, vector in enumerate(square):
            y.store((top + lane) * y_row + left, vector)
    with k.when(zips), k.loop(0, block.rows, k.lanes) as row:
        top = row.at_most(block.rows - k.lanes)
        for half, vector in enumerate(maths.interleaved(x.load(top), x.load(top + x_column))):
            y.store(2 * top + half * k.lanes, vector)
    return squares | zips


def _interleave(k: Kernel, block: Block[Items]) -> Bool:
    """The same, for three planes of bytes."""
    (x, y), (x_row, y_row), (x_column, y_column) = block.starts, block.row_strides, block.column_strides
    suits = x_row.equals(1) & y_column.equals(1) & y_row.equals(3) & block.columns.equals(3) & (block.rows >= k.lanes)
    with k.when(suits), k.loop(0, block.rows, k.lanes) as row:
        top = row.at_most(block.rows - k.lanes)
        planes: list[Any] = [x.load(top + plane * x_column) for plane in range(3)]
        two, third = (a.shuffled(b, range(2 * k.lanes)) for a, b in (planes[:2], planes[2:] * 2))
        y[3 * top] = two.shuffled(third, [item % 3 * k.lanes + item // 3 for item in range(3 * k.lanes)])
    return suits


def copy(
    plan: Plan,
    shape: Sequence[Dim],
    x: Access,
    x_strides: Sequence[Dim],
    y: Access,
    y_strides: Sequence[Dim] | None = None,
) -> None:
    """By default, the items are written one after another."""
    by_lines, widest = y.strip is not None, BLOCK_ITEMS
    strides = x_strides, contiguous_strides(shape) if y_strides is None else y_strides
    axes = (lined_axes if by_lines else merged_axes)(shape, *strides)
    along = next((index for index, axis in enumerate(axes[:-1]) if surely(axis.strides[0] == 1)), None)
    if along is not None and not by_lines and not surely((axes[-1].strides[0] == 0) | (axes[-1].strides[0] == 1)):
        axes.insert(-1, axes.pop(along))  # The rows are then read contiguously, and the columns written so.
        widest = TRANSPOSED_WIDTH
    blocks, arguments = walk_arguments(axes, widest)
    work = 4 * product(axis.size for axis in axes[:-1]) * plan.vectors(axes[-1].size)
    plan.launch(plan.compile(copy_items, moved_as(x.tensor.dtype)), blocks, work, x, y, *arguments)


def copy_whole(plan: Plan, x: TensorRef, y: TensorRef) -> None:
    copy(plan, [y.size], x.at(), [1], y.at())


def expanded(plan: Plan, x: TensorRef, shape: Shape) -> TensorRef:
    """The tensor broadcast to a shape. It is only copied at the sizes where that changes it."""
    x = x.viewed(TensorType(x.dtype, (1,) * (len(shape) - x.rank) + x.shape))
    differs, y = every(a == b for a, b in zip(x.shape, shape, strict=True)) == 0, plan.allocate(x.dtype, *shape)
    with plan.when(differs, Defer.KERNELS):
        copy(plan, shape, x.at(), broadcast_strides(x.shape, shape), y.at())
    return plan.either(differs, y, x)


def _paste(plan: Plan, x: TensorRef, y: TensorRef, corner: Sequence[Dim], by_lines: bool = False) -> None:
    strides = contiguous_strides(y.shape)
    offset = _offset(corner, strides)
    source, destination = (x.reading(), y.writing(offset=offset)) if by_lines else (x.at(), y.at(offset))
    copy(plan, x.shape, source, contiguous_strides(x.shape), destination, strides)


def _offset(position: Sequence[Dim], strides: Sequence[Dim]) -> Dim:
    return sum(index * stride for index, stride in zip(position, strides, strict=False))


def _region(op: ops.Slice, x: TensorRef, bounds: Sequence[TensorRef]) -> tuple[Dim, list[Dim]]:
    """The offset of a slice's first item, and its strides."""
    strides = contiguous_strides(x.shape)
    spans = op.spans(x.type, *(bound.type for bound in bounds))
    start = sum(span.start * strides[axis] for axis, span in spans.items())
    for axis, span in spans.items():
        strides[axis] *= select(span.length > 1, span.step, 1)
    return start, strides


@lowers(ops.Transpose, any_dtype=True)
def lower_transpose(plan: Plan, op: ops.Transpose, x: TensorRef, y: TensorRef) -> None:
    order = op.order
    if order[-1:] == (x.rank - 1,) and surely(x.shape[-1] * x.dtype.itemsize == INT64.itemsize):
        x, y = (t.viewed(TensorType(INT64, t.shape[:-1])) for t in (x, y))  # So short a row moves as one item.
        order = order[:-1]
    strides = contiguous_strides(x.shape)
    copy(plan, y.shape, x.at(), [strides[axis] for axis in order], y.at())


@lowers(ops.Slice, any_dtype=True)
def lower_slice(plan: Plan, op: ops.Slice, x: TensorRef, *others: TensorRef) -> None:
    *bounds, y = others
    start, strides = _region(op, x, bounds)
    copy(plan, y.shape, x.at(start), strides, y.at())


@lowers(ops.SetSlice, any_dtype=True)
def lower_set_slice(plan: Plan, op: ops.SetSlice, x: TensorRef, update: TensorRef, *others: TensorRef) -> None:
    *bounds, y = others
    start, strides = _region(op.region, x, bounds)
    region = op.region.infer(x.type, *(bound.type for bound in bounds)).shape
    copy_whole(plan, x, y)
    with plan.when(product(region)):
        shape = op.arranged(region, 1, update.rank)
        copy(
            plan,
            shape,
            update.at(),
            broadcast_strides(update.shape, shape),
            y.at(start),
            op.arranged(strides, 0, update.rank),
        )


@lowers(ops.Concat, any_dtype=True)
def lower_concat(plan: Plan, op: ops.Concat, *operands: TensorRef) -> None:
    *parts, y = operands
    axis = y.type.axis(op.axis)
    for by_lines in by_lines_or_not(plan, y) if axis >= 2 else [False]:
        corner: list[Dim] = [0] * (axis + 1)
        for part in parts:
            _paste(plan, part, y, corner, by_lines)
            corner[axis] += part.shape[axis]


@lowers(ops.Expand, any_dtype=True)
def lower_expand(plan: Plan, op: ops.Expand, x: TensorRef, _: TensorRef, y: TensorRef) -> None:
    copy(plan, y.shape, x.at(), broadcast_strides(x.shape, y.shape), y.at())


@lowers(ops.Tile, any_dtype=True)
def lower_tile(plan: Plan, op: ops.Tile, x: TensorRef, times: TensorRef, y: TensorRef) -> None:
    """Each axis is walked as two: the copies, which all read the same items, and the items of one."""
    counts, sizes = ((1,) * (y.rank - len(given)) + given for given in (times.type.integers(), x.shape))
    shape = [size for pair in zip(counts, sizes, strict=True) for size in pair]
    copy(plan, shape, x.at(), [step for stride in contiguous_strides(sizes) for step in (0, stride)], y.at())


@lowers(ops.Pad, when=lambda op, *_: op.mode == "constant", any_dtype=True)
def lower_pad(
    plan: Plan, op: ops.Pad, x: TensorRef, before: TensorRef, after: TensorRef, fill: TensorRef, y: TensorRef
) -> None:
    corner, strides = before.type.integers(), contiguous_strides(y.shape)
    _paste(plan, x, y, corner)
    for axis, (start, width) in enumerate(zip(corner, after.type.integers(), strict=True)):
        for first, size in ((0, start), (start + x.shape[axis], width)):
            margin = (*x.shape[:axis], size, *y.shape[axis + 1 :])
            copy(plan, margin, fill.at(), [0] * y.rank, y.at(_offset((*corner[:axis], first), strides)), strides)
