"""Operators that rank items."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oarlock.ir import INT64, Array, Op, ShapeError, TensorType


@dataclass(frozen=True)
class TopK(Op):
    """The `k` largest items along the last axis, and their positions. Of equal items, the first wins."""

    shape_operands = slice(1, None)

    def infer(self, x: TensorType, k: TensorType) -> tuple[TensorType, TensorType]:
        counts, size = k.integers(), x.shape[x.axis(-1)]
        if len(counts) != 1 or counts[0] < 1 or counts[0] > size:
            raise ShapeError(f"can't take the top {list(counts)} of {x}")
        shape = (*x.shape[:-1], counts[0])
        return TensorType(x.dtype, shape), TensorType(INT64, shape)

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return TensorType(operands[0].dtype, None), TensorType(INT64, None)

    def evaluate(self, x: Array, k: Array) -> tuple[Array, Array]:
        # A stable rising sort of the mirrored rows, read backwards, needs no negation and so suits every dtype.
        mirrored = np.argsort(x[..., ::-1], kind="stable")[..., ::-1][..., : k.item()]
        positions = (x.shape[-1] - 1 - mirrored).astype(INT64)
        return np.take_along_axis(x, positions, -1), positions
