"""Reductions along neighbouring axes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from oarlock import ops
from oarlock.ir import (
    FLOAT32,
    Dim,
    Shape,
    TensorType,
    ceil_divide,
    possibly,
    product,
)
from oarlock.jit import Float, Floats, Index, Int, Variable, maths
from oarlock.kernels.functions import call, has_function
from oarlock.kernels.lowering import lowers
from oarlock.ops.reduction import of_no_items
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

Combine = Callable[[Float, Float], Float]

COMBINATIONS: dict[str, tuple[Combine, float]] = {
    "sum": (operator.add, 0),
    "mean": (operator.add, 0),
    "prod": (operator.mul, 1),
    "max": (maths.maximum, -math.inf),
    "min": (maths.minimum, math.inf),
}
"""With the value that changes nothing."""
PART_ROWS = 64
"""Long columns are reduced in parts, and then the parts. That spreads over threads, and keeps rounding errors small."""
PART_ITEMS = 4096
"""The same, for long rows."""
ROUNDS_OF_PARTS = 2
CHAINS = 4


def reduce_row(k: Kernel, kind: str, size: Index, item: Callable[[Index, Index], Float]) -> Float:
    """Combines `item(position, count)` over a row, and gives the result in every lane."""
    combine, neutral = COMBINATIONS[kind]
    total = Variable(k.vector(neutral))
    for position, count in k.vectors(size):
        items = item(position, count)
        if not isinstance(count, int) or count < k.lanes:
            items = maths.where(k.first_lanes(count), items, neutral)
        total.value = combine(total.value, items)
    return maths.across_lanes(total.value, combine)


def reduce_rows(k: Kernel, kind: str, /, x: Floats, y: Floats, divisor: Int, rows: Int, size: Int, parts: Int) -> None:
    """From [rows, size] to [rows, parts]."""
    factor = 1 / divisor.to_float()
    with k.share(rows * parts) as unit:
        row, part = divmod(unit, parts)
        source, count = x + (row * size + part * PART_ITEMS), (size - part * PART_ITEMS).at_most(PART_ITEMS)
        y[unit] = reduce_row(k, kind, count, source.load).lane(0) * factor


def reduce_columns(
    k: Kernel,
    kind: str,
    /,
    x: Floats,
    y: Floats,
    divisor: Int,
    outer_size: Int,
    rows: Int,
    columns: Int,
    parts: Int,
    part_rows: Int,
) -> None:
    """From [outer, rows, columns] to [outer, parts, columns]."""
    combine, neutral = COMBINATIONS[kind]
    factor = 1 / divisor.to_float()
    with k.share(outer_size * parts) as unit:
        outer, part = divmod(unit, parts)
        source, size = x + (outer * rows + part * part_rows) * columns, (rows - part * part_rows).at_most(part_rows)
        for column, count in k.vectors(columns):
            chains = [Variable(k.vector(neutral)) for _ in range(CHAINS)]
            with k.loop(0, size // CHAINS * CHAINS, CHAINS) as row:
                for skip, chain in enumerate(chains):
                    chain.value = combine(chain.value, source.load((row + skip) * columns + column, count))
            with k.loop(size // CHAINS * CHAINS, size) as row:
                chains[0].value = combine(chains[0].value, source.load(row * columns + column, count))
            total = functools.reduce(combine, (chain.value for chain in chains))
            y.store(unit * columns + column, total * factor, count)


def reduce(plan: Plan, kind: str, x: TensorRef, y: TensorRef, outer: Dim, rows: Dim, columns: Dim) -> None:
    """Reduces the middle axis of [outer, rows, columns]."""
    combination, divisor = ("sum", rows) if kind == "mean" else (kind, 1)

    def launch_rows(x: TensorRef, y: TensorRef, divisor: Dim, parts: Dim) -> None:
        size = x.shape[1]
        work = outer * (size // plan.target.lanes + 16)
        plan.launch(plan.compile(reduce_rows, combination), outer * parts, work, x, y, divisor, outer, size, parts)

    def launch(x: TensorRef, y: TensorRef, divisor: Dim, parts: Dim, part_rows: Dim) -> None:
        rows = x.shape[1]
        sizes, work = (outer, rows, columns, parts, part_rows), product((2, outer, rows, plan.vectors(columns)))
        plan.launch(plan.compile(reduce_columns, combination), outer * parts, work, x, y, divisor, *sizes)

    x = x.viewed(TensorType(FLOAT32, (outer, rows, columns)))
    if possibly(is_long := (columns == 1) & (rows > PART_ITEMS)):
        parts = plan.allocate(FLOAT32, outer, ceil_divide(rows, PART_ITEMS), columns)
        with plan.when(is_long):
            launch_rows(x, parts, 1, parts.shape[1])
        x = plan.either(is_long, parts, x)
    with plan.when(is_one_row := (columns == 1) & (x.shape[1] <= PART_ITEMS)):
        launch_rows(x, y, divisor, 1)
    with plan.when(is_one_row == 0):
        for _ in range(ROUNDS_OF_PARTS):
            parts = plan.allocate(FLOAT32, outer, ceil_divide(x.shape[1], PART_ROWS), columns)
            with plan.when(is_long := x.shape[1] > PART_ROWS):
                launch(x, parts, 1, parts.shape[1], PART_ROWS)
            x = plan.either(is_long, parts, x)
        launch(x, y, divisor, 1, x.shape[1])


def _are_neighbours(op: ops.Reduce, x: TensorType) -> bool:
    axes = op.reduced_axes(x)
    return not axes or axes[-1] - axes[0] < len(axes)


def _three_sizes(op: ops.Reduce, x: TensorRef) -> Shape:
    axes = op.reduced_axes(x.type)
    first, stop = (axes[0], axes[-1] + 1) if axes else (0, 0)
    return product(x.shape[:first]), product(x.shape[first:stop]), product(x.shape[stop:])


@lowers(ops.Reduce, when=lambda op, x: op.kind in COMBINATIONS and _are_neighbours(op, x))
def lower_reduce(plan: Plan, op: ops.Reduce, x: TensorRef, y: TensorRef) -> None:
    reduce(plan, op.kind, x, y, *_three_sizes(op, x))


_EXACT = {
    "sum": "add",
    "prod": "multiply",
    "max": "maximum",
    "min": "minimum",
    "all": "logical_and",
    "any": "logical_or",
}
"""The function for each kind of reduction of integers or bools."""


def reduce_exactly(k: Kernel, kind: str, dtype: str, /, results: Int, rows: Int, columns: Int) -> None:
    x, y = k.next_items(dtype), k.next_items(dtype)
    with k.share(results) as result:
        outer, column = divmod(result, columns)
        source = x + (outer * rows * columns + column)
        y[result] = k.integer(int(of_no_items(kind, np.dtype(dtype))))
        with k.when(rows > 0):
            total = Variable(source[0])
            with k.loop(1, rows) as row:
                total.value = call(_EXACT[kind], total.value, source[row * columns])
            y[result] = total.value


def _is_exact(op: ops.Reduce, x: TensorType) -> bool:
    return x.dtype.kind != "f" and has_function(_EXACT.get(op.kind, ""), x.dtype) and _are_neighbours(op, x)


@lowers(ops.Reduce, when=_is_exact, any_dtype=True)
def lower_exact_reduce(plan: Plan, op: ops.Reduce, x: TensorRef, y: TensorRef) -> None:
    kernel, (_, rows, columns) = plan.compile(reduce_exactly, op.kind, x.dtype.name), _three_sizes(op, x)
    plan.launch(kernel, y.size, 2 * x.size, y.size, rows, columns, x, y)
