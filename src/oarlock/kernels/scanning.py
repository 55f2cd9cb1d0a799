"""Kernels in which each item depends on those before it: running totals, and the places of items other than zero."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.ir import FLOAT32, INT32, INT64, TensorType, product
from oarlock.jit import DTYPES, Int, Ints, Variable
from oarlock.kernels.functions import call
from oarlock.kernels.grids import unravel
from oarlock.kernels.lowering import lowers
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef


def running_sums(k: Kernel, dtype: str, reverse: bool, /, lines: Int, size: Int, width: Int) -> None:
    """Along the middle axis of [outer, size, width], which has `lines` lines."""
    x, y = k.next_items(dtype), k.next_items(dtype)
    step = 0 - width if reverse else width
    with k.share(lines) as line:
        outer, column = divmod(line, width)
        start = (outer * size + (size - 1 if reverse else 0)) * width + column
        y[start] = x[start]
        total = Variable(x[start])
        with k.loop(1, size) as index:
            total.value = call("add", total.value, x[start + index * step])
            y[start + index * step] = total.value


def _is_plain_sum(op: ops.Scan, x: TensorType) -> bool:
    return op.kind == "sum" and not op.exclusive and x.rank > 0 and x.dtype in (FLOAT32, INT32, INT64)


@lowers(ops.Scan, when=_is_plain_sum, any_dtype=True)
def lower_scan(plan: Plan, op: ops.Scan, x: TensorRef, y: TensorRef) -> None:
    axis = x.type.axis(op.axis)
    width = product(x.shape[axis + 1 :])
    lines, kernel = product(x.shape[:axis]) * width, plan.compile(running_sums, x.dtype.name, op.reverse)
    plan.launch(kernel, lines, 8 * x.size + 24 * lines, lines, x.shape[axis], width, x, y)


def count_nonzero(k: Kernel, dtype: str, /, count: Ints, size: Int) -> None:
    x, found = k.next_items(dtype), Variable(k.integer(0))
    with k.loop(size) as place:
        found.value += (~call("logical_not", x[place])).to_int()
    count[0] = found.value


def list_nonzero(k: Kernel, dtype: str, rank: int, /, y: Ints, count: Int, size: Int) -> None:
    x, sizes, found = k.next_items(dtype), [k.next_int() for _ in range(rank)], Variable(k.integer(0))
    with k.loop(size) as place, k.when(~call("logical_not", x[place]) & (found.value < count)):
        for axis, coordinate in enumerate(unravel(place, sizes[1:])):
            y[found.value * rank + axis] = coordinate
        found.value += 1


@lowers(ops.NonZero, when=lambda _, x: x.rank > 0 and x.dtype.name in DTYPES, any_dtype=True, allocates=True)
def lower_nonzero(plan: Plan, op: ops.NonZero, x: TensorRef) -> Sequence[TensorRef]:
    """It counts first, since room for every item's coordinates would be many times the operand's size."""
    counted = plan.allocate(INT64, 1)
    plan.launch(plan.compile(count_nonzero, x.dtype.name), 1, 4 * x.size, counted, x.size, x)
    count = plan.read(counted, most=x.size)
    y, work = plan.allocate(INT64, count, x.rank), 4 * x.size + 24 * x.rank * count
    plan.launch(plan.compile(list_nonzero, x.dtype.name, x.rank), 1, work, y, count, x.size, x, *x.shape)
    return [y]
