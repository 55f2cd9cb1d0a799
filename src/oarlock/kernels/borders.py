"""Padding with a tensor's own items: reflected, repeated from the edge, or wrapped around."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.ir import TensorType, product
from oarlock.jit import Int, Pointer
from oarlock.kernels.copying import can_move, moved_as
from oarlock.kernels.grids import unravel
from oarlock.kernels.lowering import lowers
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef


def _source(mode: str, place: Int, size: Int) -> Int:
    """The place inside an axis that stands for any."""
    if mode == "reflect":  # The shape rule allows only one reflection.
        mirrored = place.at_least(0 - place)
        return mirrored.at_most((size - 1) * 2 - mirrored)
    if mode == "wrap":
        return (place < 0).choose(size - 1 - (-1 - place).at_least(0) % size, place.at_least(0) % size)
    return place.at_least(0).at_most(size - 1)


def pad_borders(k: Kernel, mode: str, dtype: str, rank: int, /, x: Pointer, y: Pointer) -> None:
    """Each axis has three more arguments: the padding before it, its size, and its padded size."""
    *outer, (left, width, padded) = ([k.next_int() for _ in range(3)] for _ in range(rank))
    counts = [count for *_, count in outer]
    with k.share(math.prod(counts)) as row:
        line = k.integer(0)
        for index, (before, size, _) in zip(unravel(row, counts)[1:], outer, strict=True):
            line = line * size + _source(mode, index - before, size)
        source, destination = x.as_items(dtype) + line * width, y.as_items(dtype) + row * padded
        for ends in ((0, left), (left + width, padded)):
            with k.loop(*ends) as place:
                destination[place] = source[_source(mode, place - left, width)]
        for column, count in k.vectors(width):
            destination.store(left + column, source.load(column, count), count)


def _suits(op: ops.Pad, x: TensorType, *_: TensorType) -> bool:
    return op.mode != "constant" and x.rank > 0 and can_move(x.dtype)


@lowers(ops.Pad, when=_suits, any_dtype=True)
def lower_pad_borders(
    plan: Plan, op: ops.Pad, x: TensorRef, before: TensorRef, after: TensorRef, fill: TensorRef, y: TensorRef
) -> None:
    axes, rows = zip(before.type.integers(), x.shape, y.shape, strict=True), product(y.shape[:-1])
    work = rows * (32 + 2 * plan.vectors(x.shape[-1]) + 8 * (y.shape[-1] - x.shape[-1]))
    kernel = plan.compile(pad_borders, op.mode, moved_as(x.dtype), x.rank)
    plan.launch(kernel, rows, work, x, y, *(size for axis in axes for size in axis))
