"""What is known of a tensor: its dtype always, its shape and contents where they can be told."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from oarlock.ir.sizes import UNKNOWN, Shape, ShapeError, all_known, ensure
from oarlock.limits import current_usage, enforce

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT8: DType = np.dtype(np.int8)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
TENSORS: DType = np.dtype(object)
"""A tensor array is a vector of this dtype. An item that is no NumPy array is a place that nothing was written to."""

MOST_AXES = 64  # NumPy's limit; an integer tensor with more items than this can't be a shape.
HIGHEST_RANK = 32  # Caffe's limit, and that of some of NumPy's functions.
MOST_ITEMS = 2**59  # Any more, and their bytes can't be counted in 63 bits.


class UnknownRankError(Exception):
    """A shape rule asked for a rank that only a run will know."""


def claim_memory(size: int) -> None:
    """Called before so many bytes are allocated for tensors."""
    usage = current_usage()
    if usage.held_bytes + size > usage.limits.run_bytes:
        enforce("run_bytes", usage.held_bytes + size, "it needs {} bytes of memory", ShapeError)


@dataclass(slots=True, eq=False)
class TensorType:
    dtype: DType
    known_shape: Shape | None
    """None while even the rank is open."""
    value: Array | None = None
    """The contents, if they are known."""
    items: Shape | None = None
    """The partly known contents of a short integer tensor, such as another tensor's shape."""
    element: TensorType | None = None
    """Only a tensor array has this: what holds of each of its tensors."""

    @staticmethod
    def of(array: Array) -> TensorType:
        if array.dtype.hasobject:
            tensors = [TensorType(item.dtype, item.shape) for item in array if isinstance(item, np.ndarray)]
            return TensorType(TENSORS, array.shape, array, element=common_type(tensors or [TensorType(FLOAT32, None)]))
        return TensorType(array.dtype, array.shape, array)

    @staticmethod
    def of_tensors(element: TensorType, empty: bool = False) -> TensorType:
        """A tensor array. Of its length, it is only noted whether it is sure to be 0."""
        return TensorType(TENSORS, (0 if empty else UNKNOWN,), element=TensorType(element.dtype, element.known_shape))

    @staticmethod
    def of_integers(items: Shape, dtype: DType = INT64, shape: Shape | None = None) -> TensorType:
        shape = (len(items),) if shape is None else shape
        if all_known(items) and all_known(shape):
            return TensorType.of(np.array(items, dtype).reshape(shape))
        return TensorType(dtype, shape, items=items)

    @property
    def shape(self) -> Shape:
        if self.known_shape is None:
            raise UnknownRankError
        return self.known_shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def claimed_bytes(self) -> int:
        """An open or empty axis counts as one item, since NumPy refuses an empty array that is vast otherwise."""
        items = math.prod(size for size in self.known_shape or () if isinstance(size, int) and size)
        return items * self.dtype.itemsize

    def check_possible(self) -> None:
        """Raises `ShapeError` for a shape that no array can have, not even an empty one."""
        items, shape = 1, self.known_shape or ()
        if len(shape) > HIGHEST_RANK:
            raise ShapeError(f"a tensor can have at most {HIGHEST_RANK} axes, not {len(shape)}")
        for size in shape:
            if isinstance(size, int):
                is_possible = 0 < (items := items * (size or 1)) <= MOST_ITEMS
            else:
                is_possible = size is UNKNOWN or ensure(size >= 0)
            if not is_possible:
                raise ShapeError(f"no tensor can have the shape {list(shape)}")

    def dims(self, rank: int, role: str = "the input") -> Shape:
        """The shape of an operand that must have this rank."""
        if self.known_shape is None:
            return (UNKNOWN,) * rank
        if len(self.known_shape) != rank:
            raise ShapeError(f"{role} must have {rank} axes, but is {self}")
        return self.known_shape

    def axis(self, axis: int) -> int:
        """An axis that may count from the end, counted from the start."""
        rank = self.rank
        if not -rank <= axis < rank:
            raise ShapeError(f"{self} has no axis {axis}")
        return axis % rank

    def integers(self, count: int | None = None) -> Shape:
        """The contents of a scalar or vector that holds sizes or positions; `count` of them if its length is open."""
        if count is not None and self.known_shape in (None, (UNKNOWN,)) and self.dtype.kind in "iu":
            return (UNKNOWN,) * count
        if self.dtype.kind not in "iu" or self.rank > 1:
            raise ShapeError(f"expected a list of integers, but got {self}")
        if self.value is not None:
            return tuple(self.value.reshape(-1).tolist())
        if self.items is not None:
            return self.items
        length = self.shape[0] if self.shape else 1
        if not isinstance(length, int):
            raise UnknownRankError
        if length > MOST_AXES:
            raise ShapeError(f"expected a short list of integers, but got {self}")
        return (UNKNOWN,) * length

    def admits(self, array: Array) -> bool:
        if self.dtype != array.dtype or self.known_shape is None:
            return self.dtype == array.dtype
        return self.rank == array.ndim and not any(a != b for a, b in zip(self.shape, array.shape, strict=True))

    def __str__(self) -> str:
        sizes = "..." if self.known_shape is None else ", ".join(map(str, self.known_shape))
        return f"{self.dtype}[{sizes}]" if self.element is None else f"array[{sizes}] of {self.element}"


def common_type(types: Sequence[TensorType]) -> TensorType:
    """What holds of a tensor that has one of these types. Contents are left out."""
    first = types[0]
    for other in types:
        if other.dtype != first.dtype:
            raise ShapeError(f"one place can't hold both {first} and {other}")
    if first.element is not None:
        elements = [type.element for type in types if type.element and not type.shape[0] < 1]
        return TensorType.of_tensors(common_type(elements or [first.element]), empty=not elements)
    if any(type.known_shape is None or type.rank != first.rank for type in types):
        return TensorType(first.dtype, None)
    columns = zip(*(type.shape for type in types), strict=True)
    return TensorType(first.dtype, tuple(sizes[0] if len(set(sizes)) == 1 else UNKNOWN for sizes in columns))
