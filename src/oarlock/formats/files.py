"""Reading a model's files, with errors that name them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from oarlock.errors import ModelError


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None


def read_file(path: Path) -> bytes:
    with opened(path) as stream:
        return stream.read()


def decode(text: bytes) -> str:
    """Names and comments come in any encoding. Those that aren't UTF-8 stay distinct, and printable."""
    return text.decode("utf-8-sig", "backslashreplace")
