"""Prints results as Markdown tables, a row at a time."""

from collections.abc import Iterable, Mapping
from statistics import geometric_mean


def print_heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(columns)
    print("|---|" + "--:|" * (len(columns) - 1))


def print_row(cells: Iterable[str | float | None]) -> None:
    print("|", *(f"{cell:.2f} |" if isinstance(cell, float) else f"{cell or ''} |" for cell in cells), flush=True)


def times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


def summary(speeds: Mapping[tuple[str, int], float]) -> str:
    """Of speeds by model and thread count."""
    counts = dict.fromkeys(threads for _, threads in speeds)
    means = {count: geometric_mean(x for (_, threads), x in speeds.items() if threads == count) for count in counts}
    by_threads = ", ".join(f"{times(mean)} with threads={count}" for count, mean in means.items())
    return (
        f"geometric mean {times(geometric_mean(speeds.values()))} ({by_threads}), lowest {times(min(speeds.values()))}"
    )
