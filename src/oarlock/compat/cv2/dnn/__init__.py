"""Stands in for `cv2.dnn`: Caffe models run on Oarlock, and all else is OpenCV's own, if that is installed."""

from __future__ import annotations

from typing import Any

from oarlock.compat.cv2 import installed
from oarlock.compat.cv2.dnn import net
from oarlock.compat.cv2.dnn.models import ClassificationModel, DetectionModel, KeypointsModel, Model, SegmentationModel
from oarlock.compat.cv2.dnn.reading import readNet, readNetFromCaffe

__all__ = [
    "ClassificationModel",
    "DetectionModel",
    "KeypointsModel",
    "Model",
    "SegmentationModel",
    "readNet",
    "readNetFromCaffe",
]

DNN_BACKEND_DEFAULT, DNN_BACKEND_HALIDE, DNN_BACKEND_OPENCV, DNN_BACKEND_CUDA = 0, 1, 3, 5
DNN_TARGET_CPU, DNN_TARGET_OPENCL, DNN_TARGET_CUDA = 0, 1, 6
DNN_TARGET_CPU_FP16, DNN_TARGET_OPENCL_FP16, DNN_TARGET_CUDA_FP16 = 10, 2, 7


def __getattr__(name: str) -> Any:
    return net.Net if name == "Net" and not installed.opencv() else installed.attribute(f"dnn.{name}")
