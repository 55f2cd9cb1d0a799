"""ONNX models to the graph."""

from oarlock.frontends.onnx import operators
from oarlock.frontends.onnx.model import import_onnx

__all__ = ["import_onnx", "operators"]
