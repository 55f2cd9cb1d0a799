"""Runs PaddlePaddle and Caffe models on a CPU, with neither framework installed."""

from oarlock.api.model import Model, TensorInfo, load
from oarlock.api.tensors import LoDTensor, Outputs
from oarlock.errors import Error, InputError, ModelError, UnsupportedError

__all__ = [
    "Error",
    "InputError",
    "LoDTensor",
    "Model",
    "ModelError",
    "Outputs",
    "TensorInfo",
    "UnsupportedError",
    "load",
]
