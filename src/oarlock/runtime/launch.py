"""One call of a kernel, and how it is written in a plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.ir import Node

KERNEL, TILES, LENGTH, ARGUMENTS = range(4)
"""The fields of a step."""
LAST_STEP = (0, 0, 0)


@dataclass(slots=True, eq=False)
class Launch:
    node: Node
    kernel: int
    """Its buffer number."""
    tiles: int
    arguments: Sequence[int]
    scratch: int
    """Floats, for each thread."""

    def step(self, tiles: int | None = None) -> tuple[int, ...]:
        return self.kernel, tiles or self.tiles, ARGUMENTS + len(self.arguments), *self.arguments
