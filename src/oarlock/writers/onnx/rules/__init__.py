"""Importing a module registers its rules."""

from oarlock.writers.onnx.rules import (
    arrays,
    control,
    convolution,
    elementwise,
    indexing,
    movement,
    nms,
    pooling,
    quantization,
    random,
    ranking,
    recurrent,
    reduction,
    resize,
    roi,
    sampling,
)

__all__ = [
    "arrays",
    "control",
    "convolution",
    "elementwise",
    "indexing",
    "movement",
    "nms",
    "pooling",
    "quantization",
    "random",
    "ranking",
    "recurrent",
    "reduction",
    "resize",
    "roi",
    "sampling",
]
