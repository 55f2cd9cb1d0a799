"""The position of the largest or smallest item along an axis, as segmentation models end with.

Positions are carried as floats, beside the items that they belong to.
"""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32
from oarlock.jit import Float, Floats, Index, Int, Ints, Variable, maths
from oarlock.kernels.binding import DeclinedError, Operand, Plan
from oarlock.kernels.kernel import Kernel
from oarlock.kernels.lowering import Bind, Site, lowers
from oarlock.kernels.reduction import reduce_row

MOST_EXACT_POSITIONS = 2**24


def best_of_rows(k: Kernel, largest: bool, /, x: Floats, y: Ints, lanes: Floats, rows: Int, size: Int) -> None:
    """Finds the best item, and then the first place that holds it. `lanes` holds 0, 1, 2 and so on."""
    with k.share(rows) as row:
        source = x + row * size
        best = reduce_row(k, "max" if largest else "min", size, source.load)

        def position_if_best(start: Index, count: Index) -> Float:
            items = source.load(start, count)
            return maths.where(
                items.equals(best) | items.is_nan(), lanes.load() + k.integer(start).to_float(), math.inf
            )

        y[row] = reduce_row(k, "min", size, position_if_best).lane(0).to_int()


def best_of_columns(k: Kernel, largest: bool, /, x: Floats, y: Ints, units: Int, rows: Int, columns: Int) -> None:
    """From [outer, rows, columns] to [outer, columns]. A unit is one vector of columns."""
    with k.share(units) as unit:
        outer, vector = divmod(unit, (columns + k.lanes - 1) // k.lanes)
        column = vector * k.lanes
        source, count = x + outer * rows * columns + column, (columns - column).at_most(k.lanes)
        best, position = Variable(source.load(0, count)), Variable(k.vector(0))
        with k.loop(1, rows) as row:
            items = source.load(row * columns, count)
            no_better = items <= best.value if largest else items >= best.value
            beaten = no_better | best.value.is_nan()
            best.value = maths.where(beaten, best.value, items)
            position.value = maths.where(beaten, position.value, row.to_float())
        k.scratch.store(0, position.value)
        with k.loop(count) as lane:
            y[outer * columns + column + lane] = k.scratch[lane].to_int()


@lowers(ops.ArgBest)
def lower_arg_best(site: Site[ops.ArgBest]) -> Bind:
    axis, lanes = site.inputs[0].axis(site.op.axis), site.target.lanes
    is_last = axis == site.inputs[0].rank - 1
    kernel = site.compile(best_of_rows if is_last else best_of_columns, site.op.largest)

    def bind(plan: Plan, x: Operand, y: Operand) -> None:
        outer, size, columns = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
        if size > MOST_EXACT_POSITIONS:
            raise DeclinedError
        if is_last:
            numbers = plan.constant(np.arange(lanes, dtype=FLOAT32))
            plan.launch(kernel, outer, outer * (6 * size // lanes + 32), x.at(), y.at(), numbers.at(), outer, size)
        else:
            units = outer * -(-columns // lanes)
            plan.launch(kernel, units, units * (5 * size + lanes), x.at(), y.at(), units, size, columns, scratch=lanes)

    return bind
