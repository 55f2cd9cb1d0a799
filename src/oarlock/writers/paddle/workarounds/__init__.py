"""Rules that avoid what Paddle Inference gets wrong or fails on. Importing a module registers its rules."""

from oarlock.writers.paddle.workarounds import dtypes, empty_tensors, infinities, onednn, top_k

__all__ = ["dtypes", "empty_tensors", "infinities", "onednn", "top_k"]
