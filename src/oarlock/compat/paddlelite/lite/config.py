"""Paddle Lite's two kinds of configuration."""

from __future__ import annotations

import os
from collections.abc import Iterable

from oarlock import InputError, Model, load
from oarlock.api.precision import choose_precision
from oarlock.compat.errors import catchable
from oarlock.compat.paddlelite.lite.places import CPU_TARGETS, CLPrecisionType, Place, PowerMode, PrecisionType
from oarlock.compat.session import leading
from oarlock.compat.stand_ins import AnyPath, StandIn, warn_cpu_only

# Settings of devices, which don't ask for one by themselves.
_FOR_DEVICES = """
    set_metal_lib_path set_metal_use_memory_reuse set_metal_use_mps set_nnadapter_context_properties
    set_nnadapter_dynamic_shape_info set_nnadapter_mixed_precision_quantization_config_path
    set_nnadapter_model_cache_buffers set_nnadapter_model_cache_dir set_nnadapter_subgraph_partition_config_path
    set_opencl_binary_path_name set_opencl_tune
"""


class BaseConfig(StandIn, original="paddlelite.lite.ConfigBase", accepts=_FOR_DEVICES):
    def __init__(self) -> None:
        self._folder = self._program = self._params = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._threads, self._power_mode = 1, PowerMode.LITE_POWER_NO_BIND
        self._places: tuple[Place, ...] = ()
        self._opencl_precision = CLPrecisionType.CL_PRECISION_AUTO

    def set_model_dir(self, path: AnyPath) -> None:
        self._folder = os.fspath(path)

    @catchable()
    def set_model_buffer(self, program: bytes, program_size: int, params: bytes, params_size: int) -> None:
        self._buffers = leading(program, program_size), leading(params, params_size)

    def set_threads(self, threads: int) -> None:
        self._threads = threads

    def set_power_mode(self, mode: PowerMode) -> None:
        self._power_mode = mode

    def set_opencl_precision(self, precision: CLPrecisionType) -> None:
        self._opencl_precision = precision

    def set_nnadapter_device_names(self, names: Iterable[str]) -> None:
        for name in filter(None, names):
            warn_cpu_only("paddlelite", repr(name))

    def model_dir(self) -> str:
        return self._folder

    def is_model_from_memory(self) -> bool:
        return self._buffers is not None

    def threads(self) -> int:
        return self._threads

    def power_mode(self) -> PowerMode:
        return self._power_mode

    def _sources(self) -> tuple[str | bytes, str | bytes | None]:
        program, params = self._buffers or (self._program or self._folder, self._params)
        if not program:
            raise InputError(f"the {type(self).__name__} has no model: set its file, its folder or its buffer")
        return program, params or None

    @catchable()
    def _load(self) -> Model:
        has_fp16_place = any(place.percision == PrecisionType.FP16 for place in self._places)
        rounds = has_fp16_place or self._opencl_precision == CLPrecisionType.CL_PRECISION_FP16
        precision = choose_precision(default="fast" if rounds else "float32")
        return load(*self._sources(), threads=max(self._threads, 1), precision=precision)


class MobileConfig(BaseConfig, original="paddlelite.lite.MobileConfig"):
    def set_model_from_file(self, path: AnyPath) -> None:
        self._program, self._buffers = os.fspath(path), None

    def set_model_from_buffer(self, buffer: bytes) -> None:
        self._buffers = bytes(buffer), b""


class CxxConfig(BaseConfig, original="paddlelite.lite.CxxConfig", accepts="add_discarded_pass set_passes_internal"):
    def set_model_file(self, path: AnyPath) -> None:
        self._program = os.fspath(path)

    def set_param_file(self, path: AnyPath) -> None:
        self._params = os.fspath(path)

    def set_valid_places(self, places: Iterable[Place]) -> None:
        self._places = tuple(places)
        for place in self._places:
            if place.target not in CPU_TARGETS:
                warn_cpu_only("paddlelite", place.target.name)

    def model_file(self) -> str:
        return self._program

    def param_file(self) -> str:
        return self._params
