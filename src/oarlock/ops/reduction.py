"""Operators that combine the items along axes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from oarlock.ir import BOOL, Array, Op, ShapeError, TensorType

ReduceKind: TypeAlias = Literal["sum", "mean", "max", "min", "prod", "all", "any"]


def _total(x: Array, axes: tuple[int, ...], keep_dims: bool) -> Array:
    # NumPy sums pairwise only along the innermost axis, so a long float32 sum along another would drift.
    return np.asarray(x.sum(axes, np.float64 if x.dtype.kind == "f" else None, keepdims=keep_dims))


@dataclass(frozen=True)
class Reduce(Op):
    """Keeps the dtype. The mean of integers is truncated; `all` and `any` are for bools."""

    kind: ReduceKind
    axes: tuple[int, ...] | None = None
    """They may count from the end, and repeat. None means every axis, and () none."""
    keep_dims: bool = False

    def reduced_axes(self, x: TensorType) -> tuple[int, ...]:
        """The axes, counted from the start and in order. A scalar may be reduced as if it had one."""
        if self.axes is None or (x.rank == 0 and set(self.axes) <= {0, -1}):
            return tuple(range(x.rank))
        return tuple(sorted({x.axis(axis) for axis in self.axes}))

    def infer(self, x: TensorType) -> TensorType:
        if self.kind not in ("max", "min") and (x.dtype == BOOL) != (self.kind in ("all", "any")):
            raise ShapeError(f"{self.kind} is not defined on {x.dtype}")
        if self.axes is None and not self.keep_dims and x.known_shape is None:
            return TensorType(x.dtype, ())
        axes = self.reduced_axes(x)
        if self.kind in ("max", "min") and any(x.shape[axis] == 0 for axis in axes):
            raise ShapeError(f"can't take the {self.kind} of no items, in {x}")
        sizes = [1 if axis in axes else size for axis, size in enumerate(x.shape) if self.keep_dims or axis not in axes]
        return TensorType(x.dtype, tuple(sizes))

    def evaluate(self, x: Array) -> Array:
        axes = self.reduced_axes(TensorType.of(x))
        match self.kind:
            case "sum":
                result = _total(x, axes, self.keep_dims)
            case "mean":
                result = _total(x, axes, self.keep_dims) / math.prod(x.shape[axis] for axis in axes)
            case _:
                result = getattr(x, self.kind)(axes, keepdims=self.keep_dims)
        return np.asarray(result).astype(x.dtype, copy=False)
