"""The kernel cache, the choice of instruction set, and the machine code for every target."""

import platform
import re
from unittest import mock

import numpy as np
import pytest
from graphs import build_graph, floats

import oarlock
from oarlock.demo import MODEL
from oarlock.frontends import import_model
from oarlock.jit import TARGETS, Code, Routine, cache, compiler, llvm
from oarlock.kernels import lowering
from oarlock.kernels.elementwise import apply_formula
from oarlock.kernels.formula import FUNCTIONS
from oarlock.kernels.kernel import Kernel
from oarlock.ops import Conv, Elementwise, Formula, Step, Window
from oarlock.passes import static_values
from oarlock.runtime.native import PASSES
from oarlock.runtime.replayer import Replayer

STORE = r"\s(stu?r|stp)\s+q.*\[x|vmovups\s+%[yz]mm\d+, -?\d*\(%(?!rsp)"


def returns_at_once(code, salt):
    pass


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Compiles a function as a new process would, and tells how often LLVM has had to so far."""
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    emit = mock.Mock(wraps=llvm.emit_object)
    monkeypatch.setattr(llvm, "emit_object", emit)

    def compile_again(salt=0):
        monkeypatch.setattr(compiler, "_addresses", {})
        assert Routine(oarlock.jit.choose_target(), Code, returns_at_once, (salt,)).address
        return emit.call_count

    return compile_again


def test_an_object_is_compiled_once(compilations):
    assert [compilations(), compilations(), compilations(salt=1)] == [1, 1, 2]


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:99] + bytes([x[99] ^ 1]) + x[100:]])
def test_a_damaged_entry_is_replaced(compilations, tmp_path, damage):
    compilations()
    (entry,) = (tmp_path / "kernels").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compilations(), compilations()] == [2, 2]


@pytest.mark.skipif(platform.system() == "Windows", reason="needs POSIX permissions")
def test_a_cache_that_others_can_write_is_not_trusted(compilations, tmp_path):
    compilations()
    (tmp_path / "kernels").chmod(0o777)
    assert compilations() == 2


def test_a_cache_that_cannot_be_made_only_costs_time(compilations, tmp_path):
    (tmp_path / "kernels").touch()
    assert [compilations(), compilations()] == [1, 2]
    assert cache.folder() == tmp_path


def test_a_new_size_compiles_nothing(random, monkeypatch):
    model = oarlock.load(MODEL)
    monkeypatch.setattr(llvm, "load_object", None)
    for width in (9, 64, 2000):
        assert np.isfinite(model.run(floats(random, 1, 1, 32, width))[0]).all()


def test_an_instruction_set_that_the_cpu_lacks_is_refused(monkeypatch):
    monkeypatch.setenv("OARLOCK_ISA", next(name for name, target in TARGETS.items() if not target.runs_here()))
    with pytest.raises(oarlock.UnsupportedError, match=r"OARLOCK_ISA.*this CPU runs"):
        oarlock.load(MODEL)


def kernels_of(graph, target):
    kernels = []
    for rewrite in PASSES:
        graph = rewrite(graph)
    for node in graph.nodes:
        if static_values(graph).isdisjoint(node.outputs):
            lowering.lower(node, target, kernels)
    return kernels


def routines_for(target):
    """The demo model's kernels, the replay loops, and each function of one operand."""
    routines = [*Replayer(target, 1).routines, *kernels_of(import_model(MODEL, None).graph, target)]
    unary = list(FUNCTIONS)[: list(FUNCTIONS).index("add")]
    chain = Formula(tuple(Step(Elementwise(name), (index,)) for index, name in enumerate(unary)))
    return [*routines, Routine(target, Kernel, apply_formula, (chain, (True,), (False,)))]


@pytest.mark.parametrize("name", TARGETS)
def test_every_target_gets_vector_code_that_calls_no_library(name):
    target = TARGETS[name]
    sources = {routine.source() for routine in routines_for(target)}
    assembly = "".join(llvm.emit_assembly(source, target.triple(), target.features) for source in sources)
    multiply = {"avx512": r"vfmadd\w+\s.*zmm", "avx2": r"vfmadd\w+\s.*ymm", "sse": r"\smulps\s", "neon": r"fmla\S*\s"}
    assert re.search(multiply[name], assembly)
    assert not re.search({"avx2": "zmm", "sse": "[yz]mm|vfmadd"}.get(name, "^$^"), assembly)
    assert not re.search(r"\s(callq?|bl)\s+[A-Za-z_]", assembly)


def multiplying_loops(assembly):
    """The loops of one block that multiply and add, and store no result."""
    blocks = re.findall(r"^(\.?LBB\w+):(.*?)(?=^\.?LBB|\Z)", assembly, re.MULTILINE | re.DOTALL)
    loops = [found[0] for label, code in blocks if (found := re.match(rf".*?{label}$", code, re.DOTALL | re.MULTILINE))]
    return [loop for loop in loops if re.search("fmla|vfmadd", loop) and not re.search(STORE, loop)]


@pytest.mark.parametrize("name", ["avx512", "avx2", "neon"])
@pytest.mark.parametrize(
    ("outputs", "inputs", "size", "groups"),
    [(64, 64, 1, 1), (24, 18, 1, 1), (96, 32, 3, 1), (32, 3, 3, 1), (64, 1, 3, 64), (64, 1, 5, 64)],
)
def test_inner_loops_keep_their_vectors_in_registers(random, name, outputs, inputs, size, groups):
    conv = Conv(Window((size, size), (1, 1), (1, 1), (size // 2,) * 2, (size // 2,) * 2), groups)
    weights, target = floats(random, outputs, inputs, size, size), TARGETS[name]
    graph = build_graph(lambda g, x: g.relu(g.apply(conv, x, g.constant(weights))), [floats(random, 1, 1, 1, 1)])
    sources = [kernel.source() for kernel in kernels_of(graph, target)]
    loops = [
        x for source in sources for x in multiplying_loops(llvm.emit_assembly(source, target.triple(), target.features))
    ]
    assert loops
    for loop in loops:
        assert not re.search(r"\bq\d+, \[sp|\(%rsp\), %[yz]mm|%[yz]mm\d+, -?\d*\(%rsp", loop), loop
