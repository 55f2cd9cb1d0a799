"""From a generator function to an address: through memory, the disk cache, or LLVM."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from oarlock.jit import cache as disk
from oarlock.jit import llvm
from oarlock.jit.code import Code, Generator
from oarlock.jit.target import Target

_lock = threading.Lock()
_loaded: dict[str, Compiled] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@dataclass(frozen=True)
class Recipe:
    """All that a native function is made from. Its `repr` is its key in the caches, so must tell settings apart."""

    convention: type[Code]
    generator: Generator
    settings: tuple[Hashable, ...] = ()

    def source(self, target: Target, symbol: str) -> str:
        code = self.convention(target)
        code.write(self.generator, *self.settings)
        return code.function.source(symbol)

    def __repr__(self) -> str:
        return f"{self.generator.__module__}.{self.generator.__qualname__}{self.settings!r}"


@dataclass(frozen=True, eq=False)
class Compiled:
    address: int
    recipe: Recipe


def compile_function(recipe: Recipe, target: Target) -> Compiled:
    key = hashlib.sha256(repr((_fingerprint(), target, recipe)).encode()).hexdigest()[:40]
    with _lock:
        if key not in _loaded:
            symbol = f"oarlock_{key}"
            if (code := disk.read(key)) is None:
                code = llvm.emit_object(recipe.source(target, symbol), target.triple(), target.features)
                disk.write(key, code)
            _loaded[key] = Compiled(llvm.load_object(code, symbol), recipe)
        return _loaded[key]


@cache
def _fingerprint() -> str:
    """Changes with anything that could change a kernel's machine code."""
    digest, package = hashlib.sha256(f"{llvm.VERSION} {llvm.host_triple()}".encode()), Path(__file__).parents[1]
    for part in ("jit", "kernels", "ops", "runtime"):
        for path in sorted((package / part).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
