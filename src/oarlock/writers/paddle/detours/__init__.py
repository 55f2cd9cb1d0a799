"""Ways around what Paddle Inference gets wrong or fails on. Importing a module registers its detours."""

from oarlock.writers.paddle.detours import dtypes, empties, onednn, ties

__all__ = ["dtypes", "empties", "onednn", "ties"]
