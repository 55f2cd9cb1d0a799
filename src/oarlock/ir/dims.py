"""Sizes that may not be known yet.

One shape rule serves load time, when image sizes are open, and bind time, when all are integers. Arithmetic on
`UNKNOWN` gives `UNKNOWN`, and every comparison with it is false, `!=` included. A rule therefore states what is
certainly wrong (`if rows != columns: raise`), and the check waits until both sizes are known.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias, TypeGuard, cast


class Unknown:
    def _absorb(self, other: object = None) -> Unknown:
        return self

    def _uncertain(self, other: object) -> bool:
        return False

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _absorb
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _absorb
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _uncertain

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "?"


UNKNOWN = Unknown()

Dim: TypeAlias = int | Unknown
Shape: TypeAlias = tuple[Dim, ...]


def all_known(dims: Sequence[Dim]) -> TypeGuard[Sequence[int]]:
    return UNKNOWN not in dims


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(cast("Iterable[int]", dims))
