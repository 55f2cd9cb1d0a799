"""Random tensors, for the operators that draw."""

from __future__ import annotations

from typing import Literal

import numpy as np

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.ir import FLOAT32, DType, Value
from oarlock.ops import Emitter, Integers


def noise(g: Emitter, kind: Literal["uniform", "normal"], shape: Integers, dtype: DType, seed: int = 0) -> Value:
    if dtype.kind != "f":
        raise UnsupportedError(f"it would draw {kind} numbers of {dtype}")
    drawn = ops.Noise(g.node_count, seed, kind, np.promote_types(dtype, FLOAT32))
    return g.cast(g.apply(drawn, g.integers(shape)), dtype)


def uniform_like(g: Emitter, x: Value, seed: int = 0) -> Value:
    return noise(g, "uniform", g.shape(x), x.type.dtype, seed)
