"""Runs the code for VNNI and AVX-512 on a CPU that only has AVX2.

LLVM splits wide vectors by itself. The few intrinsics become plain functions, written from Intel's definitions.
"""

import re
from dataclasses import replace

from oarlock.jit import TARGETS, llvm

# The items in a lane, their width, how the first factor is extended, and whether there is a sum to add to.
_INTRINSICS = {"vpdpbusd": (4, 8, "zext", True), "vpdpwssd": (2, 16, "sext", True), "pmaddw.d": (2, 16, "sext", False)}
_DECLARATION = re.compile(rf"declare <(\d+) x i32> @llvm\.x86\.avx512\.({'|'.join(_INTRINSICS)})(\.\d+)\((.*)\)")


def _definition(found):
    lanes, (group, width, extension, adds), types = int(found[1]), _INTRINSICS[found[2]], found[4].split(", ")
    sums, items, wide = f"<{lanes} x i32>", f"<{lanes * group} x i{width}>", f"<{lanes * group} x i32>"
    parameters = ", ".join(f"{type} %{name}" for type, name in zip(types, ["sum0"] * adds + ["a", "b"], strict=True))
    lines = [] if adds else [f"%sum0 = bitcast {sums} zeroinitializer to {sums}"]
    for name, how in (("a", extension), ("b", "sext")):
        lines += [f"%{name}1 = bitcast {types[-1]} %{name} to {items}", f"%{name}2 = {how} {items} %{name}1 to {wide}"]
    lines.append(f"%products = mul {wide} %a2, %b2")
    for n in range(group):
        picks = ", ".join(f"i32 {lane * group + n}" for lane in range(lanes))
        lines.append(f"%part{n} = shufflevector {wide} %products, {wide} poison, {sums} <{picks}>")
        lines.append(f"%sum{n + 1} = add {sums} %sum{n}, %part{n}")
    head = f'define internal {sums} @{found[2]}{found[3]}({parameters}) nounwind "min-legal-vector-width"="512" {{'
    return "\n".join([head, *lines, f"ret {sums} %sum{group}", "}"])


def emulate(monkeypatch, name):
    emit = llvm.emit_object

    def emit_plainly(source, *arguments):
        return emit(_DECLARATION.sub(_definition, source).replace("@llvm.x86.avx512.", "@"), *arguments)

    monkeypatch.setattr(llvm, "emit_object", emit_plainly)
    monkeypatch.setitem(TARGETS, name, replace(TARGETS[name], features=TARGETS["avx2"].features))
