"""Memory for packed weights. They are read in every run, so huge pages save many misses in address translation."""

from __future__ import annotations

import contextlib
import math
import mmap
import threading

import numpy as np

from oarlock.ir import FLOAT32, Array, claim_memory
from oarlock.kernels.kernel import FLOAT_BYTES, LINE_FLOATS
from oarlock.limits import current_usage

HUGE_PAGE = 2**21


class _Spare(threading.local):
    """What is left of the last slab. A slab is freed with the last array in it."""

    floats: Array = np.empty(0, FLOAT32)


_spare = _Spare()


def aligned_zeros(*shape: int) -> Array:
    """Floats that start on a cache line."""
    size = math.prod(shape)
    claim_memory(size * FLOAT_BYTES)  # Many layers may each pack one weight that the file holds once.
    current_usage().held_bytes += size * FLOAT_BYTES
    padded, floats = -(-size // LINE_FLOATS) * LINE_FLOATS, _spare.floats
    if padded > len(floats):
        floats = slab(padded * FLOAT_BYTES)
    if floats is _spare.floats or len(floats) - padded > len(_spare.floats):
        _spare.floats = floats[padded:]
    return floats[:size].reshape(shape)


def slab(least: int) -> Array:
    """Floats in at least so many bytes, which go straight back to the system when they are freed."""
    size = -(-least // HUGE_PAGE) * HUGE_PAGE
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    try:
        memory = mmap.mmap(-1, size + HUGE_PAGE, **private)
    except OSError as error:
        raise MemoryError(f"{size:,} bytes can't be mapped: {error.strerror}") from None
    with contextlib.suppress(AttributeError, OSError):  # Not every system has them.
        memory.madvise(mmap.MADV_HUGEPAGE)
    floats = np.frombuffer(memory, FLOAT32)
    start = -floats.ctypes.data % HUGE_PAGE // FLOAT_BYTES
    return floats[start : start + size // FLOAT_BYTES]
