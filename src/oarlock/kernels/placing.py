"""Operators that put copies of a tensor in given places, as launches of the strided copy."""

from __future__ import annotations

import itertools

from oarlock import ops
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.copying import Copier
from oarlock.kernels.lowering import Bind, Site, lowers
from oarlock.kernels.strided import contiguous_strides


@lowers(ops.Tile)
def lower_tile(site: Site[ops.Tile]) -> Bind:
    """Each axis is walked as two: the copies, which all read the same items, and the items of one."""
    copier = Copier(site)

    def bind(plan: Plan, x: Operand, _: Operand, y: Operand) -> None:
        sizes = (1,) * (len(y.shape) - len(x.shape)) + x.shape
        shape = list(itertools.chain(*((whole // size, size) for whole, size in zip(y.shape, sizes, strict=True))))
        strides = list(itertools.chain(*((0, stride) for stride in contiguous_strides(sizes))))
        copier(plan, shape, x.at(), strides, y.at(), contiguous_strides(shape))

    return bind
