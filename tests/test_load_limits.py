"""The limits on what a file may ask for at load. Hostile files are loaded in a process with little memory and time."""

import gzip
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hostile import HOSTILE, NESTED, correlations, fillers, nested_prototxt, ones, paddle_of
from programs import op, pir_operator, pir_program
from specimens import FORMATS, assert_answers, files_of, tar_of, write

import oarlock
from oarlock.cli import main

CAPPED = """
import json, os, resource, sys, warnings
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import oarlock
resource.setrlimit(resource.RLIMIT_AS, (2**30 + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
warnings.simplefilter("ignore")
for path, limits in json.loads(sys.argv[1]):
    try:
        oarlock.load(path, limits=oarlock.Limits(**limits))
        print("loaded")
    except oarlock.ModelError as error:
        print(error)
"""


def capped(*attempts):
    """What comes of loading each path with its limits."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap on memory")
    command = [sys.executable, "-c", CAPPED, json.dumps(attempts, default=str)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def grown(folder, files, name, size):
    """The file takes no room on the disk."""
    with (write(folder, files) / name).open("r+b") as file:
        file.truncate(size)
    return folder


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("limit", ["file_bytes", "program_bytes", "operators"])
def test_each_format_keeps_to_a_limit_that_the_caller_sets(format, limit, tmp_path):
    write(tmp_path, files_of(format))
    with pytest.raises(oarlock.ModelError, match=rf"{tmp_path.name}.*the limit is 2\. oarlock.Limits\({limit}="):
        oarlock.load(tmp_path, limits=oarlock.Limits(**{limit: 2}))
    assert_answers(oarlock.load(tmp_path, backend="reference", limits=oarlock.Limits(**{limit: 2**18})), format)


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize("form", NESTED)
def test_nesting_can_be_raised_as_far_as_the_stack_allows(form, backend, tmp_path):
    deepest, raised = sys.getrecursionlimit() // 20, oarlock.Limits(nesting=10**9)
    with pytest.raises(oarlock.ModelError, match=r"the limit is 32\. oarlock.Limits\(nesting="):
        oarlock.load(write(tmp_path, NESTED[form](33)))
    model = oarlock.load(write(tmp_path, NESTED[form](deepest)), backend=backend, limits=raised)
    assert model.run(np.float32([3]))[0] == -3
    for depth in (deepest + 1, 150, 400):
        with pytest.raises(oarlock.ModelError, match=r"net\.\w+.* nested"):
            oarlock.load(write(tmp_path, NESTED[form](depth)), limits=raised)


def test_a_caller_with_little_stack_left_gets_a_model_error():
    def load_at(depth):
        return load_at(depth - 1) if depth else oarlock.load(*NESTED["loops"](32).values())

    with pytest.raises(oarlock.ModelError, match="nested too deeply"):
        load_at(sys.getrecursionlimit() - 250)


def test_commands_take_limits(tmp_path):
    folder = str(write(tmp_path / "model", nested_prototxt(33)))
    commands = [
        ["inspect"],
        ["convert", "--to", "nb", "-o", f"{tmp_path}/a.nb"],
        ["opt", "--print_model_ops", "--model_dir"],
    ]
    for command in commands:
        assert "--limit" in CliRunner().invoke(main, [*command, folder]).stderr
        assert CliRunner().invoke(main, [*command, folder, "--limit", "nesting=33"]).exit_code == 0
    for wrong in ("depth=3", "nesting", "nesting=0"):
        assert CliRunner().invoke(main, ["inspect", folder, "--limit", wrong]).exit_code == 2


@pytest.mark.slow
def test_the_limit_on_a_programs_size_can_be_raised(tmp_path):
    write(tmp_path, {"net.json": json.dumps(pir_program(pir_operator("1.relu", [1], [2]))).encode().ljust(2**27 + 1)})
    usual, raised = capped((tmp_path, {}), (tmp_path, {"program_bytes": 2**28}))
    assert "program_bytes" in usual
    assert raised == "loaded"


@pytest.mark.slow
def test_hostile_files_are_dealt_with_in_little_memory(tmp_path, subtests):
    folders = [write(tmp_path / kind, make()) for kind, (make, _) in HOSTILE.items()]
    outcomes = capped(*((next(folder.glob("*.tgz"), folder), {}) for folder in folders))
    for (kind, (_, wanted)), outcome in zip(HOSTILE.items(), outcomes, strict=True):
        with subtests.test(kind):
            assert wanted in outcome


def test_a_vast_file_is_not_read(tmp_path):
    vast_program = grown(tmp_path / "a", files_of("paddle"), "model.pdmodel", 2**33)
    vast_weights = grown(tmp_path / "b", files_of("caffe"), "model.caffemodel", 2**34 + 1)
    first, second = capped((vast_program, {}), (vast_weights, {}))
    assert "Limits(program_bytes=" in first
    assert "Limits(file_bytes=" in second


def test_unrolling_counts_towards_the_operators():
    with pytest.raises(oarlock.ModelError, match="unrolls to"):
        oarlock.load(*correlations(100).values(), limits=oarlock.Limits(operators=1000))


def test_more_constants_can_be_allowed():
    (text,), limits = fillers(3, 1000).values(), oarlock.Limits(program_bytes=5000)
    with pytest.raises(oarlock.ModelError, match="far larger than its files"):
        oarlock.load(text, limits=limits)
    assert len(oarlock.load(text, limits=replace(limits, program_bytes=6000)).run()) == 3


def test_constants_past_the_budget_are_left_for_the_run():
    files = paddle_of(ones("c", 100), *[op("scale", {"X": "c"}, {"Out": "c"}, scale=2.0)] * 10)
    (y,) = oarlock.load(*files.values(), limits=oarlock.Limits(program_bytes=1000)).run(np.float32([1]))
    np.testing.assert_array_equal(y, np.full(100, 1537))


def test_an_archive_keeps_to_the_limit_once_unpacked():
    with pytest.raises(oarlock.ModelError, match=r"unpacks to at least.*file_bytes"):
        oarlock.load(gzip.compress(tar_of(files_of("pir"))), limits=oarlock.Limits(file_bytes=5000))
