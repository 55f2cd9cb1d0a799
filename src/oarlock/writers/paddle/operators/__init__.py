"""Importing a module registers its rules."""

from oarlock.writers.paddle.operators import (
    activations,
    arithmetic,
    arrays,
    control,
    detection,
    images,
    indexing,
    normalization,
    quantization,
    random,
    reductions,
    shapes,
    slicing,
)

__all__ = [
    "activations",
    "arithmetic",
    "arrays",
    "control",
    "detection",
    "images",
    "indexing",
    "normalization",
    "quantization",
    "random",
    "reductions",
    "shapes",
    "slicing",
]
