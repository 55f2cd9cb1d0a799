"""Compiled objects on disk. The cache only saves time: whatever goes wrong with it, the kernel is compiled again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from pathlib import Path

CHECKSUM_BYTES = 32


def folder() -> Path:
    if named := os.environ.get("OARLOCK_CACHE_DIR"):
        return Path(named)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache", "oarlock")


def _private_folder() -> Path:
    """Objects are executed, so they are only kept where nobody else can write."""
    path = folder() / "kernels"
    if not path.is_dir():
        path.mkdir(0o700, parents=True, exist_ok=True)
    status = path.stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)):
        raise PermissionError(path)
    return path


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read(key: str) -> bytes | None:
    """LLVM crashes on a damaged object, so each entry starts with a checksum."""
    try:
        entry = (_private_folder() / key).read_bytes()
    except (OSError, RuntimeError):
        return None
    code = entry[CHECKSUM_BYTES:]
    return code if entry[:CHECKSUM_BYTES] == _checksum(key, code) else None


def write(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError, RuntimeError), tempfile.TemporaryDirectory(dir=_private_folder()) as scratch:
        draft = Path(scratch, key)
        draft.write_bytes(_checksum(key, code) + code)
        draft.replace(draft.parent.with_name(key))
