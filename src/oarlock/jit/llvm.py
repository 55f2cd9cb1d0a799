"""All that Oarlock asks of llvmlite. Each compilation has its own context and machine, so several can run at once."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as binding
from llvmlite.binding import ffi

from oarlock.errors import UnsupportedError

VERSION: str = llvmlite.__version__

_WRITABLE_DATA = "\n@writable = private global i8 1, align 64"
"""On Windows a large frame calls `__chkstk` through a table, which the loader forgets to reserve memory for. It aborts
unless the object has writable data, whose alignment leaves room."""
_PROBE_CODE = (
    r"\49\89\e2"  # mov r10, rsp
    r"\49\89\e3"  # mov r11, rsp
    r"\49\29\c3"  # sub r11, rax
    r"\49\81\ea\00\10\00\00"  # next: sub r10, 4096
    r"\41\85\02"  # test [r10], eax
    r"\4d\39\da"  # cmp r10, r11
    r"\77\f1"  # ja next
    r"\c3"  # ret
)
_STACK_PROBE = (
    f'\ndefine internal void @___chkstk_ms() naked nounwind prologue [25 x i8] c"{_PROBE_CODE}" {{ unreachable }}'
)
"""Windows wants a large frame's pages touched in order. MSVC and MinGW have different names for the function that does
so, so a COFF object brings its own. It is in bytes, since llvmlite only assembles for the host."""


@cache
def host_triple() -> str:
    """LLVM's linker for COFF objects aborts where their constants land far from their code, so Windows gets ELF too."""
    return str(binding.get_process_triple()) + ("-elf" if os.name == "nt" else "")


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
    if "sse4a" in features:
        binding.initialize_native_asmparser()  # For `Floats.spread_at`.
    if triple.startswith("x86"):  # Otherwise LLVM splits that instruction in two.
        features = (*features, "fast-dpwssd")
    return binding.Target.from_triple(triple).create_target_machine(
        features=",".join(f"+{name}" for name in features), opt=2, reloc="pic", codemodel="small", jit=False
    )


@contextmanager
def _optimised(source: str, machine: Any) -> Iterator[Any]:
    """Kernels are written as they should run, so it is enough to put their variables into registers."""
    with binding.create_context() as context, binding.parse_assembly(source, context) as module:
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
        yield module


def emit_object(source: str, triple: str, features: tuple[str, ...]) -> bytes:
    if "windows" in triple and triple.endswith("-elf"):
        source += _WRITABLE_DATA
    elif "windows" in triple:  # Debuggers and crash reports walk the stack by the tables.
        source = source.replace(" nounwind ", " nounwind uwtable ") + _STACK_PROBE
    with _new_machine(triple, features) as machine, _optimised(source, machine) as module:
        # llvmlite takes one lock around every call. This one is most of a cold start, and LLVM needs no lock for it.
        unlocked = getattr(getattr(ffi.lib, "LLVMPY_TargetMachineEmitToMemory", None), "_cfn", None)
        if unlocked is None:
            return bytes(machine.emit_object(module))
        with ffi.OutputString() as complaint:
            if not (buffer := unlocked(machine, module, 1, complaint)):
                raise RuntimeError(str(complaint))
        code = ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
        return code


def emit_assembly(source: str, triple: str, features: tuple[str, ...]) -> str:
    with _new_machine(triple, features) as machine, _optimised(source, machine) as module:
        return str(machine.emit_assembly(module))


@cache
def _engine() -> Any:
    # llvmlite's own memory manager keeps an object's code near its constants, as the small code model needs.
    return binding.create_mcjit_compiler(binding.parse_assembly(""), _new_machine(host_triple(), ()), use_lmm=True)


def _check_executable_memory() -> None:
    """LLVM doesn't report that it was refused, and the first call would crash."""
    try:
        binding.check_jit_execution()
    except OSError as error:
        raise UnsupportedError(
            f"the system denies this process executable memory ({os.strerror(error.errno or 0)}), which Oarlock's "
            "kernels need. Lift systemd's MemoryDenyWriteExecute, or allow SELinux's execmem. "
            "backend='reference' and the libraries of `oarlock export` need none"
        ) from None


def load_objects(objects: Mapping[str, bytes]) -> dict[str, int]:
    """The address of each one's function, by its symbol. They stay loaded. One thread at a time may call this."""
    _check_executable_memory()
    engine = _engine()
    for code in objects.values():
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()  # Once, so that objects share pages.
    return {symbol: int(engine.get_function_address(symbol)) for symbol in objects}
