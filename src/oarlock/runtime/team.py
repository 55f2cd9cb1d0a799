"""The threads that replay plans. They are Python threads that enter native code, where the GIL is free."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import threading
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.ir import INT64, Array
from oarlock.jit import Code, Generator, Recipe, Target, compile_function
from oarlock.kernels.kernel import Kernel
from oarlock.runtime import replay
from oarlock.runtime.bands import run_bands
from oarlock.runtime.cores import second_level_cache
from oarlock.runtime.plan import ARENA, Machine, Plan

Native = Callable[[int, int, int], None]
_ThreeIntegers = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Replayer:
    """Runs one model's plans, and keeps its arenas: as many as it has had calls at once."""

    def __init__(self, target: Target, threads: int, cache_bytes: int | None = None) -> None:
        def native(generator: Generator) -> Native:
            return _ThreeIntegers(compile_function(Recipe(Code, generator), target).address)

        banded = compile_function(Recipe(Kernel, run_bands), target)
        self.machine = Machine(threads, cache_bytes or second_level_cache(), banded)
        self._alone, self._work = native(replay.replay_alone), native(replay.work)
        self._arenas: list[Array] = []

    def run(self, plan: Plan, arrays: Sequence[Array]) -> bool:
        """False if a kernel has raised the alarm."""
        threads = self.machine.threads
        arena = self._take_arena(plan.arena_bytes + plan.scratch_bytes * threads)
        arena[0], start = 0, arena.ctypes.data
        addresses = plan.in_arena * start + plan.addresses
        addresses[ARENA + 1 : ARENA + 1 + len(arrays)] = [array.ctypes.data for array in arrays]
        job = plan.steps.ctypes.data, addresses.ctypes.data, start + plan.arena_bytes
        if not (plan.parallel and _team(threads, self._work).try_to_run(*job, plan.scratch_bytes)):
            self._alone(*job)
        alarmed = arena[0]
        self._arenas.append(arena)
        return not alarmed

    def _take_arena(self, size: int) -> Array:
        with contextlib.suppress(IndexError):
            if (arena := self._arenas.pop()).nbytes >= size:
                return arena
            del arena
        return _aligned_integers(size // INT64.itemsize)


def _aligned_integers(count: int) -> Array:
    """They start on a pair of cache lines."""
    spare = np.empty(count + replay.SLOT, INT64)
    return spare[-spare.ctypes.data // INT64.itemsize % replay.SLOT :]


def _yielding_function() -> int:
    function = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class _Team:
    """Helpers that spin while a plan runs and briefly after, and otherwise sleep. All models share them."""

    def __init__(self, threads: int, work: Native) -> None:
        self._work, self._in_use, self._dismissed = work, threading.Lock(), False
        self._board = _aligned_integers(replay.QUEUES + threads * replay.SLOT)
        self._board[:] = 0
        self._board[replay.THREADS], self._board[replay.YIELD] = threads, _yielding_function()
        self._address = self._board.ctypes.data
        self._bells = [threading.Lock() for _ in range(1, threads)]
        self._helpers = [
            threading.Thread(target=self._help, args=(number, bell), name=f"oarlock-{number}", daemon=True)
            for number, bell in enumerate(self._bells, 1)
        ]
        for helper in self._helpers:
            helper.start()

    def try_to_run(self, steps: int, addresses: int, scratch: int, scratch_bytes: int) -> bool:
        """False if another call has the team. The cores are busy then, and the caller is better off alone."""
        if not self._in_use.acquire(blocking=False):
            return False
        try:
            self._board[replay.ADDRESSES : replay.SCRATCH_BYTES + 1] = addresses, scratch, scratch_bytes
            self._board[replay.RUNNING] = 1
            self._ring()
            self._work(self._address, 0, steps)
        finally:
            self._board[replay.RUNNING] = 0
            self._in_use.release()
        return True

    def dismiss(self) -> None:
        with self._in_use:
            self._dismissed = True
            self._ring()
        for helper in self._helpers:
            helper.join()

    def _ring(self) -> None:
        for bell in self._bells:
            if bell.locked():
                bell.release()

    def _help(self, number: int, bell: threading.Lock) -> None:
        while not self._dismissed and bell.acquire():
            self._work(self._address, number, 0)
            while self._board[replay.RUNNING]:
                self._work(self._address, number, 0)


_teams: dict[int, _Team] = {}
_hiring = threading.Lock()


def _team(threads: int, work: Native) -> _Team:
    with _hiring:
        if threads not in _teams:
            _teams[threads] = _Team(threads, work)
        return _teams[threads]


@atexit.register
def _dismiss_teams() -> None:
    """No helper may be in native code when the interpreter frees it."""
    for team in list(_teams.values()):
        team.dismiss()


def _forget_teams() -> None:
    """A forked child has none of the threads."""
    _teams.clear()
    _hiring.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hiring.acquire, after_in_parent=_hiring.release, after_in_child=_forget_teams)
