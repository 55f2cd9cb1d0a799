"""The instruction sets that kernels are generated for."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Literal

from oarlock.errors import UnsupportedError
from oarlock.frozen import Frozen
from oarlock.jit import llvm
from oarlock.jit.features import host_features


class Target(Frozen):
    name: str
    architecture: Literal["x86_64", "aarch64", "arm", "wasm32"]
    features: tuple[str, ...]
    lanes: int
    """Floats in a vector register."""
    registers: int
    rounds: bool = True
    """Whether there are instructions that round a float to a whole number."""
    multiplies_by_lane: bool = False
    """Whether a multiplication can take one lane of a vector for all, so that one load serves several."""
    has_mask_registers: bool = False
    converts_halves: bool = True
    """Whether there are instructions that convert between float16 and float32."""
    folds_offsets: bool = False
    """Whether an address's constant part has to be kept apart, as `offsets.py` explains."""
    has_adders: bool = False
    """Whether additions have pipes of their own, which a product's multiplications leave idle."""
    dots: tuple[str, ...] = ()
    """The names of its dot products of narrow numbers, in `dots.py`."""

    def triple(self) -> str:
        """The host's, if it has this architecture."""
        return llvm.host_triple() if self.architecture == llvm.host_architecture() else f"{self.architecture}-linux-gnu"

    def runs_here(self) -> bool:
        return self.architecture == llvm.host_architecture() and host_features().issuperset(self.features)

    def extended(self, name: str, features: tuple[str, ...], dots: tuple[str, ...]) -> Target:
        return replace(self, name=name, features=self.features + features, dots=dots)


_AVX512 = Target(
    "avx512",
    "x86_64",
    ("avx512f", "avx512vl", "avx512dq", "avx512bw", "fma"),
    lanes=16,
    registers=32,
    has_mask_registers=True,
    dots=("pmaddwd",),
)
_AVX2 = Target("avx2", "x86_64", ("avx2", "fma", "f16c"), lanes=8, registers=16, dots=("pmaddwd",))
_NEON = Target("neon", "aarch64", (), lanes=4, registers=32, multiplies_by_lane=True)
_VNNI = ("vpdpwssd", "vpdpbusd")

TARGETS = {
    target.name: target
    for target in (
        replace(_AVX512, has_adders=True).extended("avx512-zen", ("avx512vnni", "sse4a"), _VNNI),  # Only AMD has SSE4a.
        _AVX512.extended("avx512-vnni", ("avx512vnni",), _VNNI),
        _AVX512,
        _AVX2.extended("avx-vnni", ("avxvnni",), _VNNI),
        _AVX2,
        Target("sse", "x86_64", (), lanes=4, registers=16, rounds=False, converts_halves=False, dots=("pmaddwd",)),
        _NEON.extended("neon-i8mm", ("dotprod", "fullfp16", "i8mm"), ("smmla", "fmla")),
        _NEON.extended("neon-dot", ("dotprod", "fullfp16"), ("sdot", "fmla")),
        _NEON,
    )
}
"""The best first."""

WASM = Target(
    "simd128",
    "wasm32",
    ("simd128", "atomics", "bulk-memory", "sign-ext", "nontrapping-fptoint"),
    lanes=4,
    registers=14,
    converts_halves=False,
    folds_offsets=True,
    dots=("pmaddwd",),
)
"""Of x86's 16 registers, V8 keeps one, and an unfused product takes another. `i32x4.dot_i16x8_s` is `pmaddwd`."""


def choose_target() -> Target:
    """The best instruction set of this CPU, or the one that OARLOCK_ISA names."""
    usable = [name for name, target in TARGETS.items() if target.runs_here()]
    if not usable:
        raise UnsupportedError(f"Oarlock has no kernels for {llvm.host_triple()}; backend='reference' runs anywhere")
    name = os.environ.get("OARLOCK_ISA", "").lower() or usable[0]
    if name not in usable:
        raise UnsupportedError(f"OARLOCK_ISA is {name!r}, but this CPU runs {', '.join(usable)}")
    return TARGETS[name]
