"""Finds the memory that a segment of fixed input sizes needs, by dry runs on this machine."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from oarlock import engine
from oarlock.engine.workspace import Machine, first_words, total_words
from oarlock.ir import INT64, Array
from oarlock.ir.sizes import LARGEST_INTEGER
from oarlock.jit import choose_target
from oarlock.limits import current_limits
from oarlock.program import Segment, layout
from oarlock.program.layout import BUFFER_BITS, Guess, State, Status
from oarlock.runtime.failures import raise_failure

MOST_THREADS = 64
FEW_THREADS = 8
"""More have so much cache between them that few images run in bands, and so need a larger arena."""


class Needs(NamedTuple):
    arena_bytes: int = 0
    """For up to `FEW_THREADS`."""
    most_arena_bytes: int = 0
    scratch_bytes: int = 0
    """For each thread."""


def largest(needs: Iterable[Needs]) -> Needs:
    return Needs(*map(max, zip(Needs(), *needs, strict=True)))


def measure(segment: Segment, cache_bytes: int) -> tuple[Needs, list[tuple[int, ...]] | None]:
    """With any number of threads. Also gives the outputs' largest shapes, unless the data decides without a bound."""
    runs = [words for threads in range(1, MOST_THREADS + 1) for words in _runs(segment, Machine(threads, cache_bytes))]
    needs = largest(
        Needs(int(x[State.safe_peak] * (x[State.threads] <= FEW_THREADS)), *x[_PEAK_AND_SCRATCH].tolist()) for x in runs
    )
    if runs[0][State.status] != Status.DONE:
        return needs, None
    most = np.max([words for words in runs if words[State.status] == Status.DONE], axis=0)
    return needs, [tuple(most[list(y.shape)].tolist()) for y in segment.outputs]


_PEAK_AND_SCRATCH = [State.safe_peak, State.most_scratch_bytes]


def _runs(segment: Segment, machine: Machine) -> Iterator[Array]:
    """The registers after each dry run."""
    target, first, limits = choose_target(), first_words(segment, machine), current_limits()
    for guess in (Guess.MOST, Guess.LEAST):
        words = np.zeros(total_words(first), INT64)
        words[: len(first)] = first
        addresses = words[words[State.addresses] :]
        addresses[layout.BIND] = engine.helper_routines(target)[layout.BIND].address
        for number, constant in segment.resources.items():
            addresses[number] = constant.ctypes.data if isinstance(constant, np.ndarray) else 0
        words[State.instructions] = segment.instructions.ctypes.data
        words[State.launches] = segment.launches.ctypes.data
        words[State.most_buffer_bytes] = min(limits.run_bytes, (1 << BUFFER_BITS) - 1)
        words[State.guess], words[State.most_iterations] = guess, most_iterations()
        ctypes.CFUNCTYPE(None, ctypes.c_int64)(engine.entry_point(target).address)(words.ctypes.data)
        if words[State.status] != Status.DONE and not words[State.has_read]:
            raise_failure(segment, words.data)
        yield words[: len(segment.registers)].copy()
        if not words[State.has_read]:
            return


def most_iterations() -> int:
    """Of all loops in a run. The export keeps the limit that it was made under."""
    return min(current_limits().iterations, LARGEST_INTEGER)
