"""Stands in for `onnxruntime`."""

from oarlock.compat.onnxruntime import capi
from oarlock.compat.onnxruntime.descriptions import ModelMetadata, NodeArg
from oarlock.compat.onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from oarlock.compat.onnxruntime.session import CPU, InferenceSession
from oarlock.compat.stand_ins import missing_from, no_op, returning

__version__ = "1.32.0"
"""The release whose interface the drop-in follows."""


def get_available_providers() -> list[str]:
    return [CPU]


get_all_providers = get_available_providers
get_device = returning("CPU")
get_version_string = returning(__version__)
set_default_logger_severity = set_default_logger_verbosity = preload_dlls = no_op
disable_telemetry_events = enable_telemetry_events = no_op

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
__getattr__ = missing_from("onnxruntime")
