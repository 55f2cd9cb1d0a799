"""Operators that combine the items along axes."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from oarlock.ir import (
    BOOL,
    UNKNOWN,
    Array,
    DType,
    Op,
    ShapeError,
    TensorType,
    all_known,
    ensure,
)
from oarlock.ops.ranking import ArgBest

ReduceKind: TypeAlias = Literal["sum", "mean", "max", "min", "prod", "all", "any"]
ScanKind: TypeAlias = Literal["sum", "prod", "logsumexp"]


def _total(x: Array, axes: tuple[int, ...], keep_dims: bool) -> Array:
    # NumPy sums pairwise only along the innermost axis, so a long float32 sum along another would drift.
    total = np.asarray(x.sum(axes, np.float64) if x.dtype.kind == "f" else x.sum(axes))
    return np.expand_dims(total, axes) if keep_dims else total


def of_no_items(kind: str, dtype: DType) -> float:
    if kind not in ("max", "min"):
        return kind in ("prod", "all")
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if kind == "max" else np.iinfo(dtype).max
    return kind == "min" if dtype == BOOL else -math.inf if kind == "max" else math.inf


class Reduce(Op):
    """Keeps the dtype. The mean of integers is truncated; `all` and `any` are for bools."""

    kind: ReduceKind
    axes: tuple[int, ...] | None = None
    """They may count from the end, and repeat. None means every axis, and () none."""
    keep_dims: bool = False
    may_be_empty: bool = False
    """Whether the max of no items is the dtype's least number, and their min its largest. If not, it is an error."""

    def along(self, axes: tuple[int, ...]) -> Reduce:
        """The same reduction along other axes, or along all if none is named."""
        return replace(self, axes=axes or None)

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
        needs_items = self.kind in ("max", "min") and not self.may_be_empty
        if needs_items and not ensure(*(x.shape[axis] != 0 for axis in axes)):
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
            case "max" | "min":
                result = getattr(x, self.kind)(axes, keepdims=self.keep_dims, initial=of_no_items(self.kind, x.dtype))
            case _:
                result = getattr(x, self.kind)(axes, keepdims=self.keep_dims)
        return np.asarray(result).astype(x.dtype, copy=False)


_ACCUMULATORS: dict[str, np.ufunc] = {"sum": np.add, "prod": np.multiply, "logsumexp": np.logaddexp}


class Scan(Op):
    """Running totals along an axis."""

    kind: ScanKind
    axis: int
    exclusive: bool = False
    """Whether an item is left out of its own total."""
    reverse: bool = False

    def along(self, axes: tuple[int, ...]) -> Scan:
        if len(axes) != 1:
            raise ShapeError(f"expected one axis, but got {list(axes)}")
        return replace(self, axis=axes[0])

    def infer(self, x: TensorType) -> TensorType:
        if x.dtype.kind not in ("f" if self.kind == "logsumexp" else "fiuc"):
            raise ShapeError(f"a running {self.kind} is not defined on {x.dtype}")
        if x.rank or self.axis not in (0, -1):
            x.axis(self.axis)
        return TensorType(x.dtype, x.shape)

    def evaluate(self, x: Array) -> Array:
        function = _ACCUMULATORS[self.kind]
        direction = slice(None, None, -1 if self.reverse else 1)
        totals = function.accumulate(np.atleast_1d(x).swapaxes(self.axis, 0)[direction], dtype=x.dtype)
        if self.exclusive:
            start = np.finfo(x.dtype).min if self.kind == "logsumexp" else function.identity
            totals = np.concatenate([np.full_like(totals[:1], start), totals[:-1]])
        return np.asarray(totals[direction].swapaxes(self.axis, 0).reshape(x.shape))


class AlongAxes(Op):
    """Applies `op` along the axes that the second operand names, in place of its own. None may be named twice."""

    op: Reduce | Scan | ArgBest

    shape_operands = slice(1, None)

    def infer(self, x: TensorType, axes: TensorType) -> TensorType:
        named = axes.integers()
        if not all_known(named):
            # Which axes they are bears on the sizes, but not on the rank.
            result = self.op.along(tuple(range(len(named)))).infer(TensorType(x.dtype, (UNKNOWN,) * x.rank))
            return TensorType(result.dtype, (UNKNOWN,) * result.rank)
        if x.rank and len(set(map(x.axis, named))) < len(named):
            raise ShapeError(f"{list(named)} names an axis of {x} twice")
        return self.op.along(tuple(named)).infer(x)

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return self.op.unranked(*operands)

    def evaluate(self, x: Array, axes: Array) -> Array:
        return self.op.along(tuple(axes.reshape(-1).tolist())).evaluate(x)
