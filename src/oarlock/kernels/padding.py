"""Zeros around an image, for kernels that would rather not check each window."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.ir import FLOAT32
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.copying import Copier
from oarlock.kernels.lowering import Site

ZERO = np.zeros((), FLOAT32)


class Padder:
    def __init__(self, site: Site[object]) -> None:
        self._copier = Copier(site)

    def __call__(self, plan: Plan, x: Operand, axis: int, before: Sequence[int], reach: Sequence[int]) -> Operand:
        """`x` with `before` zeros ahead of it from `axis` on, and enough after it to be `reach` long."""
        shape, corner = list(x.shape), [0] * len(x.shape)
        for index, (start, size) in enumerate(zip(before, reach, strict=True), axis):
            corner[index], shape[index] = start, max(start + shape[index], size)
        if tuple(shape) == x.shape:
            return x
        padded = plan.temporary(*shape)
        self._copier.frame(plan, x, padded, corner, plan.constant(ZERO))
        return padded
