"""Reads the blobs of a `.caffemodel`.

Forks of Caffe clash on the numbers of a layer's other fields, so those are only ever taken from the prototxt.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.files import decode, read_file
from oarlock.formats.schema import message_classes

_Net = message_classes(
    {
        "Net": {"v1_layers": (2, "V1Layer[]"), "layers": (100, "Layer[]")},
        "Layer": {"name": (1, "bytes"), "blobs": (7, "Blob[]")},
        "V1Layer": {"name": (4, "bytes"), "blobs": (6, "Blob[]")},
        "Shape": {"sizes": (1, "int64[]")},
        "Blob": {
            "num": (1, "int32"),
            "channels": (2, "int32"),
            "height": (3, "int32"),
            "width": (4, "int32"),
            "floats": (5, "float[]"),
            "shape": (7, "Shape"),
            "doubles": (8, "double[]"),
            "raw": (12, "bytes"),
        },
    }
)["Net"]


def read_caffemodel(path: Path) -> dict[str, list[NDArray[np.float32]]]:
    """Each layer's blobs, by the layer's name."""
    try:
        net = _Net.FromString(read_file(path))
    except DecodeError:
        raise ModelError(f"{path} is not a caffemodel, or is cut short or damaged") from None
    blobs = {}
    for layer in [*net.v1_layers, *net.layers]:
        if layer.blobs:
            name = decode(layer.name)
            blobs[name] = [_array(blob, f"{path}: a blob of layer {name!r}") for blob in layer.blobs]
    return blobs


def _array(blob: Any, place: str) -> NDArray[np.float32]:
    if blob.raw:
        raise UnsupportedError(f"{place} is stored as raw data")
    legacy = [blob.num, blob.channels, blob.height, blob.width]
    shape = legacy if any(legacy) else list(blob.shape.sizes)
    values = blob.doubles or blob.floats
    if min(shape, default=0) < 0 or math.prod(shape) != len(values):
        raise ModelError(f"{place} has shape {shape}, but {len(values)} values")
    return np.array(values, np.float32).reshape(shape)
