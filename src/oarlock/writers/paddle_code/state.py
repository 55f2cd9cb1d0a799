"""Writes a `.pdparams` file, which is a pickled dictionary of NumPy arrays."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.ir import Array

PROTOCOL = 4


class _Pickler(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        """NumPy 2 would name a private module of its own, which the NumPy beside an older Paddle lacks."""
        if isinstance(item, np.ndarray):
            return np.ndarray, (0,), (1, item.shape, item.dtype, False, item.tobytes())
        return NotImplemented


def write_state(path: Path, state: Mapping[str, Array]) -> None:
    with path.open("wb") as file:
        _Pickler(file, PROTOCOL).dump(dict(state))
