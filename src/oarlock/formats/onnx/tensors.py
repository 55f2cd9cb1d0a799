"""The arrays that an ONNX file's tensors hold."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oarlock.constant_budget import claim_constant
from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.files import decode
from oarlock.formats.onnx.elements import ELEMENTS, Element
from oarlock.formats.onnx.library import onnx_package
from oarlock.formats.onnx.records import TensorRecord

ReadExternal = Callable[[Mapping[str, str], int], bytes | None]
"""Takes a tensor's entries and its size in bytes."""

_EXTERNAL = 1
_FIRST_TO_DECODE = (1, 19)
"""Earlier releases of the onnx package give a narrow type's bits, and not its numbers."""
_MOST_AXES, _MOST_ITEMS = 32, 2**59
_LISTS = {
    "float32": "float_data",
    "float64": "double_data",
    "int64": "int64_data",
    "uint32": "uint64_data",
    "uint64": "uint64_data",
}
"""Any other type lists its bits in `int32_data`."""


class TensorReader:
    def __init__(self, lifted: Sequence[bytes], read_external: ReadExternal) -> None:
        self._lifted, self._read_external = dict(enumerate(lifted)), read_external

    def dense(self, tensor: Any) -> TensorRecord:
        shape, element = _shape(tensor.dims, tensor), ELEMENTS.get(tensor.data_type)
        if element is None:
            return TensorRecord(tensor.data_type, None, shape)
        size = -(-math.prod(shape) * element.bits // 8)
        if (data := self._data(tensor, element, size)) is None:
            return TensorRecord(element.code, None, shape)
        if len(data) != size:
            raise _damaged(tensor, f"is {element.name}{list(shape)}, but has {len(data):,} bytes")
        return TensorRecord(element.code, _array(data, element, shape), shape)

    def sparse(self, tensor: Any) -> TensorRecord:
        values, indices = self.dense(tensor.values), self.dense(tensor.indices).array
        shape = _shape(tensor.dims, tensor.values)
        if values.array is None or indices is None:
            return TensorRecord(values.code, None, shape)
        claim_constant(math.prod(shape) * values.array.itemsize)
        array = np.zeros(shape, values.array.dtype)
        try:
            array.reshape(-1)[np.ravel_multi_index(tuple(indices.T), shape) if indices.ndim > 1 else indices] = (
                values.array
            )
        except (IndexError, ValueError, TypeError):
            raise _damaged(tensor.values, "has indices that don't fit its values or its shape") from None
        return TensorRecord(values.code, array, shape)

    def _data(self, tensor: Any, element: Element, size: int) -> bytes | None:
        if tensor.data_location == _EXTERNAL:
            return self._read_external({decode(x.key): decode(x.value) for x in tensor.external_data}, size)
        if tensor.lifted:
            if len(set(tensor.lifted)) < len(tensor.lifted) or not self._lifted.keys() >= set(tensor.lifted):
                raise _damaged(tensor, "has a field that no tensor has")
            return b"".join([self._lifted.pop(index) for index in tensor.lifted])  # One piece isn't copied.
        if tensor.HasField("raw_data"):
            return bytes(tensor.raw_data)
        if element.name in _LISTS:
            items = np.array(getattr(tensor, _LISTS[element.name]), f"{element.dtype.kind}8")
            return items.astype(element.dtype).tobytes()
        return np.array(tensor.int32_data, np.int32).astype(f"u{max(element.bits // 8, 1)}").tobytes()


def _shape(sizes: Sequence[int], tensor: Any) -> tuple[int, ...]:
    if len(sizes) > _MOST_AXES or min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) > _MOST_ITEMS:
        raise _damaged(tensor, f"has the shape {list(sizes[:_MOST_AXES])}")
    return tuple(sizes)


def _array(data: bytes, element: Element, shape: tuple[int, ...]) -> NDArray[Any]:
    if element.is_narrow:
        onnx = onnx_package(f"a tensor of {element.name}")
        is_current = tuple(map(int, onnx.__version__.split(".")[:2])) >= _FIRST_TO_DECODE
        if not is_current or element.code not in onnx.TensorProto.DataType.values():
            raise UnsupportedError(f"a tensor of {element.name} needs a newer onnx package: pip install -U onnx")
        tensor = onnx.TensorProto(data_type=element.code, dims=shape, raw_data=data)
        return np.asarray(onnx.numpy_helper.to_array(tensor), element.dtype)
    if element.dtype.kind == "b":  # Kernels rely on 0 and 1.
        return np.frombuffer(data, np.uint8).astype(bool).reshape(shape)
    return np.frombuffer(data, element.dtype).reshape(shape)


def _damaged(tensor: Any, fault: str) -> ModelError:
    return ModelError(f"it is damaged: the tensor {decode(tensor.name)!r} {fault}")
