"""Fourier transforms as products with tables of cosines and sines, whose size is the square of the length."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.ir import DType, Value
from oarlock.ops import Emitter
from oarlock.ops.decompositions.tables import DECOMPOSITIONS


def _waves(g: Emitter, rows: Value, columns: Value, length: Value, dtype: DType) -> tuple[Value, Value]:
    # Whole turns are dropped in integers, where that is exact.
    steps = g.elementwise("floor_remainder", g.multiply(g.unsqueeze(g.arange(rows), 1), g.arange(columns)), length)
    angles = g.multiply(g.divide(g.cast(steps, dtype), g.cast(length, dtype)), 2 * math.pi)
    return g.elementwise("cos", angles), g.elementwise("sin", angles)


def _along(g: Emitter, x: Value, axis: int, table: Value) -> Value:
    order = list(range(x.type.rank))
    order[axis], order[-1] = order[-1], order[axis]
    if order == sorted(order):
        return g.apply(ops.MatMul(), x, table)
    return g.transpose(g.apply(ops.MatMul(), g.transpose(x, order), table), order)


@DECOMPOSITIONS.register(ops.Fourier)
def fourier(g: Emitter, op: ops.Fourier, real: Value, imaginary: Value | None = None) -> tuple[Value, Value]:
    length = g.size(real, real.type.axis(op.axis))
    bins = g.add(g.divide(length, 2), 1) if op.onesided else length
    cosines, sines = _waves(g, length, bins, length, real.type.dtype)
    first, second = _along(g, real, op.axis, cosines), _along(g, real, op.axis, g.multiply(sines, -1))
    if imaginary is None:
        return first, second
    return g.add(first, _along(g, imaginary, op.axis, sines)), g.add(second, _along(g, imaginary, op.axis, cosines))


@DECOMPOSITIONS.register(ops.RealSignal)
def real_signal(g: Emitter, op: ops.RealSignal, real: Value, imaginary: Value, length: Value) -> Value:
    dtype, bins = real.type.dtype, g.size(real, real.type.axis(op.axis))
    # A frequency counts for its negative too, unless it is that itself.
    doubled = g.unsqueeze(g.multiply(g.arange(bins), 2), 1)
    itself, mirrored = g.less(doubled, g.add(length, 1)), g.logical_and(g.less(0, doubled), g.less(doubled, length))
    counts = g.add(g.cast(itself, dtype), g.cast(mirrored, dtype))
    cosines, sines = (g.multiply(wave, counts) for wave in _waves(g, bins, length, length, dtype))
    return g.subtract(_along(g, real, op.axis, cosines), _along(g, imaginary, op.axis, sines))
