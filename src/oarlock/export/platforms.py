"""The systems and CPUs that a model can be exported for."""

from __future__ import annotations

import re
from dataclasses import dataclass

from oarlock.errors import InputError
from oarlock.jit import TARGETS, Target, choose_target, llvm
from oarlock.jit.target import WASM
from oarlock.runtime.cores import second_level_cache

ARMV7 = Target("neon", "arm", ("neon",), lanes=4, registers=16, rounds=False, converts_halves=False)

_VENDOR = r"(?:-\w+)?"
_TRIPLES = {
    "x86_64-linux-gnu": rf"x86[_-]64{_VENDOR}-linux(-gnu|-musl)?",
    "aarch64-linux-gnu": rf"(aarch64|arm64){_VENDOR}-linux(-gnu|-musl)?",
    "armv7-linux-gnueabihf": rf"arm(v7[al]?)?{_VENDOR}-linux(-gnueabihf|-musleabihf)?",
    "aarch64-linux-android": rf"(aarch64|arm64){_VENDOR}-linux-android\d*",
    "armv7-linux-androideabi": rf"arm(v7a?)?{_VENDOR}-linux-android(eabi)?\d*",
    "x86_64-linux-android": rf"x86[_-]64{_VENDOR}-linux-android\d*",
    "arm64-apple-macos11": r"(aarch64|arm64)-apple-(macosx?|darwin)[\d.]*",
    "x86_64-apple-macos10.13": r"x86[_-]64-apple-(macosx?|darwin)[\d.]*",
    "arm64-apple-ios12": r"(aarch64|arm64)-apple-ios[\d.]*",
    "arm64-apple-ios14-simulator": r"(aarch64|arm64)-apple-ios[\d.]*-sim(ulator)?",
    "x86_64-apple-ios14-simulator": r"x86[_-]64-apple-ios[\d.]*(-sim(ulator)?)?",
    "x86_64-windows": rf"x86[_-]64{_VENDOR}-(windows(-msvc|-gnu)?(-elf)?|mingw32)",
    "wasm32": r"wasm(32)?(-unknown){0,2}",
}
"""With the other ways that toolchains spell them. Apple's have the oldest system that the object is marked for."""
_WITHOUT_AVX = ("x86_64-linux-android", "x86_64-apple-ios14-simulator")
"""Emulators often hide it."""
_X86_CPUS = {
    "sse": ("sse2", "x86-64", "x86-64-v2"),
    "avx2": ("x86-64-v3", "haswell"),
    "avx512": ("x86-64-v4", "skylake-avx512"),
}
_CACHE_BYTES = {"avx512": 2**20, "avx": 2**20, "avx2": 2**19, "sse": 2**19, "neon": 2**18}
"""The second-level cache that a core of such a CPU usually has to itself, by the first word of its name."""


@dataclass(frozen=True)
class Platform:
    triple: str
    target: Target
    cache_bytes: int

    @property
    def llvm_triple(self) -> str:
        """Without a vendor, LLVM would miss the calling convention."""
        return self.triple.replace("-linux", "-unknown-linux").replace("-windows", "-pc-windows-gnu")

    @property
    def yield_symbol(self) -> str:
        """The system's function that gives up the core."""
        return "SwitchToThread" if "windows" in self.triple else "sched_yield"


def choose_platform(triple: str | None, cpu: str | None) -> Platform:
    """By default the host's system, and on x86-64 AVX2."""
    known = next((name for name, form in _TRIPLES.items() if re.fullmatch(form, triple or llvm.host_triple())), None)
    if known is None:
        wanted = repr(triple) if triple else "this system"
        raise InputError(f"Oarlock can't export for {wanted}. Choose a --target of {', '.join(_TRIPLES)}")
    if known == "wasm32":
        if cpu:
            raise InputError("wasm32 takes no --cpu, since its JavaScript asks the host what that has")
        return Platform(known, WASM, _CACHE_BYTES["sse"])
    usual = TARGETS["avx2"] if known.startswith("x86") else ARMV7 if known.startswith("armv7") else TARGETS["neon"]
    if known in _WITHOUT_AVX:
        usual = TARGETS["sse"]
    if cpu in ("host", "native") and llvm.host_architecture() == usual.architecture:
        return Platform(known, choose_target(), second_level_cache())
    targets = [target for target in (*reversed(TARGETS.values()), ARMV7) if target.architecture == usual.architecture]
    if llvm.host_architecture() != "x86_64":  # Their code has a line of assembly, which only an x86 host can read.
        targets = [target for target in targets if "sse4a" not in target.features]
    if "apple" in known:  # Those systems only own up to AVX-512 once a thread has used it.
        targets = [target for target in targets if target.lanes < 16]
    choices = {alias: target for target in targets for alias in (target.name, *_X86_CPUS.get(target.name, ()))}
    if (target := choices.get(cpu or usual.name)) is None:
        names = ", ".join(dict.fromkeys(target.name for target in choices.values()))
        raise InputError(f"the CPU {cpu!r} doesn't go with {known}. Choose {names}, or host on such a machine")
    return Platform(known, target, _CACHE_BYTES[target.name.split("-")[0]])
