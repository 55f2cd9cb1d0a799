"""How far tensors are from what they should be."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oarlock.api.verification import largest_difference, largest_item
from oarlock.ir import Array, Origin, Value


@dataclass(frozen=True)
class TensorDiff:
    layer: Origin
    tensor: str
    difference: float
    """The largest, as a part of the largest wanted item or of 1."""
    fault: str
    """Empty if the tensor passes."""


@dataclass(frozen=True)
class CheckReport:
    layers: Sequence[TensorDiff]
    outputs: Sequence[TensorDiff]
    first: TensorDiff | None
    """The first layer that differs."""
    note: str = ""


def layer_of(value: Value) -> Origin:
    return value.producer.origin if value.producer else Origin("tensor", value.name)


def measure(layer: Origin, tensor: str, got: Array, want: Array, tolerance: float) -> TensorDiff:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return TensorDiff(
            layer, tensor, math.inf, f"is {got.dtype}{list(got.shape)}, and not {want.dtype}{list(want.shape)}"
        )
    difference, is_float = largest_difference(got, want), want.dtype.kind in "fc"
    relative = difference / largest_item(want, least=1) if is_float else difference
    if relative <= (tolerance if is_float else 0):
        return TensorDiff(layer, tensor, relative, "")
    with np.errstate(invalid="ignore"):
        diffs = np.where((got == want) | (np.isnan(got) & np.isnan(want)), 0, np.abs(got.astype(np.complex128) - want))
    place = np.unravel_index(diffs.argmax(), diffs.shape)
    fault = f"has {got[place].item():.6g} at {list(map(int, place))}, and not {want[place].item():.6g}"
    return TensorDiff(layer, tensor, relative, fault)


def first_fault(diffs: Sequence[TensorDiff]) -> TensorDiff | None:
    return next((diff for diff in diffs if diff.fault), None)
