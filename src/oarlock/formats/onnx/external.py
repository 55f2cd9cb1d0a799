"""Tensors whose data is in other files, which must lie in the model's folder."""

from __future__ import annotations

from collections.abc import Mapping

from oarlock.errors import UnsupportedError
from oarlock.formats.files import File


class ExternalData:
    def __init__(self, program: File, weights: File | None, needed: bool) -> None:
        pass

    def read(self, entries: Mapping[str, str], size: int) -> memoryview | None:
        raise UnsupportedError("it has external data")
