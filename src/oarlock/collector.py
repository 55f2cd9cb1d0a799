"""Keeps Python's cyclic collector from searching a growing heap over and over."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and next to no cyclic garbage, as imports and loads do.

    The switch is the whole process's, so it is left alone if there is another thread that could notice.
    """
    if threading.active_count() > 1 or not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
