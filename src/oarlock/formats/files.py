"""Reading a model's files, with errors that name them."""

from __future__ import annotations

from pathlib import Path

from oarlock.errors import ModelError


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None


def decode(text: bytes) -> str:
    """Names and comments come in any encoding. Those that aren't UTF-8 stay distinct, and printable."""
    return text.decode("utf-8-sig", "backslashreplace")
