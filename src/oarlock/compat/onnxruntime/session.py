"""ONNX Runtime's `InferenceSession`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from oarlock import InputError, Model, UnsupportedError, load
from oarlock.compat.errors import catchable, missing_message
from oarlock.compat.onnxruntime.capi import onnxruntime_pybind11_state as errors
from oarlock.compat.onnxruntime.descriptions import ModelMetadata, NodeArg, read_declarations
from oarlock.compat.onnxruntime.options import RunOptions, SessionOptions
from oarlock.compat.stand_ins import AnyPath, StandIn, warn_cpu_only
from oarlock.formats.onnx.messages import MESSAGES
from oarlock.frontends import existing_file

CPU = "CPUExecutionProvider"
Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]

# Oarlock's errors are divided up otherwise, so each is all that ONNX Runtime may raise at that step.
_LOAD_ERRORS = errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.InvalidProtobuf, errors.NotImplemented
_RUN_ERRORS = errors.Fail, errors.InvalidArgument, errors.RuntimeException


class InferenceSession(StandIn, original="onnxruntime.InferenceSession", accepts="disable_fallback enable_fallback"):
    def __init__(
        self,
        path_or_bytes: AnyPath | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **tuning: Any,
    ) -> None:
        _warn_of_devices(providers)
        # Programs read these three, though they are private.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._providers = [CPU]
        self._provider_options: dict[str, dict[str, str]] = {CPU: {}}
        self._options = sess_options or SessionOptions()
        source = path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes)
        with catchable(errors.NoSuchFile):
            file = existing_file(source, "model")
        with catchable(*_LOAD_ERRORS):
            if self._options.optimized_model_filepath:
                raise UnsupportedError(missing_message("onnxruntime.SessionOptions.optimized_model_filepath"))
            inputs, overridable, outputs, self._metadata = read_declarations(file)
            model = load(source, threads=max(self._options.intra_op_num_threads, 0) or None)
            self._inputs, self._overridable = list(map(NodeArg._of, inputs)), list(map(NodeArg._of, overridable))
            self._outputs = list(map(NodeArg._of, outputs, model.outputs))
        self._models: dict[frozenset[str], Model] = {frozenset(): model}
        """By the initializers that they take as inputs."""

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[NDArray[Any]]:
        with catchable(ValueError):
            if missing := [x.name for x in self._inputs if x.name not in input_feed]:
                raise InputError(f"the inputs {missing} are missing from the feed, which has {list(input_feed)}")
        with catchable(*_RUN_ERRORS):
            if run_options and run_options.terminate:
                raise InputError("the run's options have `terminate` set")
            known = [x.name for x in self._outputs]
            if unknown := [name for name in output_names or () if name not in known]:
                raise InputError(f"the model has no output named {unknown[0]!r}. Its outputs are {known}")
            model = self._overriding(frozenset(x.name for x in self._overridable if x.name in input_feed))
            for port in model.inputs:
                if isinstance(given := input_feed[port.name], np.ndarray) and given.dtype != port.dtype:
                    raise InputError(f"the input {port.name!r} must be {port.dtype}, but is {given.dtype}")
            results = model.run(input_feed)
        return [results[name] for name in output_names or known]

    def _overriding(self, names: frozenset[str]) -> Model:
        """Initializers are compiled into a model, so feeding some takes another one."""
        if names not in self._models:
            restore, (files, program, *settings) = self._models[frozenset()].__reduce__()
            message, fed = MESSAGES["Model"].FromString(files[program]), {name.encode() for name in names}
            for tensor in [x for x in message.graph.initializer if x.name in fed]:
                message.graph.initializer.remove(tensor)
            self._models[names] = restore({**files, program: message.SerializeToString()}, program, *settings)
        return self._models[names]

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        _warn_of_devices(providers)


def _warn_of_devices(providers: Providers | None) -> None:
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers or ()]
    if devices := [name for name in names if name != CPU]:
        warn_cpu_only("onnxruntime", devices[0], stacklevel=4)
