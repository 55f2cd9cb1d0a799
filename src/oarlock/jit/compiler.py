"""From a generator function to an address: through memory, the disk cache, or LLVM."""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import os
import threading
from collections.abc import Hashable, Iterable, Sequence

from oarlock.frozen import Frozen
from oarlock.jit import cache, llvm
from oarlock.jit.code import Code, Generator
from oarlock.jit.function import Function, module
from oarlock.jit.target import Target
from oarlock.lazy import lazy
from oarlock.threads import started

MOST_THREADS = 4
"""More would wait for the GIL, which generators hold."""

_lock = threading.RLock()
_addresses: dict[str, int] = {}

atexit.register(_lock.acquire)  # No other thread may be in LLVM when the process takes that apart.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Routine(Frozen, eq=False):
    """A native function, as all that it is made from. The `repr` of its settings must tell them apart."""

    target: Target
    convention: type[Code]
    generator: Generator
    settings: tuple[Hashable, ...] = ()

    @lazy
    def symbol(self) -> str:
        """Also its key in the caches."""
        name = f"{self.generator.__module__}.{self.generator.__qualname__}"
        facts = cache.SOURCE_DIGEST, llvm.VERSION, self.target.triple(), self.target, name, self.settings
        return f"oarlock_{hashlib.sha256(repr(facts).encode()).hexdigest()[:40]}"

    @lazy
    def address(self) -> int:
        load_routines([self])
        return _addresses[self.symbol]

    def written(self) -> Function:
        code = self.convention(self.target)
        code.write(self.generator, *self.settings)
        return code.function

    def source(self) -> str:
        return module({self.symbol: self.written()})


def load_routines(routines: Iterable[Routine], threads: int = 1) -> None:
    """Gives each an address, which it keeps for as long as the process lives."""
    if wanted := {routine.symbol: routine for routine in routines if routine.symbol not in _addresses}:
        with _lock:
            cached = {symbol: cache.read(symbol) for symbol in wanted if symbol not in _addresses}
            ahead = _compile_ahead([wanted[symbol] for symbol, code in cached.items() if not code], threads)
            objects = {symbol: code or ahead.get(symbol) or _compile(wanted[symbol]) for symbol, code in cached.items()}
            _addresses.update(llvm.load_objects(objects))


def _compile(routine: Routine) -> bytes:
    code = llvm.emit_object(routine.source(), routine.target.triple(), routine.target.features)
    cache.write(routine.symbol, code)
    return code


def _compile_ahead(routines: Sequence[Routine], threads: int) -> dict[str, bytes]:
    """The objects by symbol. One that fails is left out, for the caller to meet the error itself."""
    waiting, objects = list(routines), {}

    def work() -> None:
        with contextlib.suppress(Exception):
            while waiting:
                routine = waiting.pop()
                objects[routine.symbol] = _compile(routine)

    # An executor would refuse work once the main thread has ended, and has a lock of its own around `fork`.
    helpers = [threading.Thread(target=work) for _ in range(1, min(threads, len(routines), MOST_THREADS))]
    try:
        for helper in helpers:
            started(helper)
        work()
    finally:
        waiting.clear()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    return objects
