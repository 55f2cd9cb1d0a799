"""Stands in for `cv2`: Caffe models run on Oarlock, and all else is OpenCV's own, if that is installed."""

from typing import Any

from oarlock.compat.cv2 import dnn, real

dnn_registerLayer = dnn.register_layer
dnn_unregisterLayer = dnn.unregister_layer


def __getattr__(name: str) -> Any:
    return real.error_type() if name == "error" else real.attribute(name)
