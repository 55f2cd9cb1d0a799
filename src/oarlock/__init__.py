"""Runs PaddlePaddle and Caffe models on a CPU, with neither framework installed."""

from oarlock.api.convert import Conversion, convert
from oarlock.api.mean import load_mean
from oarlock.api.model import Model, TensorInfo, load
from oarlock.api.plugins import register_operator
from oarlock.api.tensors import LoDTensor, Outputs
from oarlock.errors import Error, InputError, ModelError, UnsupportedError
from oarlock.frontends.custom import Operator, Tensor
from oarlock.limits import Limits

__all__ = [
    "Conversion",
    "Error",
    "InputError",
    "Limits",
    "LoDTensor",
    "Model",
    "ModelError",
    "Operator",
    "Outputs",
    "Tensor",
    "TensorInfo",
    "UnsupportedError",
    "convert",
    "load",
    "load_mean",
    "register_operator",
]
