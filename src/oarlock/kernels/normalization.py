"""Softmax and layer norm, a row at a time."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32
from oarlock.jit import Float, Floats, Index, Int, maths
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.formula import Epilogue
from oarlock.kernels.kernel import Kernel
from oarlock.kernels.lowering import Bind, Site, fixed, lowers
from oarlock.kernels.reduction import reduce_row


def softmax(k: Kernel, fixed_size: int | None, /, x: Floats, y: Floats, rows: Int, given_size: Int) -> None:
    size = fixed_size or given_size
    with k.share(rows) as row:
        source, destination = x + row * size, y + row * size
        largest = reduce_row(k, "max", size, source.load)

        def store_power(position: Index, count: Index) -> Float:
            power = maths.exp(source.load(position, count) - largest)
            destination.store(position, power, count)
            return power

        factor = 1 / reduce_row(k, "sum", size, store_power)
        for position, count in k.vectors(size):
            destination.store(position, destination.load(position, count) * factor, count)


@lowers(ops.Softmax)
def lower_softmax(site: Site[ops.Softmax]) -> Bind | None:
    x = site.inputs[0]
    if x.rank == 0 or x.axis(site.op.axis) != x.rank - 1:
        return None
    kernel = site.compile(softmax, fixed(x.shape[-1]))

    def bind(plan: Plan, x: Operand, y: Operand) -> None:
        rows, size = math.prod(x.shape[:-1]), x.shape[-1]
        plan.launch(kernel, rows, rows * (24 * size // site.target.lanes + 100), x.at(), y.at(), rows, size)

    return bind


def layer_norm(
    k: Kernel, epilogue: Epilogue, /, x: Floats, y: Floats, epsilon: Floats, rows: Int, size: Int, columns: Int
) -> None:
    """A row may span several axes. The epilogue's `columns` are those of the last."""
    finish = epilogue.start(k)
    with k.share(rows) as row:
        source = x + row * size
        # Measured from the first item, the sums stay small even where the mean dwarfs the deviation.
        first = source[0]
        shift = reduce_row(k, "sum", size, lambda at, count: source.load(at, count) - first) / size.to_float()

        def centred(position: Index, count: Index) -> Float:
            return source.load(position, count, constant=True) - first - shift

        variance = reduce_row(k, "sum", size, lambda at, count: centred(at, count) * centred(at, count))
        factor = 1 / maths.sqrt(variance / size.to_float() + epsilon[0])
        with k.loop(0, size, columns) as start:
            for column, count in k.vectors(columns):
                offset = row * size + start + column
                y.store(offset, finish(centred(start + column, count) * factor, offset, column, count), count)


@lowers(ops.LayerNorm, epilogue=True)
def lower_layer_norm(site: Site[ops.LayerNorm]) -> Bind:
    kernel, axis = site.compile(layer_norm, site.epilogue), site.inputs[0].axis(site.op.first_axis)
    epsilon = np.array(site.op.epsilon, FLOAT32)

    def bind(plan: Plan, x: Operand, y: Operand, *tail: int) -> None:
        rows, size = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
        arguments = x.at(), y.at(), plan.point_to(epsilon), rows, size, x.shape[-1], *tail
        plan.launch(kernel, rows, rows * (16 * size // site.target.lanes + 100), *arguments)

    return bind
