"""What this CPU can do, by LLVM's names. On ARM, LLVM itself reports too little."""

from __future__ import annotations

import ctypes
import sys
from functools import cache

from oarlock.jit import llvm

ARM_CAPABILITIES = {"neon": (16, 12), "fullfp16": (16, 10), "dotprod": (16, 20), "i8mm": (26, 13)}
"""The entry of Linux's auxiliary vector that tells of each, and the bit in it. "neon" is 32-bit ARM's."""
APPLE_FEATURES = frozenset({"fullfp16", "dotprod"})
"""Of every ARM Mac."""


@cache
def host_features() -> frozenset[str]:
    if llvm.host_architecture() != "aarch64":
        return llvm.host_features()
    if sys.platform not in ("linux", "android"):
        return APPLE_FEATURES if sys.platform == "darwin" else frozenset()
    entry = ctypes.CDLL(None).getauxval
    found = {name for name, (key, bit) in ARM_CAPABILITIES.items() if entry(ctypes.c_ulong(key)) >> bit & 1}
    return frozenset(found - {"neon"})
