"""Shows that long work goes on, on a terminal only."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")

REFRESHES_PER_SECOND = 4
"""Few, since each takes the GIL from whatever is being timed."""


def _bar() -> Progress:
    return Progress(
        console=Console(stderr=True),
        disable=not sys.stderr.isatty(),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=REFRESHES_PER_SECOND,
    )


@contextmanager
def working(label: str) -> Iterator[None]:
    with _bar() as bar:
        bar.add_task(label, total=None)
        yield


@contextmanager
def tracking(label: str, items: Sequence[T]) -> Iterator[Iterator[T]]:
    def advancing() -> Iterator[T]:
        for item in items:
            yield item
            bar.advance(task)

    with _bar() as bar:
        task = bar.add_task(label, total=len(items))
        yield advancing()
