"""The C interface, as programs use it."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from programs import op, write_model
from toolchains import ARMV7, HOST, TOOLCHAINS, X86_64, export

from oarlock.cli.demo import MODEL

pytestmark = pytest.mark.toolchain

HERE = Path(__file__).parent
ODD_NAME = 'x"\\\n*/??/é%s$1'
TABLE = np.float32([[1, 2], [3, 4], [5, 6]])


def lookup(folder, table=TABLE):
    folder.mkdir()
    operators = [op("lookup_table_v2", {"W": "table", "Ids": ODD_NAME}, {"Out": "y"})]
    return write_model(folder, {ODD_NAME: ("int64", [2])}, operators, ["y", "y", ODD_NAME, "table"], {"table": table})


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("g++", ["-std=c++11", "-pthread"]), ("gcc", ["-std=c99", "-DDIGITS_NO_THREADS", "-DLOOKUP_NO_THREADS"])],
    ids=["C++", "C99 without threads"],
)
def test_two_models_in_one_program(tmp_path, compiler, flags):
    export(MODEL, "--shape=1,1,32,64", "--shape=8,1,32,200", "--name=digits", "-o", tmp_path)
    export(lookup(tmp_path / "model"), "--name=lookup", "-o", tmp_path)
    objects, program = [tmp_path / "digits.o", tmp_path / "lookup.o"], tmp_path / "two"
    HOST.compile(*flags, f"-I{tmp_path}", HERE / "two_models.c", *objects, "-o", program, compiler=compiler)
    done = HOST.start(program, tmp_path / "digits.weights", tmp_path / "lookup.weights")
    assert (done.returncode, done.stderr, done.stdout) == (0, "", ODD_NAME)
    assert (b"pthread" in program.read_bytes()) == ("-pthread" in flags)


@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
def test_an_object_has_no_state_calls_no_library_and_fits_a_shared_one(toolchain, tmp_path):
    export(MODEL, "--shape=1,1,32,64", "--name=digits", "--target", toolchain.target, "-o", tmp_path)
    nm = "nm" if toolchain.is_host else f"{toolchain.target}-nm"
    listed = subprocess.run([nm, tmp_path / "digits.o"], capture_output=True, text=True, check=True).stdout
    for kind, symbol in re.findall(r"(\w) (\S+)$", listed, re.MULTILINE):
        assert re.fullmatch(r"[tr] .*|T digits_.*|U (sched_yield|__aeabi_\w+)", f"{kind} {symbol}")
    toolchain.compile("-shared", "-Wl,-z,text,--fatal-warnings", tmp_path / "digits.o", "-o", tmp_path / "digits.so")


def test_the_example_says_what_is_wrong(tmp_path):
    def run(weights, *files):
        return HOST.start(out / "run", weights, *(tmp_path / name for name in files))

    out = tmp_path / "out"
    HOST.build(lookup(tmp_path / "model"), out)
    export(lookup(tmp_path / "another", TABLE + 1), "-o", tmp_path)
    (tmp_path / "short").write_bytes((out / "model.weights").read_bytes()[:-1])
    for name, ids in {"good": [2, 0], "wild": [0, 3], "long": [0, 0, 0], "empty": []}.items():
        np.int64(ids).tofile(tmp_path / name)
    for weights, ids, message in [
        (tmp_path / "model.weights", "good", "aren't those that were exported"),
        (tmp_path / "short", "good", "cut short"),
        (tmp_path / "empty", "good", "cut short"),
        (tmp_path / "missing", "good", "missing: No such file"),
        (out / "model.weights", "wild", "out of range"),
        (out / "model.weights", "long", "bytes of an exported size"),
    ]:
        done = run(weights, ids, "y")
        assert done.returncode == 1 and message in done.stderr and not (tmp_path / "y").exists()
    assert run(out / "model.weights", "good", *"abcd").returncode == 0
    wanted = TABLE[[2, 0]], TABLE[[2, 0]], np.int64([2, 0]), TABLE
    assert [(tmp_path / name).read_bytes() for name in "abcd"] == [x.tobytes() for x in wanted]


@pytest.mark.parametrize(("toolchain", "cpu"), [(X86_64, "Nehalem"), (ARMV7, "cortex-a9,neon=off")], ids=str)
def test_a_cpu_without_the_instruction_set_is_refused(toolchain, cpu, tmp_path):
    toolchain.build(lookup(tmp_path / "model"), tmp_path)
    done = toolchain.start(tmp_path / "run", tmp_path / "model.weights", "in", "out", cpu=cpu)
    assert done.returncode == 1 and "lacks the instruction set" in done.stderr


def test_the_manuals_c_and_cmake_build(tmp_path):
    page, _ = (HERE.parents[1] / "docs/export.md").read_text().split("## Pictures")
    for language, file in (("cmake", "CMakeLists.txt"), ("c", "reader.c")):
        (tmp_path / file).write_text("".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)))
    export(MODEL, "--shape=1,1,32,160", "-o", tmp_path / "out")
    HOST.compile("-c", f"-I{tmp_path / 'out'}", tmp_path / "reader.c", "-o", tmp_path / "reader.o")
    for arguments in (["-S", tmp_path, "-B", tmp_path / "build"], ["--build", tmp_path / "build"]):
        subprocess.run(["cmake", *arguments], check=True, capture_output=True)
    assert "usage" in HOST.start(tmp_path / "build/run").stderr
