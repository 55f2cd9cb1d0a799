"""Prints results as Markdown tables, a row at a time."""

from collections.abc import Iterable


def print_heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(columns)
    print("|---|" + "--:|" * (len(columns) - 1))


def print_row(cells: Iterable[str | float | None]) -> None:
    print("|", *(f"{cell:.2f} |" if isinstance(cell, float) else f"{cell or ''} |" for cell in cells), flush=True)


def times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""
