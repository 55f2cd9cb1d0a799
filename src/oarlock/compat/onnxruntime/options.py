"""The options of a session and of a run, and their enumerations."""

from __future__ import annotations

from enum import IntEnum

from oarlock.compat.stand_ins import StandIn


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_LAYOUT = range(4)
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL, ORT_PARALLEL = range(2)


class ExecutionOrder(IntEnum):
    DEFAULT, PRIORITY_BASED, MEMORY_EFFICIENT = range(3)


class _Options(StandIn, original="Options"):
    logid, log_severity_level, log_verbosity_level = "", -1, 0

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} has no entry {key!r}")
        return self._entries[key]


class SessionOptions(
    _Options,
    original="onnxruntime.SessionOptions",
    accepts="add_free_dimension_override_by_name add_free_dimension_override_by_denotation",
):
    intra_op_num_threads = inter_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = use_per_session_threads = True
    enable_profiling = use_deterministic_compute = False
    optimized_model_filepath, profile_file_prefix = "", "onnxruntime_profile_"

    add_session_config_entry, get_session_config_entry = _Options._add_entry, _Options._get_entry


class RunOptions(_Options, original="onnxruntime.RunOptions"):
    only_execute_path_to_fetches = terminate = False

    add_run_config_entry, get_run_config_entry = _Options._add_entry, _Options._get_entry
