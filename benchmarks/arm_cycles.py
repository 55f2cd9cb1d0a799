"""Simulates the inner loop of a pointwise layer on ARM cores. It needs `llvm-mca` from LLVM 16 or later."""

import argparse
import re
import subprocess

import numpy as np
from tables import print_heading, print_row

from oarlock import ops
from oarlock.compiler import compile_graph
from oarlock.ir import FLOAT32, UNKNOWN, TensorType
from oarlock.jit import TARGETS, llvm
from oarlock.runtime.host import kernels_of

CORES = {"Cortex-A55": "cortex-a55", "Cortex-A76": "neoverse-n1", "Cortex-A710": "cortex-a710"}
"""LLVM's `cortex-a76` is really its model of the A57. The Neoverse N1 is the A76's core."""
LOOPS = {
    "float32": ("neon", "fmla", 4),
    "float16": ("neon-dot", "fmla", 8),
    "int8, `sdot`": ("neon-dot", "sdot", 16),
    "int8, `smmla`": ("neon-i8mm", "smmla", 32),
}
"""The target, the instruction, and its multiplications."""
ITERATIONS = 100


def inner_loop(name: str) -> str:
    g, target, instruction = ops.Emitter(), TARGETS[LOOPS[name][0]], LOOPS[name][1]
    x = g.input(TensorType(FLOAT32, (UNKNOWN, 256)))
    if "int8" in name:
        x = g.apply(ops.Quantize(-128, 127, halves_to_even=True), x, g.number(1, FLOAT32))
    graph = g.finish([g.apply(ops.MatMul(), x, g.constant(np.ones((256, 240), FLOAT32)))])
    (kernel,) = (
        x for x in kernels_of(compile_graph(graph, target, precision="fast")) if x.generator.__name__ == "dense"
    )
    assembly = llvm.emit_assembly(kernel.source(), target.triple(), target.features)
    loops = re.finditer(r"^(\.LBB\w+):\n(?:\t.*\n)*?\t.*\1$", assembly, re.MULTILINE)
    return max((loop[0] for loop in loops), key=lambda loop: loop.count(instruction))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mca", default="llvm-mca", metavar="PROGRAM")
    mca = parser.parse_args().mca
    print_heading("Simulated cycles, and multiplications a cycle", "Arithmetic", "Multiplications", *CORES)
    for name, (_, instruction, each) in LOOPS.items():
        loop = inner_loop(name)
        count, cells = each * loop.count(instruction), []
        for core in CORES.values():
            if instruction == "smmla" and core != "cortex-a710":
                cells.append("")
                continue
            command = [mca, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
            report = subprocess.run(command, input=loop, text=True, capture_output=True, check=True).stdout
            cycles = int(re.search(r"Total Cycles: +(\d+)", report)[1]) / ITERATIONS
            cells.append(f"{cycles:.0f} ({count / cycles:.1f})")
        print_row([name, str(count), *cells])


if __name__ == "__main__":
    main()
