"""Compiles and links with Zig's toolchain, which the extra `link` installs."""

from __future__ import annotations

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from oarlock.errors import UnsupportedError


def require_linker() -> None:
    if find_spec("ziglang") is None:
        raise UnsupportedError("linking needs the package ziglang: pip install ziglang")


def zig_folder() -> Path:
    require_linker()
    spec = find_spec("ziglang")
    assert spec and spec.origin
    return Path(spec.origin).parent


def zig(*arguments: str | Path, folder: Path) -> None:
    """Runs it in that folder. The first argument is the tool, such as cc or wasm-ld."""
    require_linker()
    command = [sys.executable, "-P", "-m", "ziglang", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UnsupportedError(f"zig {arguments[0]} failed with status {done.returncode}: {done.stderr.strip()}")
