"""ONNX files to plain records. The `onnx` package is slow to import, so only what needs it does."""

from oarlock.formats.onnx.elements import ELEMENTS, Element, element_numbered
from oarlock.formats.onnx.reading import read_function, read_model
from oarlock.formats.onnx.records import (
    Attribute,
    Declaration,
    FunctionRecord,
    GraphRecord,
    ModelRecord,
    NodeRecord,
    Reference,
    TensorRecord,
)

__all__ = [
    "ELEMENTS",
    "Attribute",
    "Declaration",
    "Element",
    "FunctionRecord",
    "GraphRecord",
    "ModelRecord",
    "NodeRecord",
    "Reference",
    "TensorRecord",
    "element_numbered",
    "read_function",
    "read_model",
]
