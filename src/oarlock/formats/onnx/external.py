"""Tensors whose data is in other files, which must lie in the model's folder."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from oarlock.constant_budget import claim_constant
from oarlock.errors import ModelError
from oarlock.formats.diagnosis import Kind, bad_file
from oarlock.formats.files import File, is_there, opened, size_of
from oarlock.formats.fingerprints import record_read

_CHUNK = 2**20
_MOST_DIGITS = 19


class ExternalData(ExitStack):
    """Holds one file open at a time, since a model may have one for each tensor."""

    def __init__(self, program: File, weights: File | None, needed: bool) -> None:
        """`weights` is the folder of the data, or stands for its only file."""
        super().__init__()
        self._program, self._weights, self._needed = program, weights, needed
        self._files: dict[str, File | None] = {}
        self._unclaimed: dict[str, int] = {}
        self._open: tuple[File, BinaryIO] | None = None

    def read(self, entries: Mapping[str, str], size: int) -> bytes | None:
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = self._find(location)
        if (file := self._files[location]) is None:
            return None
        offset, length = _number(entries, "offset", 0), _number(entries, "length", size)
        if length != size:
            raise ModelError(f"it is damaged: a tensor of {size:,} bytes is said to take {length:,} in {location!r}")
        if offset + size > size_of(file):
            raise bad_file(file, Kind.ONNX_DATA, f"is cut short, or another model's: it lacks byte {offset + size:,}")
        self._claim(file, size)
        stream = self._stream(file)
        stream.seek(offset)
        return stream.read(size)

    def check_weights_used(self) -> None:
        if self._weights and not self._files:
            raise ModelError(f"it holds its own weights, and takes none from {self._weights}")

    def _find(self, location: str) -> File | None:
        if self._weights and not self._weights.is_dir():
            if self._files:
                raise ModelError("its weights are in several files, so `weights` must be their folder")
            return self._weights
        folder, spelt = self._weights or self._program.parent, PureWindowsPath(location)
        if spelt.anchor or ".." in spelt.parts or not spelt.parts or "\0" in location:
            raise ModelError(f"its weights are said to be in {location!r}, which is no file of the model's folder")
        file = folder / "/".join(spelt.parts)
        if isinstance(file, Path) and not self._stays_inside(file, Path(str(folder))):
            raise ModelError(f"{file} is a link that leads out of the model's folder. If you trust it, pass `weights`")
        if is_there(file):
            return file
        if self._needed:
            raise ModelError(f"its weights are in {location!r}, which doesn't stand beside it. `weights` can give them")
        return None

    def _stays_inside(self, file: Path, folder: Path) -> bool:
        """In a hub's cache the program is a link too, and both lead to one folder."""
        real, homes = _real(file), [_real(self._program).parent] if isinstance(self._program, Path) else []
        return real.is_relative_to(_real(folder)) or real.parent in homes

    def _claim(self, file: File, size: int) -> None:
        """Tensors may share bytes, but not without end."""
        left = self._unclaimed.get(str(file), size_of(file))
        claim_constant(max(size - left, 0))
        self._unclaimed[str(file)] = max(left - size, 0)

    def _stream(self, file: File) -> BinaryIO:
        if self._open is None or self._open[0] is not file:
            self.close()
            self._open = file, self.enter_context(opened(file))
        return self._open[1]

    def record_reads(self) -> None:
        for file in {str(file): file for file in self._files.values() if file}.values():
            with opened(file) as stream:
                record_read(file, iter(partial(stream.read, _CHUNK), b""))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a circle of links, in some versions of Python.


def _number(entries: Mapping[str, str], key: str, default: int) -> int:
    if not (text := entries.get(key, str(default))).isdecimal() or len(text) > _MOST_DIGITS:
        raise ModelError(f"it is damaged: a tensor's {key} is {text[:_MOST_DIGITS]!r}")
    return int(text)
