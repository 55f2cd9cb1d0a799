"""Gathering and scattering. The indices are data, so the kernels check each one before it becomes an address."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import (
    Dim,
    TensorType,
    minimum,
    product,
    select,
)
from oarlock.jit import Bool, Int, Items
from oarlock.kernels.copying import copy_whole, moved_as
from oarlock.kernels.functions import call, has_function
from oarlock.kernels.lowering import fixed, lowers
from oarlock.kernels.strided import Axis, axis_arguments, contiguous_strides, locate
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef


def _checked(k: Kernel, indices: Items, position: Int, size: Int, from_end: bool, alarm: Int) -> tuple[Int, Bool]:
    """An index counted from the start, and whether it may be used."""
    index = indices.index(position)
    if from_end and not indices.dtype.startswith("u"):
        index = k.select(index < 0, index + size, index)
    k.alarm_if(~index.within(size), alarm)
    return index, index.within(size)


def gather(
    k: Kernel, dtype: str, index_dtype: str, from_end: bool, /, alarm: Int, rows: Int, count: Int, size: Int, width: Int
) -> None:
    """From [outer, size, width] to [outer, count, width], which has `rows` rows."""
    x, indices, y = k.next_items(dtype), k.next_items(index_dtype), k.next_items(dtype)
    with k.share(rows) as row:
        outer, position = divmod(row, count)
        index, is_inside = _checked(k, indices, position, size, from_end, alarm)
        source = x + (outer * size + index) * width
        with k.when(is_inside & width.equals(1)):
            y[row] = source[0]
        with k.when(is_inside & (width > 1)):
            for column, lanes in k.vectors(width):
                y.store(row * width + column, source.load(column, lanes), lanes)


@lowers(ops.Gather, any_dtype=True, runs_when_empty=True)
def lower_gather(plan: Plan, op: ops.Gather, x: TensorRef, indices: TensorRef, y: TensorRef) -> None:
    axis = x.type.axis(op.axis)
    outer = product(x.shape[:axis])
    width = select(outer, product(x.shape[axis + 1 :]), 0)
    rows = select(width, outer, 1) * indices.size
    kernel = plan.compile(gather, moved_as(x.dtype), indices.dtype.name, op.from_end)
    work = rows * (4 * width // plan.target.lanes + 24)
    plan.launch(kernel, rows, work, plan.alarm, rows, indices.size, x.shape[axis], width, x, indices, y)


def move_addressed(
    k: Kernel,
    op: ops.GatherAt | ops.ScatterAt,
    dtype: str,
    index_dtype: str,
    depth: int,
    /,
    alarm: Int,
    count: Int,
    width: Int,
    row_stride: Int,
    run: Int,
    rank: Int,
) -> None:
    """Each row of a list goes from or to the place that its `depth` indices and its own position give.

    The rows come in `count` runs, and those of a `run` have one position.
    """
    tensor, indices, listed = k.next_items(dtype), k.next_items(index_dtype), k.next_items(dtype)
    indexed = [(k.next_int(), k.next_int()) for _ in range(depth)]

    def move(row: Int, place: Items) -> None:
        is_inside = row >= 0
        for axis, (size, stride) in enumerate(indexed):
            index, is_valid = _checked(k, indices, row * depth + axis, size, op.from_end, alarm)
            place, is_inside = place + index * stride, is_inside & is_valid
        with k.when(is_inside), k.loop(width if op.along is None else 1) as column:
            own = listed + (row * width + column) * row_stride
            if isinstance(op, ops.GatherAt):
                own[0] = place[column]
            else:
                place[column] = own[0] if op.combination == "replace" else call(op.combination, place[column], own[0])

    with k.share(count) as number:
        (start,) = locate(k, number, k.remaining_ints(), rank, [tensor])
        with k.loop(number * run, (number + 1) * run) as row:
            move(row, start)


def _can_address(op: ops.GatherAt | ops.ScatterAt, x: TensorType, indices: TensorType, *_: TensorType) -> bool:
    moves = isinstance(op, ops.GatherAt) or op.combination == "replace" or has_function(op.combination, x.dtype)
    return moves and (op.along is not None or isinstance(indices.shape[-1], int))


@lowers(ops.GatherAt, ops.ScatterAt, when=_can_address, any_dtype=True, runs_when_empty=True)
def lower_addressing(
    plan: Plan, op: ops.GatherAt | ops.ScatterAt, x: TensorRef, indices: TensorRef, *others: TensorRef
) -> None:
    strides, listed, tensor = contiguous_strides(x.shape), others[0], x
    run: Dim = 1
    if op.along is None:
        depth = fixed(indices.shape[-1]) or 0
        indexed, axes = list(range(depth)), []
        width = product(x.shape[depth:])
        count = select(depth or width, product(indices.shape[:-1]), 0)
    else:
        indexed, count, width = [x.type.axis(op.along)], indices.size, 1
        axes = [Axis(size, (strides[axis] * (axis not in indexed),)) for axis, size in enumerate(indices.shape)]
    if are_apart := indexed == [x.rank - 1] and op.along is not None:  # No two runs meet.
        count, run = product(indices.shape[:-1]), axes.pop().size
    dtype, units = moved_as(x.dtype), select(run, count, 0)
    if isinstance(op, ops.ScatterAt):
        copy_whole(plan, x, tensor := others[1])
        dtype = dtype if op.combination == "replace" else x.dtype.name
        units = units if are_apart else minimum(units, 1)  # The order counts.
    kernel = plan.compile(move_addressed, op, dtype, indices.dtype.name, len(indexed))
    sizes = count, width, min(listed.rank, 1), run, len(axes)
    bounds = [number for axis in indexed for number in (x.shape[axis], strides[axis])]
    work = count * (8 * run * width + 16 * x.rank)
    plan.launch(kernel, units, work, plan.alarm, *sizes, tensor, indices, listed, *bounds, *axis_arguments(axes))
