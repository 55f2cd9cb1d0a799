"""The samples, and what the quantiser needs of its caller to run graphs on them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import Array, Graph, Runner

Progress: TypeAlias = Callable[[str, Sequence[Any]], AbstractContextManager[Iterator[Any]]]
"""Takes a label and the items of some long work, and hands the items out."""

MOST_HELD_OUT = 32


def no_progress(label: str, items: Sequence[Any]) -> AbstractContextManager[Iterator[Any]]:
    return nullcontext(iter(items))


class Samples(Frozen):
    """They are known by their numbers, and read anew for each use."""

    read: Callable[[int], Sequence[Array]]
    calibrating: Sequence[int]
    held_out: Sequence[int]
    compile: Callable[[Graph], Runner]
    progress: Progress


def split(numbers: Sequence[int]) -> tuple[list[int], list[int]]:
    """Those that calibrate, and the quarter that is held out. A single sample is both."""
    order = np.random.default_rng(0).permutation(numbers).tolist()
    held_out = min(max(len(order) // 4, 1), MOST_HELD_OUT)
    return sorted(order[held_out:] or order), order[:held_out]
