"""Importing a module registers its rules."""

from oarlock.writers.onnx.rules import (
    arrays,
    control,
    convolution,
    elementwise,
    indexing,
    movement,
    pooling,
    ranking,
    recurrent,
    reduction,
    regions,
    resize,
    sampling,
    suppression,
)

__all__ = [
    "arrays",
    "control",
    "convolution",
    "elementwise",
    "indexing",
    "movement",
    "pooling",
    "ranking",
    "recurrent",
    "reduction",
    "regions",
    "resize",
    "sampling",
    "suppression",
]
