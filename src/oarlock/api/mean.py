"""Caffe's mean files."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def load_mean(path: str | os.PathLike[str]) -> NDArray[np.float32]:
    """The array in a `.binaryproto` file, in the shape that it states: usually [1, channels, height, width]."""
    from oarlock.formats.caffemodel import read_binaryproto

    return read_binaryproto(Path(path))
