"""`paddle.inference.Config`: where the model is, its threads and precision, and switches that change no answer."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from oarlock import InputError, Model, ModelError, load
from oarlock.api.precision import choose_precision
from oarlock.compat.errors import catchable
from oarlock.compat.paddle.inference.enums import PrecisionType
from oarlock.compat.session import leading
from oarlock.compat.stand_ins import AnyPath, StandIn, returning, warn_cpu_only

_TUNING = """
    delete_pass enable_custom_passes enable_memory_optim enable_new_executor enable_profile enable_save_optim_model
    set_optim_cache_dir set_optimization_level switch_ir_debug use_optimized_model enable_cinn
    disable_mkldnn_fc_passes enable_mkldnn_int8 set_mkldnn_cache_capacity set_mkldnn_op
    disable_onednn_fc_passes enable_onednn_int8 set_onednn_cache_capacity set_onednn_op
    set_bfloat16_op enable_onnxruntime disable_onnxruntime enable_ort_optimization
"""
# Settings of devices, which don't ask for one by themselves.
_FOR_DEVICES = """
    collect_shape_range_info enable_low_precision_io enable_tensorrt_dla
    enable_tensorrt_explicit_quantization enable_tensorrt_inspector enable_tensorrt_memory_optim enable_tensorrt_oss
    enable_tensorrt_varseqlen enable_tuned_tensorrt_dynamic_shape exp_disable_mixed_precision_ops
    exp_disable_tensorrt_dynamic_shape_ops exp_disable_tensorrt_ops exp_disable_tensorrt_subgraph
    exp_enable_mixed_precision_ops exp_enable_use_cutlass exp_specify_tensorrt_subgraph_precision
    set_tensorrt_optimization_level set_trt_dynamic_shape_info set_xpu_config set_xpu_device_id
"""
_GPU, _TENSORRT, _ONEDNN = "a GPU", "TensorRT", "oneDNN"


def _switch(default: bool) -> tuple[Callable[..., None], Callable[[Config], bool]]:
    """A setter and a getter, for a switch that is only remembered."""
    key = object()

    def set_to(self: Config, x: bool = True) -> None:
        self._switches[key] = bool(x)

    return set_to, lambda self: self._switches.get(key, default)


def _asking_for(engine: str, on_cpu: bool = False) -> Callable[..., None]:
    """Of the arguments only a precision counts, whose name and place differ between engines and releases."""

    def enable(self: Config, *arguments: object, **settings: object) -> None:
        if not on_cpu:
            warn_cpu_only("paddle", engine)
        given = (x for x in (*arguments, *settings.values()) if isinstance(x, PrecisionType))
        self._precisions[engine] = next(given, PrecisionType.Float32)

    return enable


class PassBuilder(
    StandIn, original="PassBuilder", accepts="append_pass delete_pass insert_pass set_passes turn_on_debug"
):
    """Oarlock runs none of Paddle's passes."""

    def all_passes(self) -> list[str]:
        return []


class Config(StandIn, original="paddle.inference.Config", accepts=_TUNING + _FOR_DEVICES):
    Precision = PrecisionType

    def __init__(self, model: AnyPath | Config | None = None, params: AnyPath | None = None, /) -> None:
        self._folder = self._program = self._params = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._threads = 1
        self._switches: dict[object, bool] = {}
        self._precisions: dict[str, PrecisionType] = {}
        """By the engine or device that it was asked of."""
        if isinstance(model, Config):
            vars(self).update(vars(model), _switches=dict(model._switches), _precisions=dict(model._precisions))
        elif model is not None:
            self.set_model(model, params)

    def set_model(self, model: AnyPath, params: AnyPath | None = None, /) -> None:
        """Takes a folder, a program and its weights, or a folder and the stem of both files' names."""
        self._folder, self._program, self._params, self._buffers = "", "", "", None
        if params is None:
            self._folder = os.fspath(model)
        elif Path(model).is_dir():
            stem = os.path.join(model, params)  # noqa: PTH118  # Paddle keeps the spelling.
            is_old = Path(f"{stem}.pdmodel").exists() and not Path(f"{stem}.json").exists()
            self._program, self._params = f"{stem}.{'pdmodel' if is_old else 'json'}", f"{stem}.pdiparams"
        else:
            self._program, self._params = os.fspath(model), os.fspath(params)

    def set_prog_file(self, path: AnyPath, /) -> None:
        self._program = os.fspath(path)

    def set_params_file(self, path: AnyPath, /) -> None:
        self._params = os.fspath(path)

    @catchable()
    def set_model_buffer(self, program: bytes, program_size: int, params: bytes, params_size: int, /) -> None:
        self._buffers = leading(program, program_size), leading(params, params_size)

    def set_cpu_math_library_num_threads(self, threads: int, /) -> None:
        self._threads = threads

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._program

    def params_file(self) -> str:
        return self._params

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def cpu_math_library_num_threads(self) -> int:
        return self._threads

    def pass_builder(self) -> PassBuilder:
        return PassBuilder()

    def summary(self) -> str:
        model = "in memory" if self._buffers else self._folder or self._program
        return f"runtime: Oarlock, on the CPU\nmodel: {model}\ncpu_math_thread: {self._threads}\n"

    switch_ir_optim, ir_optim = _switch(True)
    switch_specify_input_names, specify_input_name = _switch(False)
    switch_use_feed_fetch_ops, use_feed_fetch_ops_enabled = _switch(False)
    disable_glog_info, glog_info_disabled = _switch(False)
    enable_new_ir, new_ir_enabled = _switch(False)
    enable_onednn, onednn_enabled = _switch(True)

    def disable_onednn(self) -> None:
        Config.enable_onednn(self, False)

    enable_mkldnn, disable_mkldnn, mkldnn_enabled = enable_onednn, disable_onednn, onednn_enabled

    def enable_onednn_bfloat16(self) -> None:
        self._precisions[_ONEDNN] = PrecisionType.Bfloat16

    enable_mkldnn_bfloat16 = enable_onednn_bfloat16

    def set_ipu_config(self, ipu_enable_fp16: bool = False, *arguments: object, **settings: object) -> None:
        self._precisions["the IPU's settings"] = PrecisionType.Half if ipu_enable_fp16 else PrecisionType.Float32

    def disable_gpu(self) -> None:
        self._precisions |= dict.fromkeys((_GPU, _TENSORRT), PrecisionType.Float32)

    def tensorrt_precision_mode(self) -> PrecisionType:
        return self._precisions.get(_TENSORRT, PrecisionType.Float32)

    enable_lite_engine = _asking_for("Lite", on_cpu=True)
    enable_openvino_engine = _asking_for("OpenVINO", on_cpu=True)
    enable_use_gpu = _asking_for(_GPU)
    enable_tensorrt_engine = _asking_for(_TENSORRT)
    enable_opencl = _asking_for("OpenCL")
    enable_xpu = _asking_for("an XPU")
    enable_npu = _asking_for("an NPU")
    enable_mlu = _asking_for("an MLU")
    enable_ipu = _asking_for("an IPU")
    enable_custom_device = _asking_for("a custom device")

    use_gpu = use_xpu = use_npu = use_opencl = returning(False)
    lite_engine_enabled = onnxruntime_enabled = openvino_engine_enabled = returning(False)
    tensorrt_engine_enabled = tensorrt_dynamic_shape_enabled = tuned_tensorrt_dynamic_shape = returning(False)
    mkldnn_int8_enabled = onednn_int8_enabled = shape_range_info_collected = returning(False)
    gpu_device_id = xpu_device_id = memory_pool_init_size_mb = fraction_of_gpu_memory_for_pool = returning(0)

    def _asks_for_16_bits(self) -> bool:
        asked = (x for engine, x in self._precisions.items() if engine != _ONEDNN or Config.onednn_enabled(self))
        return any(x in (PrecisionType.Half, PrecisionType.Bfloat16) for x in asked)

    @catchable()
    def _load(self) -> Model:
        program, params = self._buffers or (self._folder or self._program, self._params)
        threads = max(self._threads, 1)
        precision = choose_precision(default="fast" if self._asks_for_16_bits() else "float32")
        if not program:
            raise InputError("the Config has no model: call set_model or set_model_buffer")
        if params and isinstance(params, str) and not Path(params).exists():
            with suppress(ModelError):  # Paddle doesn't look for the file unless the program has weights.
                return load(program, b"", threads=threads, precision=precision)
        return load(program, params or None, threads=threads, precision=precision)
