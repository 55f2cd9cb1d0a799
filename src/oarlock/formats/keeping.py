"""Keeps what is read of a model's files, so that it can be loaded again when they have changed or gone."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Kept: TypeAlias = dict[str, Sequence[bytes]]
"""Each file's pieces, by path. Paddle's weights are views of those, and so take no memory twice."""

_kept: ContextVar[Kept | None] = ContextVar("kept", default=None)


def portable(path: object) -> str:
    return str(path).replace(os.sep, "/").lstrip("/")


@contextmanager
def keeping() -> Iterator[Kept]:
    kept: Kept = {}
    token = _kept.set(kept)
    try:
        yield kept
    finally:
        _kept.reset(token)


def keep(path: object, pieces: Sequence[bytes]) -> None:
    if (kept := _kept.get()) is not None:
        kept[portable(path)] = pieces
