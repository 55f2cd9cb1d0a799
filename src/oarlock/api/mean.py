"""Caffe's mean files."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from oarlock.frontends.sources import Source, as_file


def load_mean(path: Source) -> NDArray[np.float32]:
    """The array in a `.binaryproto` file, in the shape that it states: usually [1, channels, height, width]."""
    from oarlock.formats.caffemodel import read_binaryproto

    return read_binaryproto(as_file(path, "mean"))
