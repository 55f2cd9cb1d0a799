"""Gathering rows. The indices are data, so the kernel checks each one before it becomes an address."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.ir import INT32, INT64
from oarlock.jit import Floats, Int, Ints
from oarlock.jit.memory import ShortInts
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.kernel import FLOAT_BYTES, Kernel
from oarlock.kernels.lowering import Bind, Site, lowers


def gather(
    k: Kernel,
    from_end: bool,
    short: bool,
    /,
    x: Floats,
    y: Floats,
    alarm: Ints,
    rows: Int,
    count: Int,
    size: Int,
    width: Int,
) -> None:
    """From [outer, size, width] to [outer, count, width], which has `rows` rows."""
    indices = k.next_pointer(ShortInts) if short else k.next_pointer(Ints)
    with k.share(rows) as row:
        outer, position = divmod(row, count)
        stated = indices[position]
        index = k.select(stated < 0, stated + size, stated) if from_end else stated
        with k.when(~index.within(size)):
            alarm.release(1)
        with k.when(index.within(size)):
            for column, lanes in k.vectors(width):
                y.store(row * width + column, x.load((outer * size + index) * width + column, lanes), lanes)


@lowers(ops.Gather)
def lower_gather(site: Site[ops.Gather]) -> Bind | None:
    axis, dtype = site.inputs[0].axis(site.op.axis), site.inputs[1].dtype
    if dtype not in (INT32, INT64):
        return None
    kernel = site.compile(gather, site.op.from_end, dtype == INT32)
    floats_in_an_item = site.inputs[0].dtype.itemsize // FLOAT_BYTES

    def bind(plan: Plan, x: Operand, indices: Operand, y: Operand) -> None:
        count, width = math.prod(indices.shape), math.prod(x.shape[axis + 1 :]) * floats_in_an_item
        rows = math.prod(x.shape[:axis]) * count
        arguments = x.at(), y.at(), plan.alarm(), rows, count, x.shape[axis], width, indices.at()
        plan.launch(kernel, rows, rows * (4 * width // site.target.lanes + 24), *arguments)

    return bind
