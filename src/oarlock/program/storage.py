"""Memory for packed weights. They are read in every run, so huge pages save many misses in address translation."""

from __future__ import annotations

import contextlib
import math
import mmap
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import FLOAT32, Array, claim_memory
from oarlock.limits import current_usage
from oarlock.program.layout import CACHE_LINE_BYTES, CACHE_LINE_FLOATS, FLOAT_BYTES

HUGE_PAGE = 2**21


class Packing(Frozen, eq=False):
    """Weights as a kernel wants them, yet to be made."""

    function: Callable[..., Array]
    weights: Array
    settings: tuple[Hashable, ...]
    size: int
    """In bytes."""

    def __call__(self) -> Array:
        return self.function(self.weights, *self.settings)


_reserved: ContextVar[list[Array]] = ContextVar("reserved")
"""Holds what is left of a slab. That is freed with the last array in it."""


@contextmanager
def reserving(sizes: Sequence[int]) -> Iterator[None]:
    """Meanwhile, arrays of so many bytes lie side by side in one slab, and so share its huge pages."""
    claim_memory(sum(sizes))
    token = _reserved.set([slab(sum(sizes) + CACHE_LINE_BYTES * len(sizes))] if sizes else [])
    try:
        yield
    finally:
        _reserved.reset(token)


def aligned_zeros(*shape: int) -> Array:
    """Floats that start on a cache line."""
    size, reserved = math.prod(shape), _reserved.get([])
    claim_memory(size * FLOAT_BYTES)  # Many layers may each pack one weight that the file holds once.
    current_usage().held_bytes += size * FLOAT_BYTES
    if not reserved or size > len(reserved[0]):
        return slab(size * FLOAT_BYTES)[:size].reshape(shape)
    floats, reserved[0] = reserved[0][:size], reserved[0][-(-size // CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS :]
    return floats.reshape(shape)


def detached(array: Array) -> Array:
    """Contiguous, aligned, and no view of something much larger, such as a whole file, which it would keep alive."""
    owner: object = array
    while (base := getattr(owner, "base", None)) is not None:
        owner = base
    is_own = isinstance(owner, np.ndarray) and owner.nbytes <= array.nbytes
    return array if is_own and array.flags.c_contiguous and array.flags.aligned else array.copy()


def slab(size: int) -> Array:
    """Zeros in so many bytes, which go straight back to the system when they are freed."""
    whole = size // HUGE_PAGE * HUGE_PAGE
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    try:
        memory = mmap.mmap(-1, size + (HUGE_PAGE if whole else FLOAT_BYTES), **private)
    except OSError as error:
        raise MemoryError(f"{size:,} bytes can't be mapped: {error.strerror}") from None
    floats = np.frombuffer(memory, FLOAT32)
    start = -floats.ctypes.data % HUGE_PAGE if whole else 0
    with contextlib.suppress(AttributeError, OSError):  # Not every system has them.
        memory.madvise(mmap.MADV_HUGEPAGE, start, whole)  # One that is partly used would be resident whole.
    return floats[start // FLOAT_BYTES : (start + size) // FLOAT_BYTES]
