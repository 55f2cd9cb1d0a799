"""C functions that ask the CPU for its features."""

from __future__ import annotations

from oarlock.export.platforms import Platform
from oarlock.jit.features import APPLE_FEATURES, ARM_CAPABILITIES

_APPLE_NAMES = {"dotprod": "FEAT_DotProd", "fullfp16": "FEAT_FP16", "i8mm": "FEAT_I8MM"}
_SYSCTL = """#include <sys/sysctl.h>

static inline int model_cpu_flag(const char *name) {
    int value = 0;
    size_t bytes = sizeof value;
    return !sysctlbyname(name, &value, &bytes, NULL, 0) && value;
}
"""

_EAX, _EBX, _ECX = range(3)
_CPUID_BITS = {
    "fma": (1, 0, _ECX, 12),
    "f16c": (1, 0, _ECX, 29),
    "avx2": (7, 0, _EBX, 5),
    "avx512f": (7, 0, _EBX, 16),
    "avx512dq": (7, 0, _EBX, 17),
    "avx512bw": (7, 0, _EBX, 30),
    "avx512vl": (7, 0, _EBX, 31),
    "avx512vnni": (7, 0, _ECX, 11),
    "avxvnni": (7, 1, _EAX, 4),
    "sse4a": (0x80000001 - 2**32, 0, _ECX, 6),
}
"""The leaf, the subleaf, the register and the bit."""
_SAVED_REGISTERS = {8: 0x06, 16: 0xE6}
"""The bits of XCR0 that say that the system keeps vectors of so many lanes when it switches threads."""
_CPUID = """#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
static inline unsigned model_cpuid(int leaf, int subleaf, int which) {
    int registers[4];
    __cpuidex(registers, leaf, subleaf);
    return (unsigned)registers[which];
}
static inline unsigned model_cpu_xcr0(void) { return (unsigned)_xgetbv(0); }
#else
static inline unsigned model_cpuid(int leaf, int subleaf, int which) {
    unsigned r[4];
    __asm__ __volatile__("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "a"(leaf), "c"(subleaf));
    return r[which];
}
static inline unsigned model_cpu_xcr0(void) {
    unsigned low, high;
    __asm__ __volatile__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif
"""


def checks(platform: Platform) -> str:
    target = platform.target
    if target.architecture == "x86_64" and target.features:
        saved = _SAVED_REGISTERS[target.lanes]
        tests = ["model_cpuid(0, 0, 0) >= 7", _cpuid_bit(1, 0, _ECX, 27), f"(model_cpu_xcr0() & {saved}) == {saved}"]
        return _CPUID + _function("suits", tests + [_cpuid_bit(*_CPUID_BITS[feature]) for feature in target.features])
    if target.architecture not in ("aarch64", "arm"):
        return _function("suits", [])
    features = _APPLE_NAMES if target.architecture == "aarch64" else target.features
    if "apple" in platform.triple:
        head, asked = _SYSCTL, {name: f'model_cpu_flag("hw.optional.arm.{_APPLE_NAMES[name]}")' for name in features}
        if "macos" in platform.triple:  # The first systems for ARM Macs don't have these names.
            asked |= dict.fromkeys(APPLE_FEATURES, "1")
    else:
        head = "#include <sys/auxv.h>\n"
        asked = {name: "getauxval({}) >> {} & 1".format(*ARM_CAPABILITIES[name]) for name in features}
    functions = (_function(f"has_{name}", [test]) for name, test in asked.items())
    return "".join([head, *functions, _function("suits", [f"model_cpu_has_{name}()" for name in target.features])])


def _cpuid_bit(leaf: int, subleaf: int, register: int, bit: int) -> str:
    return f"(model_cpuid({leaf}, {subleaf}, {register}) >> {bit} & 1)"


def _function(name: str, tests: list[str]) -> str:
    condition = " &&\n           ".join(tests or ["1"])
    return f"\nstatic inline int model_cpu_{name}(void) {{\n    return {condition};\n}}\n"
