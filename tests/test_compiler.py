"""The choice of instruction set, and the machine code for every target."""

import ctypes
import re

import numpy as np
import pytest
from graphs import build_graph, floats

import oarlock
from oarlock import engine, ops
from oarlock.cli.demo import MODEL
from oarlock.compiler import compile_graph
from oarlock.frontends import import_model
from oarlock.ir import FLOAT32
from oarlock.jit import TARGETS, Code, Items, Routine, llvm
from oarlock.kernels.functions import FUNCTIONS
from oarlock.ops import Conv, Window
from oarlock.ops.functions import ARITHMETIC
from oarlock.runtime.host import kernels_of

SPILL = r"\bq\d+, \[sp|\(%rsp\), %[yz]mm|%[yz]mm\d+, -?\d*\(%rsp\)"
STORE = r"\s(stu?r|stp)\s+q.*\[x|vmovups\s+%[yz]mm\d+, -?\d*\(%(?!rsp)"


def test_a_new_size_compiles_nothing(random, monkeypatch):
    model = oarlock.load(MODEL)
    monkeypatch.setattr(llvm, "load_objects", None)
    for width in (9, 64, 2000):
        assert np.isfinite(model.run(floats(random, 1, 1, 32, width))[0]).all()


LARGE_FRAME = """
define i64 @large_frame(i64 %x) {
  %frame = alloca [5000 x i64]
  %item = getelementptr i64, ptr %frame, i64 %x
  store volatile i64 %x, ptr %item
  %y = load volatile i64, ptr %item
  ret i64 %y
}
"""


def test_functions_with_large_frames_run():
    """On Windows each calls the system to probe the stack, as Winograd's does with AVX-512. They fill several pages."""
    names = [f"large_frame_{number}" for number in range(100)]
    objects = {
        name: llvm.emit_object(LARGE_FRAME.replace("large_frame", name), llvm.host_triple(), ()) for name in names
    }
    for address in llvm.load_objects(objects).values():
        assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)(7) == 7


def test_an_instruction_set_that_the_cpu_lacks_is_refused(monkeypatch):
    monkeypatch.setenv("OARLOCK_ISA", next(name for name, target in TARGETS.items() if not target.runs_here()))
    with pytest.raises(oarlock.UnsupportedError, match=r"OARLOCK_ISA.*this CPU runs"):
        oarlock.load(MODEL)


def kernels_for(graph, target, precision="float32"):
    return list(kernels_of(compile_graph(graph, target, precision=precision)))


def routines_for(target):
    """The demo model's kernels, the engine, each function of floats, and each cast."""

    def build(g, x):
        casts = [g.cast(x, np.dtype(dtype)) for dtype in ("float16", "int64", "uint8", "bool")]
        for name in sorted(FUNCTIONS["f"].keys() & ARITHMETIC.keys()):
            x = g.elementwise(name, *[x] * getattr(ARITHMETIC[name], "nin", 1 + (name in ("divide", "power", "prelu"))))
        return [x, *(g.cast(y, FLOAT32) for y in casts)]

    graphs = import_model(MODEL, None).graph, build_graph(build, [np.zeros(1, FLOAT32)])
    own = engine.entry_point(target), *engine.helper_routines(target).values()
    return [*own, *(kernel for graph in graphs for kernel in kernels_for(graph, target))]


@pytest.mark.parametrize("name", ["avx512", "avx2", "sse", "neon"])
def test_every_target_gets_vector_code_that_calls_no_library(name):
    target = TARGETS[name]
    sources = {routine.source() for routine in routines_for(target)}
    assembly = "".join(llvm.emit_assembly(source, target.triple(), target.features) for source in sources)
    multiply = {"avx512": r"vfmadd\w+\s.*zmm", "avx2": r"vfmadd\w+\s.*ymm", "sse": r"\smulps\s", "neon": r"fmla\S*\s"}
    assert re.search(multiply[name], assembly)
    assert not re.search({"avx2": "zmm", "sse": "[yz]mm|vfmadd"}.get(name, "^$^"), assembly)
    assert not re.search(r"\s(callq?|bl)\s+(?!__chkstk)[A-Za-z_]", assembly)


def multiplying_loops(assembly, instruction="fmla|vfmadd"):
    """The loops of one block that multiply and add, and store no result."""
    blocks = re.findall(r"^(\.?LBB\w+):(.*?)(?=^\.?LBB|\Z)", assembly, re.MULTILINE | re.DOTALL)
    loops = [found[0] for label, code in blocks if (found := re.match(rf".*?{label}$", code, re.DOTALL | re.MULTILINE))]
    return [loop for loop in loops if re.search(instruction, loop) and not re.search(STORE, loop)]


ZEN = ["avx512-zen"] if llvm.host_architecture() == "x86_64" else []


@pytest.mark.parametrize("name", [*ZEN, "avx512", "avx2", "neon"])
@pytest.mark.parametrize(
    ("outputs", "inputs", "size", "groups"),
    [
        (64, 64, 1, 1),
        (24, 18, 1, 1),
        (116, 116, 1, 1),
        (40, 240, 1, 1),
        (96, 32, 3, 1),
        (32, 3, 3, 1),
        (64, 1, 3, 64),
        (64, 1, 5, 64),
    ],
)
def test_inner_loops_keep_their_vectors_in_registers(random, name, outputs, inputs, size, groups):
    conv = Conv(Window((size, size), (1, 1), (1, 1), (size // 2,) * 2, (size // 2,) * 2), groups)
    weights, target = floats(random, outputs, inputs, size, size), TARGETS[name]
    graph = build_graph(lambda g, x: g.relu(g.apply(conv, x, g.constant(weights))), [floats(random, 1, 1, 1, 1)])
    sources = [kernel.source() for kernel in kernels_for(graph, target)]
    loops = [
        x for source in sources for x in multiplying_loops(llvm.emit_assembly(source, target.triple(), target.features))
    ]
    assert loops
    for loop in loops:
        assert not re.search(SPILL, loop), loop


@pytest.mark.parametrize(
    ("name", "bits", "instruction"),
    [
        *((name, 16, r"vpdpwssd\s.*zmm") for name in ZEN),
        ("avx512-vnni", 8, r"vpdpbusd\s.*zmm"),
        ("avx512-vnni", 16, r"vpdpwssd\s.*zmm"),
        ("avx-vnni", 8, r"\{vex\}\s+vpdpbusd"),
        ("avx-vnni", 16, r"\{vex\}\s+vpdpwssd"),
        ("avx512", 16, r"vpmaddwd\s.*zmm"),
        ("avx2", 8, r"vpmaddwd\s.*ymm"),
        ("avx2", 16, r"vpmaddwd\s.*ymm"),
        ("neon-dot", 8, r"sdot.*\[3\]"),
        ("neon-dot", 16, r"fmla.*\.8h"),
        ("neon-i8mm", 8, "smmla"),
    ],
)
@pytest.mark.parametrize(("inputs", "outputs", "size"), [(256, 192, 1), (48, 48, 1), (64, 128, 3)])
def test_narrow_products_use_their_instruction_and_keep_to_registers(name, bits, instruction, inputs, outputs, size):
    def build(g, x):
        weights, one = g.constant(np.ones((outputs, inputs, size, size), FLOAT32)), g.constant(1, FLOAT32)
        x = g.apply(ops.Quantize(-128, 127, halves_to_even=True), x, one) if bits == 8 else x
        return g.apply(Conv(Window((size, size), (2, 2), (1, 1), (0, 0), (0, 0))), x, weights)

    target = TARGETS[name]
    kernels = kernels_for(build_graph(build, [np.zeros((1, 1, 1, 1), FLOAT32)]), target, "fast")
    (source,) = (kernel.source() for kernel in kernels if kernel.generator.__name__ == "dense")
    loops = multiplying_loops(llvm.emit_assembly(source, target.triple(), target.features), instruction)
    assert loops
    for loop in loops:
        assert not re.search(SPILL, loop), loop
        assert "vnni" not in name or "vpmaddwd" not in loop


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_narrowed_store_of_one_lane_leaves_its_neighbours(isa, dtype, is_fixed):
    def store(code, dtype, is_fixed):
        x, y = code.parameter(Items.of("int64" if dtype == "int32" else "int32")), code.parameter(Items.of(dtype))
        y.store(0, x.load(), 1 if is_fixed else code.integer(1))

    x, y = np.full(16, 7, np.int64 if dtype == "int32" else np.int32), np.full(16, -1, dtype)
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 2)(Routine(TARGETS[isa], Code, store, (dtype, is_fixed)).address)(
        x.ctypes.data, y.ctypes.data
    )
    assert y.tolist() == [7] + [-1] * 15
