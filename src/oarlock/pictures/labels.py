"""Reads the names of classes, or a recogniser's characters."""

from __future__ import annotations

from pathlib import Path

from oarlock.errors import InputError


def read_labels(path: Path) -> list[str]:
    """One a line. PaddleClas puts each one's number in front. Spaces stay, since a character may be one."""
    try:
        lines = path.read_text("utf-8-sig").rstrip("\n").split("\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    is_numbered = all(line.startswith(f"{id} ") for id, line in enumerate(lines))
    return [line.partition(" ")[2] for line in lines] if is_numbered else lines
