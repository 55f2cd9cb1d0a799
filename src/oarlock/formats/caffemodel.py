"""Reads the blobs of a `.caffemodel` or a `.binaryproto`.

Forks of Caffe clash on the numbers of a layer's other fields, so those are only ever taken from the prototxt.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from oarlock.errors import UnsupportedError
from oarlock.formats.diagnosis import Kind, bad_file
from oarlock.formats.files import File, decode, enforce_on, read_file
from oarlock.formats.schema import message_classes

Blob = NDArray[np.float32]

_HDF5_SIGNATURE = b"\x89HDF"
_RAW_DTYPES = {0: "<f8", 1: "<f4", 2: "<f2"}  # NVIDIA's fork stores blobs as bytes.
MESSAGES = message_classes(
    {
        "Net": {"v1_layers": (2, "V1Layer[]"), "layers": (100, "Layer[]")},
        "Layer": {"name": (1, "bytes"), "blobs": (7, "Blob[]")},
        "V1Layer": {"v0": (1, "V0Layer"), "name": (4, "bytes"), "blobs": (6, "Blob[]")},
        "V0Layer": {"name": (1, "bytes"), "blobs": (50, "Blob[]")},
        "Shape": {"sizes": (1, "int64[]")},
        "Blob": {
            "num": (1, "int32"),
            "channels": (2, "int32"),
            "height": (3, "int32"),
            "width": (4, "int32"),
            "floats": (5, "float[]"),
            "shape": (7, "Shape"),
            "doubles": (8, "double[]"),
            "raw_type": (10, "int32"),
            "raw": (12, "bytes"),
        },
    }
)


def read_caffemodel(path: File) -> list[tuple[str, list[Blob]]]:
    """The name and the blobs of each layer that has any."""
    net = _parse(path, "Net", Kind.CAFFEMODEL)
    enforce_on(path, "operators", len(net.v1_layers) + len(net.layers), "it has {} layers")
    layers = [*(layer.v0 if layer.HasField("v0") else layer for layer in net.v1_layers), *net.layers]
    if not layers:  # Protobuf takes many other files for messages whose fields it doesn't know.
        raise bad_file(path, Kind.CAFFEMODEL)
    named = [(decode(layer.name), layer.blobs) for layer in layers if layer.blobs]
    return [
        (name, [_array(blob, path, Kind.CAFFEMODEL, f"a blob of layer {name!r}") for blob in blobs])
        for name, blobs in named
    ]


def read_binaryproto(path: File) -> Blob:
    return _array(_parse(path, "Blob", Kind.MEAN), path, Kind.MEAN, "its blob")


def _parse(path: File, message: str, kind: Kind) -> Any:
    contents = read_file(path)
    if contents.startswith(_HDF5_SIGNATURE):
        raise UnsupportedError(f"{path} is an HDF5 file. Oarlock reads only Caffe's binary protobuf format")
    try:
        return MESSAGES[message].FromString(contents)
    except DecodeError:
        raise bad_file(path, kind) from None


def _array(blob: Any, path: File, kind: Kind, place: str) -> Blob:
    legacy = [blob.num, blob.channels, blob.height, blob.width]
    shape = legacy if any(legacy) else list(blob.shape.sizes)
    values = blob.doubles or blob.floats or _raw_values(blob, f"{path}: {place}")
    with suppress(ValueError):
        if min(shape, default=0) >= 0 and (len(values) or kind is Kind.CAFFEMODEL):
            return np.array(values, np.float32).reshape(shape)
    raise bad_file(path, kind, f"is cut short or damaged: {place} has shape {shape}, but {len(values)} values")


def _raw_values(blob: Any, place: str) -> NDArray[Any]:
    if blob.raw_type not in _RAW_DTYPES:
        raise UnsupportedError(f"{place} holds raw data of type {blob.raw_type}, and not floats")
    raw, dtype = blob.raw, np.dtype(_RAW_DTYPES[blob.raw_type])
    return np.frombuffer(raw, dtype, len(raw) // dtype.itemsize)
