"""Keeps NumPy's BLAS to a run's threads. Its count is the whole process's, so the last run to end restores it."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from oarlock.runtime.cores import visible_cores

P = ParamSpec("P")
T = TypeVar("T")

_lock = threading.RLock()
_limits: dict[object, int] = {}
"""Of the calls that are under way."""
_before: list[int] = []
"""Each library's count, while there are such calls."""


def with_blas_threads(threads: int, function: Callable[P, T]) -> Callable[P, T]:
    """The function, with at most so many threads for BLAS while it runs."""
    if threads >= visible_cores():
        return function

    def limited(*arguments: P.args, **keywords: P.kwargs) -> T:
        call = object()
        try:
            with _lock:
                _limits[call] = threads
                _apply()
            return function(*arguments, **keywords)
        finally:
            with _lock:
                _limits.pop(call, None)
                _apply()

    return limited


@functools.cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController  # Few models need it.

    return [x for x in ThreadpoolController().select(user_api="blas").lib_controllers if x.get_num_threads()]


def _apply() -> None:
    if _limits and not _before:
        _before.extend([library.get_num_threads() for library in _libraries()])
    for library, count in zip(_libraries() if _before else (), _before, strict=True):
        if (wanted := min([count, *_limits.values()])) != library.get_num_threads():
            library.set_num_threads(wanted)
    if not _limits:
        _before.clear()


def _forget_calls() -> None:
    """The threads that made them are gone."""
    global _lock
    _lock = threading.RLock()
    _limits.clear()
    _apply()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_calls)
