"""Takes the weights out of a file as it is read, and leaves protobuf only the program.

Protobuf would copy each weight twice, and take no file over 2 GiB. This way, a weight is the bytes that were read.
"""

from __future__ import annotations

from typing import BinaryIO

from google.protobuf.message import DecodeError

from oarlock.formats.files import File, enforce_on, naming_error, opened, size_of
from oarlock.formats.fingerprints import record_read
from oarlock.formats.onnx.messages import FIELDS, LIFTED
from oarlock.limits import current_limits, enforce_nesting

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_SMALL = 1024
"""A message of so many bytes is left as it is."""
_HOLDERS = ("Model", "Function", "Graph", "Node", "Attribute", "Tensor")
_INNER = {
    (holder, number): kind
    for holder in _HOLDERS
    for number, spelling in FIELDS[holder].values()
    if (kind := spelling.removesuffix("[]")) in _HOLDERS
}
_DATA = {("Tensor", FIELDS["Tensor"][name][0]) for name in ("raw_data", "float_data", "double_data")}
"""Packed floats have the bytes of raw data."""


def read_apart(path: File) -> tuple[bytes, list[bytes]]:
    """The model without its large tensors' data, and that data. Raises `DecodeError` for what is no message."""
    with opened(path) as stream:
        reader = _Reader(path, stream)
        program = reader.message("Model", size_of(path), 0)
    record_read(path, reader.pieces)
    return bytes(program), reader.lifted


class _Reader:
    def __init__(self, path: File, stream: BinaryIO) -> None:
        self.pieces: list[bytes] = []
        self.lifted: list[bytes] = []
        self._path, self._stream = path, stream
        self._position = self._lifted_bytes = 0
        self._most = current_limits().program_bytes

    def message(self, kind: str, end: int, depth: int) -> bytearray:
        if depth > len(_HOLDERS):  # A graph in a graph takes three levels.
            enforce_nesting(depth // 3 - 1, "graphs", naming_error(self._path))
        kept = bytearray()
        while self._position < end:
            number, wire = divmod(tag := self._varint(), 8)
            if not number or wire not in (_VARINT, _DELIMITED, *_FIXED_SIZES):
                raise DecodeError
            size = _FIXED_SIZES.get(wire) or self._varint()
            is_data = wire == _DELIMITED and (kind, number) in _DATA
            inner = wire == _DELIMITED and size > _SMALL and _INNER.get((kind, number))
            if wire != _VARINT and self._position + size > end:
                raise DecodeError
            self._check_size(0 if wire == _VARINT or is_data or inner else size)
            if wire == _VARINT:
                kept += _varint(tag) + _varint(size)
            elif wire != _DELIMITED:
                kept += _varint(tag) + self._read(size)
            elif is_data:
                kept += _varint(8 * LIFTED) + _varint(len(self.lifted))
                self._lifted_bytes += size
                self.lifted.append(self._read(size))
            else:
                body = self.message(inner, self._position + size, depth + 1) if inner else self._read(size)
                kept += _varint(tag) + _varint(len(body)) + body
        if self._position > end:
            raise DecodeError
        return kept

    def _check_size(self, coming: int) -> None:
        if (size := self._position - self._lifted_bytes + coming) > self._most:
            enforce_on(self._path, "program_bytes", size, "its program has {} bytes or more")

    def _read(self, size: int) -> bytes:
        self._position += size
        self.pieces.append(piece := self._stream.read(size))
        if len(piece) < size:
            raise DecodeError
        return piece

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            (byte,) = self._read(1)
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise DecodeError


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
