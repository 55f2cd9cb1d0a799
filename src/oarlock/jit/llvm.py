"""All that Oarlock asks of llvmlite. Callers hold `compiler`'s lock around anything that compiles or loads."""

from __future__ import annotations

from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as binding

VERSION: str = llvmlite.__version__


@cache
def host_triple() -> str:
    return str(binding.get_process_triple())


def host_architecture() -> str:
    return host_triple().split("-")[0].replace("arm64", "aarch64")


@cache
def host_features() -> frozenset[str]:
    if host_architecture() != "x86_64":
        return frozenset()
    return frozenset(name for name, present in binding.get_host_cpu_features().items() if present)


def _new_machine(triple: str, features: tuple[str, ...]) -> Any:
    if triple == host_triple():  # The others would take time and memory.
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
    else:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    return binding.Target.from_triple(triple).create_target_machine(
        features=",".join(f"+{name}" for name in features), opt=2, reloc="pic", codemodel="small", jit=False
    )


_machine = cache(_new_machine)


def _optimised(source: str, machine: Any) -> Any:
    """Kernels are written as they should run, so it is enough to put their variables into registers."""
    module = binding.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    with (
        binding.create_pipeline_tuning_options() as tuning,
        binding.create_pass_builder(machine, tuning) as builder,
        binding.create_new_module_pass_manager() as passes,
    ):
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
    return module


def emit_object(source: str, triple: str, features: tuple[str, ...]) -> bytes:
    machine = _machine(triple, features)
    return bytes(machine.emit_object(_optimised(source, machine)))


def emit_assembly(source: str, triple: str, features: tuple[str, ...]) -> str:
    machine = _machine(triple, features)
    return str(machine.emit_assembly(_optimised(source, machine)))


@cache
def _engine() -> Any:
    # llvmlite's own memory manager keeps an object's code near its constants, as the small code model needs.
    return binding.create_mcjit_compiler(binding.parse_assembly(""), _new_machine(host_triple(), ()), use_lmm=True)


def load_object(code: bytes, symbol: str) -> int:
    """The address of a function. The object stays loaded for as long as the process lives."""
    engine = _engine()
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address(symbol))
