"""Softmax and layer norm, a row at a time."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import (
    FLOAT32,
    product,
)
from oarlock.jit import Float, Floats, Index, Int, Pointer, maths
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.lowering import fixed, lowers
from oarlock.kernels.reduction import reduce_row
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef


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


@lowers(ops.Softmax, when=lambda op, x: x.axis(op.axis) == x.rank - 1)
def lower_softmax(plan: Plan, op: ops.Softmax, x: TensorRef, y: TensorRef) -> None:
    rows, size = product(x.shape[:-1]), x.shape[-1]
    work = rows * (24 * size // plan.target.lanes + 100)
    plan.launch(plan.compile(softmax, fixed(size)), rows, work, x, y, rows, size)


def layer_norm(
    k: Kernel, epilogue: Epilogue, /, x: Floats, y: Pointer, epsilon: Floats, rows: Int, size: Int, columns: Int
) -> None:
    """A row may span several axes. The epilogue's `columns` are those of the last."""
    finish = epilogue.start(k, y)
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
                finish.store(centred(start + column, count) * factor, offset, column, count)


@lowers(ops.LayerNorm, epilogue=True)
def lower_layer_norm(plan: Plan, op: ops.LayerNorm, x: TensorRef, y: TensorRef, tail: Tail) -> None:
    axis, epsilon = x.type.axis(op.first_axis), plan.constant(np.array(op.epsilon, FLOAT32))
    rows, size = product(x.shape[:axis]), product(x.shape[axis:])
    arguments = x, y, epsilon, rows, size, x.shape[-1], *tail.arguments
    plan.launch(
        plan.compile(layer_norm, tail.epilogue), rows, rows * (16 * size // plan.target.lanes + 100), *arguments
    )
