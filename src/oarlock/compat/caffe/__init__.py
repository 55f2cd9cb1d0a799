"""Stands in for `caffe`, for inference."""

from oarlock.compat.caffe import io, proto
from oarlock.compat.caffe.classifier import Classifier
from oarlock.compat.caffe.net import Net
from oarlock.compat.caffe.proto.caffe_pb2 import TEST, TRAIN
from oarlock.compat.manners import accept, missing_from, stay_on_cpu

__all__ = [
    "TEST",
    "TRAIN",
    "Classifier",
    "Net",
    "init_log",
    "io",
    "proto",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
]
__getattr__ = missing_from("caffe")
__version__ = "1.0.0"

set_mode_cpu = init_log = accept


def set_mode_gpu() -> None:
    stay_on_cpu("caffe", "a GPU")


def set_device(device: int) -> None:
    stay_on_cpu("caffe", "a GPU")
