"""Reads Paddle's serialised tensors, from one combined file or from a file each, and writes a combined file."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.diagnosis import Kind, bad_file
from oarlock.formats.files import File, is_there, opened, size_of
from oarlock.formats.fingerprints import record_read
from oarlock.formats.paddle_records import BFLOAT16_CODE, DTYPE_CODES, DTYPES, MOST_LOD_LEVELS, Variable
from oarlock.formats.program_desc import MESSAGES

_LONGEST_LAYOUT = 1024


def read_weights(path: File, variables: Sequence[Variable]) -> dict[str, NDArray[Any]]:
    """`path` is a combined file, or a folder with a file for each variable."""
    if not path.is_dir():
        return _read_tensors(path, variables)
    weights: dict[str, NDArray[Any]] = {}
    for variable in variables:
        weights |= _read_tensors(own_file(path, variable.name), [variable])
    return weights


def write_weights(path: Path, tensors: Iterable[NDArray[Any]]) -> None:
    """The tensors come in the order of `ProgramRecord.weights`."""
    with path.open("wb") as file:
        for tensor in tensors:
            layout = MESSAGES["Tensor"](dtype=DTYPE_CODES[tensor.dtype], shape=tensor.shape).SerializeToString()
            file.write(struct.pack("<IQII", 0, 0, 0, len(layout)) + layout + tensor.tobytes())


def has_own_file(folder: File, name: str) -> bool:
    return _stays_inside(name) and is_there(folder / name)


def own_file(folder: File, name: str) -> File:
    """Where a weight is stored on its own."""
    if not _stays_inside(name):
        raise ModelError(f"{folder}: the weight {name!r} names no file, or one outside the model's folder")
    return folder / name


def _stays_inside(name: str) -> bool:
    """A name may hold slashes. It must be its file's only spelling, or a program could read one file over and over."""
    is_plain = {"", ".", ".."}.isdisjoint(re.split(r"[/\\]", name))
    return is_plain and name.isprintable() and not Path(name).anchor


def _read_tensors(path: File, variables: Sequence[Variable]) -> dict[str, NDArray[Any]]:
    with opened(path) as stream:
        file = _TensorFile(path, stream)
        tensors = {variable.name: file.tensor(variable) for variable in variables}
    if file.rest:
        raise bad_file(path, Kind.PADDLE_WEIGHTS, "holds more weights than the program has: is it another model's?")
    record_read(path, file.pieces)
    return tensors


class _TensorFile:
    """Each tensor is read straight to its own array, so that the file is never in memory twice."""

    def __init__(self, path: File, stream: BinaryIO) -> None:
        self.path, self._stream = path, stream
        self.rest = size_of(path)
        self.pieces: list[bytes] = []

    def tensor(self, variable: Variable) -> NDArray[Any]:
        dtype = _stored_dtype(variable.dtype_code)
        if dtype is None:
            raise UnsupportedError(f"{self.path}: the weight {variable.name!r} has dtype number {variable.dtype_code}")
        try:
            layout = self._header()
            shape = tuple(layout.shape)
            if dtype == np.float32 and DTYPES.get(layout.dtype) in (np.int8, np.int16):
                dtype = DTYPES[layout.dtype]  # Paddle's quantisers leave the declaration as it was.
            if dtype == np.float32 and DTYPES.get(layout.dtype) == np.float16 and _fits(shape, variable.shape):
                return self._items(shape, DTYPES[layout.dtype]).astype(dtype)  # So does `convert_weight_to_fp16`.
            if _stored_dtype(layout.dtype) is dtype and _fits(shape, variable.shape):
                items = self._items(shape, dtype)
                return _from_bfloat16(items) if layout.dtype == BFLOAT16_CODE else items
            fault = (
                f"holds {DTYPES.get(layout.dtype)}{list(shape)} where the program's weight "
                f"{variable.name!r} is {dtype}{list(variable.shape)}: is it another model's?"
            )
        except (DecodeError, ValueError):
            fault = "doesn't hold Paddle inference weights, or is damaged"
        except EOFError:
            fault = f"ends inside or before the weight {variable.name!r}: is it cut short, or another model's?"
        raise bad_file(self.path, Kind.PADDLE_WEIGHTS, fault)

    def _items(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(self._take(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)

    def _header(self) -> Any:
        version, lod_levels = self._unpack("<IQ")
        if version != 0 or lod_levels > MOST_LOD_LEVELS:
            raise DecodeError
        for _ in range(lod_levels):
            self._take(*self._unpack("<Q"))
        _, layout_bytes = self._unpack("<II")
        if layout_bytes > _LONGEST_LAYOUT:
            raise DecodeError
        return MESSAGES["Tensor"].FromString(self._take(layout_bytes))

    def _unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self._take(struct.calcsize(layout)))

    def _take(self, count: int) -> bytes:
        if count > self.rest or len(taken := self._stream.read(count)) < count:
            raise EOFError
        self.rest -= count
        self.pieces.append(taken)
        return taken


def _stored_dtype(code: int) -> np.dtype[Any] | None:
    return np.dtype(np.uint16) if code == BFLOAT16_CODE else DTYPES.get(code)


def _from_bfloat16(bits: NDArray[Any]) -> NDArray[Any]:
    """Those are the upper half of a float32's."""
    return np.asarray(bits.astype(np.uint32) << np.uint32(16)).view(np.float32)


def _fits(stored: tuple[int, ...], declared: tuple[int, ...]) -> bool:
    if min(stored, default=0) < 0:
        return False
    if len(stored) != len(declared):
        # Releases differ on the rank of a scalar, and quantisers store a vector of scales as a row.
        return (1,) * len(declared) + stored == (1,) * len(stored) + declared
    return all(free in (-1, size) for size, free in zip(stored, declared, strict=True))
