"""Rules that rewrite a core operator as simpler core operators, with sizes left free.

Importing a module registers its rules. That of `windows` comes first, so the others see only channels first.
"""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.ir import Op, Value
from oarlock.ops.decompositions import (
    boxes,
    convolution,
    decoding,
    formulas,
    fourier,
    groups,
    pooling,
    recurrent,
    resize,
    sampling,
    sequences,
    slices,
    views,
)
from oarlock.ops.decompositions.tables import DECOMPOSITIONS, SIMPLIFICATIONS
from oarlock.ops.emitter import Emitter

__all__ = [
    "SIMPLIFICATIONS",
    "boxes",
    "convolution",
    "decoding",
    "decompose",
    "formulas",
    "fourier",
    "groups",
    "pooling",
    "recurrent",
    "resize",
    "sampling",
    "sequences",
    "slices",
    "views",
]


def decompose(g: Emitter, op: Op, inputs: Sequence[Value]) -> tuple[Value, ...] | None:
    """Adds to `g` other core operators that compute what `op` does, and returns their results, or None if no rule fits.

    This is one step: the new nodes may have decompositions too. Raises `InexpressibleError` for a variant that the
    rule can't express, and `UnknownRankError` if it needs a rank that is open.
    """
    return DECOMPOSITIONS.rewrite(g, op, inputs)
