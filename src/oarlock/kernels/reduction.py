"""Sums, means and extremes along neighbouring axes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32
from oarlock.jit import Float, Floats, Index, Int, Variable, maths
from oarlock.kernels.binding import DeclinedError, Operand, Plan
from oarlock.kernels.kernel import Kernel
from oarlock.kernels.lowering import Bind, Site, lowers

Combine = Callable[[Float, Float], Float]

COMBINATIONS: dict[str, tuple[Combine, float]] = {
    "sum": (operator.add, 0),
    "mean": (operator.add, 0),
    "max": (maths.maximum, -math.inf),
    "min": (maths.minimum, math.inf),
}
"""With the value that changes nothing."""
PART_ROWS = 64
"""Long columns are reduced in parts, and then the parts. That spreads over threads, and keeps rounding errors small."""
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


def reduce_rows(k: Kernel, kind: str, /, x: Floats, y: Floats, factor: Floats, rows: Int, size: Int) -> None:
    with k.share(rows) as row:
        y[row] = reduce_row(k, kind, size, (x + row * size).load).lane(0) * factor[0]


def reduce_columns(
    k: Kernel, kind: str, /, x: Floats, y: Floats, factor: Floats, units: Int, rows: Int, columns: Int
) -> None:
    """From [outer, rows, columns] to [outer, parts, columns]."""
    combine, neutral = COMBINATIONS[kind]
    with k.share(units) as unit:
        outer, part = divmod(unit, (rows + PART_ROWS - 1) // PART_ROWS)
        source, size = x + (outer * rows + part * PART_ROWS) * columns, (rows - part * PART_ROWS).at_most(PART_ROWS)
        for column, count in k.vectors(columns):
            chains = [Variable(k.vector(neutral)) for _ in range(CHAINS)]
            with k.loop(0, size // CHAINS * CHAINS, CHAINS) as row:
                for skip, chain in enumerate(chains):
                    chain.value = combine(chain.value, source.load((row + skip) * columns + column, count))
            with k.loop(size // CHAINS * CHAINS, size) as row:
                chains[0].value = combine(chains[0].value, source.load(row * columns + column, count))
            total = functools.reduce(combine, (chain.value for chain in chains))
            y.store(unit * columns + column, total * factor[0], count)


class Reducer:
    def __init__(self, site: Site[object], kind: str) -> None:
        self._kind, self._lanes, combination = kind, site.target.lanes, "sum" if kind == "mean" else kind
        self._rows, self._columns = site.compile(reduce_rows, combination), site.compile(reduce_columns, combination)

    def __call__(self, plan: Plan, x: Operand, y: Operand, outer: int, rows: int, columns: int) -> None:
        """Reduces the middle axis of [outer, rows, columns], which isn't empty."""
        factors = plan.constant(np.array([1, 1 / rows if self._kind == "mean" else 1], FLOAT32))
        if columns == 1 and rows <= PART_ROWS**2:
            plan.launch(
                self._rows, outer, outer * (rows // self._lanes + 16), x.at(), y.at(), factors.at(1), outer, rows
            )
            return
        while x is not y:
            parts = -(-rows // PART_ROWS)
            result = y if parts == 1 else plan.temporary(outer, parts, columns)
            work, units = 2 * outer * rows * -(-columns // self._lanes), outer * parts
            plan.launch(self._columns, units, work, x.at(), result.at(), factors.at(result is y), units, rows, columns)
            x, rows = result, parts


@lowers(ops.Reduce)
def lower_reduce(site: Site[ops.Reduce]) -> Bind | None:
    axes = site.op.reduced_axes(site.inputs[0])
    if site.op.kind not in COMBINATIONS or not axes or axes[-1] - axes[0] >= len(axes):
        return None
    reduce, first, stop = Reducer(site, site.op.kind), axes[0], axes[-1] + 1

    def bind(plan: Plan, x: Operand, y: Operand) -> None:
        if 0 in x.shape:
            raise DeclinedError
        reduce(plan, x, y, math.prod(x.shape[:first]), math.prod(x.shape[first:stop]), math.prod(x.shape[stop:]))

    return bind
