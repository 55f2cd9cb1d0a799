"""ONNX's element types, and the dtype that holds each."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oarlock.errors import UnsupportedError


class Element(NamedTuple):
    code: int
    name: str
    dtype: np.dtype[Any]
    bits: int

    @property
    def is_narrow(self) -> bool:
        """Whether NumPy lacks it, so that its numbers are held in a wider dtype."""
        return self.bits < 8 * self.dtype.itemsize


_PLAIN = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool"}
_PLAIN |= {10: "float16", 11: "float64", 12: "uint32", 13: "uint64"}
_NARROW = {
    16: ("bfloat16", "float32", 16),
    17: ("float8e4m3fn", "float32", 8),
    18: ("float8e4m3fnuz", "float32", 8),
    19: ("float8e5m2", "float32", 8),
    20: ("float8e5m2fnuz", "float32", 8),
    21: ("uint4", "uint8", 4),
    22: ("int4", "int8", 4),
    23: ("float4e2m1", "float32", 4),
    24: ("float8e8m0", "float32", 8),
    25: ("uint2", "uint8", 2),
    26: ("int2", "int8", 2),
}
_LACKING = {8: "string", 14: "complex64", 15: "complex128", 27: "float6e2m3", 28: "float6e3m2"}

ELEMENTS = {code: Element(code, name, np.dtype(name), 8 * np.dtype(name).itemsize) for code, name in _PLAIN.items()}
_BY_DTYPE = {element.dtype: element for element in ELEMENTS.values()}
ELEMENTS |= {code: Element(code, name, np.dtype(holder), bits) for code, (name, holder, bits) in _NARROW.items()}

BFLOAT16 = ELEMENTS[16]


def element_numbered(code: int) -> Element:
    if code not in ELEMENTS:
        raise UnsupportedError(f"Oarlock has no tensors of {_LACKING.get(code, f'element type number {code}')}")
    return ELEMENTS[code]


def element_of(dtype: np.dtype[Any]) -> Element:
    if dtype not in _BY_DTYPE:
        raise UnsupportedError(f"ONNX has no element type for {dtype}")
    return _BY_DTYPE[dtype]
