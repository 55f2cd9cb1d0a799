"""Whole operators spelt out in gathers, sorts and loops, for a writer that has nothing quicker.

Importing a module registers its compositions. That of `windows` comes first, and the others see only channels first.
"""

from oarlock.writers.common.compositions import (
    boxes,
    convolution,
    decoding,
    formulas,
    groups,
    pooling,
    recurrent,
    resize,
    sampling,
    sequences,
)

__all__ = [
    "boxes",
    "convolution",
    "decoding",
    "formulas",
    "groups",
    "pooling",
    "recurrent",
    "resize",
    "sampling",
    "sequences",
]
