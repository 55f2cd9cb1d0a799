"""Paddle limits the number that a normalisation adds to the variance."""

from __future__ import annotations

import math

import numpy as np

LARGEST_EPSILON = np.float32(0.001)


def with_small_epsilon(epsilon: float) -> tuple[float, float]:
    """A factor for a layer norm's items, and an epsilon that Paddle takes, which together give the same result."""
    factor = 0.5 ** math.ceil(math.log(epsilon / LARGEST_EPSILON, 4)) if np.float32(epsilon) > LARGEST_EPSILON else 1
    return factor, epsilon * factor**2
