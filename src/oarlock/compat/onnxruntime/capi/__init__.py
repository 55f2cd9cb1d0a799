"""Stands in for `onnxruntime.capi`, where programs find the errors."""

from oarlock.compat.onnxruntime.capi import onnxruntime_pybind11_state
from oarlock.compat.stand_ins import missing_from

__all__ = ["onnxruntime_pybind11_state"]
__getattr__ = missing_from("onnxruntime.capi")
