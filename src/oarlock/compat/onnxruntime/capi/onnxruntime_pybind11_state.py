"""ONNX Runtime's errors."""

# ruff: noqa: N818
from oarlock.compat.stand_ins import missing_from


class EngineError(Exception): ...


class EPFail(Exception): ...


class Fail(Exception): ...


class InvalidArgument(Exception): ...


class InvalidGraph(Exception): ...


class InvalidProtobuf(Exception): ...


class ModelLoaded(Exception): ...


class NoModel(Exception): ...


class NoSuchFile(Exception): ...


class NotFound(Exception): ...


class NotImplemented(Exception): ...


class RuntimeException(Exception): ...


__getattr__ = missing_from("onnxruntime.capi.onnxruntime_pybind11_state")
