"""Runs PaddlePaddle, Caffe and ONNX models on a CPU, with no framework installed."""

from typing import TYPE_CHECKING

from oarlock.collector import collector_paused

with collector_paused():
    from oarlock.api.convert import Conversion, convert
    from oarlock.api.mean import load_mean
    from oarlock.api.model import Model, TensorInfo, load
    from oarlock.api.plugins import register_operator
    from oarlock.api.quantize import Quantization, quantize
    from oarlock.api.tensors import LoDTensor, Outputs
    from oarlock.errors import Error, InputError, ModelError, UnsupportedError
    from oarlock.limits import Limits

if TYPE_CHECKING:
    from oarlock.frontends.custom import Operator, Tensor
else:

    def __getattr__(name: str) -> type:
        """The classes for plugins are imported on first use, since they need all of Paddle's operators."""
        if name not in ("Operator", "Tensor"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from oarlock.frontends import custom

        return getattr(custom, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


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
    "Quantization",
    "Tensor",
    "TensorInfo",
    "UnsupportedError",
    "convert",
    "load",
    "load_mean",
    "quantize",
    "register_operator",
]
