"""Stands in for `cv2.dnn`: Caffe models run on Oarlock, and all else is OpenCV's own, if that is installed."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.compat.cv2 import real
from oarlock.compat.cv2.dnn.layers import UnsharingImporter
from oarlock.compat.cv2.dnn.net import Net as CaffeBackedNet
from oarlock.compat.nets import CaffeNet
from oarlock.errors import InputError, UnsupportedError
from oarlock.frontends import Source

DNN_BACKEND_DEFAULT, DNN_BACKEND_OPENCV, DNN_BACKEND_CUDA = 0, 3, 5
DNN_TARGET_CPU, DNN_TARGET_OPENCL, DNN_TARGET_CUDA = 0, 1, 6

_originals: dict[str, Callable[..., Any]] = {}
"""OpenCV's functions that `extend` has replaced, by their paths in `cv2`."""
_registered_types: set[str] = set()


def __getattr__(name: str) -> Any:
    return real.attribute(f"dnn.{name}")


def extend(cv2: Any) -> None:
    """Teaches OpenCV 5 to read Caffe models."""
    _originals["dnn.readNet"] = cv2.dnn.readNet
    cv2.dnn.readNet, cv2.dnn.readNetFromCaffe = readNet, readNetFromCaffe
    for name, replacement in (("dnn_registerLayer", register_layer), ("dnn_unregisterLayer", unregister_layer)):
        if hasattr(cv2, name):
            _originals[name] = getattr(cv2, name)
            setattr(cv2, name, replacement)


def register_layer(type: str, layer_class: Any) -> None:
    """A Caffe net that has such a layer is refused, since Oarlock would run its own layer of that name."""
    _original("dnn_registerLayer")(type, layer_class)
    _registered_types.add(type)


def unregister_layer(type: str) -> None:
    _original("dnn_unregisterLayer")(type)
    _registered_types.discard(type)


@real.as_opencv_errors()
def readNetFromCaffe(
    prototxt: Any = None, caffeModel: Any = None, *, bufferProto: Any = None, bufferModel: Any = None
) -> CaffeBackedNet:
    """Takes two paths, or two buffers. The weights are optional."""
    program, weights = _source(prototxt) or _source(bufferProto), _source(caffeModel) or _source(bufferModel)
    if program is None:
        raise InputError("a Caffe model needs its prototxt")
    net = CaffeNet(program, weights, threads=real.threads(), importer_class=UnsharingImporter)
    if replaced := sorted(_registered_types.intersection(layer.type for layer in net.layers)):
        advice = "Use oarlock.register_operator: see docs/plugins.md"
        raise UnsupportedError(f"{net.path} has the layers {replaced}, which cv2.dnn_registerLayer replaces. {advice}")
    return CaffeBackedNet(net)


def readNet(*arguments: Any, **settings: Any) -> Any:
    """Takes `(model, config, framework)` as paths, or `(framework, bufferModel, bufferConfig)`."""
    has_buffers = "bufferModel" in settings or any(map(_is_buffer, arguments))
    names = ("framework", "bufferModel", "bufferConfig") if has_buffers else ("model", "config", "framework")
    given = dict(zip(names, arguments, strict=False)) | settings
    is_named = str(given.get("framework")).lower() == "caffe"
    if has_buffers and is_named:
        return readNetFromCaffe(given.get("bufferConfig"), given.get("bufferModel"))
    model, config = given.get("model"), given.get("config")
    suffixes = [Path(path).suffix if isinstance(path, str | os.PathLike) else "" for path in (model, config)]
    if not is_named and {".caffemodel", ".prototxt"}.isdisjoint(suffixes):
        return _original("dnn.readNet")(*arguments, **settings)
    is_swapped = suffixes[0] == ".prototxt" or suffixes[1] == ".caffemodel"
    return readNetFromCaffe(model, config) if is_swapped else readNetFromCaffe(config, model)


def _original(path: str) -> Callable[..., Any]:
    current = real.attribute(path)  # Importing OpenCV may extend it.
    return _originals.get(path, current)


def _is_buffer(given: Any) -> bool:
    return isinstance(given, bytes | bytearray | memoryview | np.ndarray)


def _source(given: Any) -> Source | None:
    """An empty path or buffer stands for none."""
    return (bytes(given) if _is_buffer(given) else given) or None
