"""What `oarlock export` writes and refuses. None of this needs a C compiler."""

import json
import re
import struct

import numpy as np
import pytest
from click.testing import CliRunner
from programs import op, write_model
from toolchains import export

from oarlock.cli import main
from oarlock.cli.demo import MODEL
from oarlock.export import platforms
from oarlock.jit import llvm

FILES = ["main.c", "model.h", "model.o", "model.weights"]


@pytest.fixture
def model(tmp_path):
    (folder := tmp_path / "modèle").mkdir()
    operators = [op("elementwise_add", {"X": "x", "Y": "w"}, {"Out": "y"})]
    return write_model(folder, {"x": ("float32", [-1, 3])}, operators, ["y"], {"w": np.float32([10, 20, 30])})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def refusal(out, *arguments):
    result = CliRunner().invoke(main, ["export", "-o", str(out), *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code and not out.exists()
    return result.stderr


@pytest.mark.parametrize(
    ("target", "magic", "machine"),
    [
        ("x86_64-linux-gnu", b"\x7fELF\2", 62),
        ("aarch64-linux-gnu", b"\x7fELF\2", 183),
        ("arm-linux-gnueabihf", b"\x7fELF\1", 40),
        ("aarch64-linux-android21", b"\x7fELF\2", 183),
        ("aarch64-apple-darwin", struct.pack("<II", 0xFEEDFACF, 0x0100000C), None),
    ],
)
def test_each_target_gets_its_kind_of_object(model, out, target, magic, machine):
    export(model, "--target", target, "-o", out)
    code = (out / "model.o").read_bytes()
    assert sorted(file.name for file in out.iterdir()) == FILES
    assert code.startswith(magic) and machine in (None, code[18])
    assert b"pthread" not in code


def test_the_same_export_gives_the_same_files(model, out):
    def contents():
        export(model, "-o", out)
        return [(out / file).read_bytes() for file in FILES]

    assert contents() == contents()


def test_sizes_share_kernels_and_weights(out):
    def exported(*widths):
        shapes = (f"--shape=1,1,32,{width}" for width in widths)
        described = json.loads(export(MODEL, *shapes, "--target=aarch64-linux-gnu", "-o", out, "--json"))
        assert [size["inputs"][0]["shape"][3] for size in described["sizes"]] == list(widths)
        return len(re.findall(rb"model_[a-z_]+_\d+\0", (out / "model.o").read_bytes())), (out / "model.weights").stat()

    (kernels, weights), (more_kernels, more_weights) = exported(160), exported(160, 240, 320)
    assert 0 < kernels <= more_kernels < 1.5 * kernels
    assert more_weights.st_size < 1.01 * weights.st_size


def test_an_example_that_the_user_has_changed_stays(model, out):
    export(model, "-o", out)
    export(model, "-o", out, "--name", "other")
    assert '#include "other.h"' in (out / "main.c").read_text()
    (out / "main.c").write_text("mine")
    assert "main.c has been changed" in export(model, "-o", out)
    assert (out / "main.c").read_text() == "mine"


@pytest.mark.parametrize("file", FILES[1:])
def test_a_file_of_the_users_is_only_replaced_by_force(model, out, file):
    out.mkdir()
    (out / file).write_text("mine")
    result = CliRunner().invoke(main, ["export", str(model), "--target=aarch64-linux-gnu", "-o", str(out)])
    assert result.exit_code and re.search(f"{file} wasn't written by Oarlock.*--force", result.stderr)
    assert [path.read_text() for path in out.iterdir()] == ["mine"]
    export(model, "--target=arm64-apple-macos", "-o", out, "--force")
    export(model, "--target=aarch64-linux-gnu", "-o", out)
    assert sorted(path.name for path in out.iterdir()) == FILES


@pytest.mark.parametrize("vendor", ["conda", "conda_cos7", "redhat", "pc"])
def test_the_hosts_vendor_does_not_matter(monkeypatch, vendor):
    monkeypatch.setattr(llvm, "host_triple", lambda: f"x86_64-{vendor}-linux-gnu")
    assert platforms.choose_platform(None, None).triple == "x86_64-linux-gnu"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "riscv64-linux-gnu"], "can't export for 'riscv64-linux-gnu'.*aarch64-linux-gnu"),
        (["--target", "aarch64-linux-gnu", "--cpu", "avx2"], "'avx2' doesn't go with aarch64-linux-gnu. Choose neon"),
        (["--name", "my-model"], "C identifier"),
        (["--shape", "y=1,3"], "a shape is given for 'y'"),
        (["--shape", "x=1,2"], "elementwise_add 'y'.*don't broadcast"),
    ],
)
def test_a_bad_argument_is_named(model, out, arguments, message):
    assert re.search(message, refusal(out, model, *arguments))


def test_operators_without_a_kernel_are_refused_by_name(tmp_path, out):
    operators = [
        op("tan", {"X": "x"}, {"Out": "wave"}),
        op("atan", {"X": "wave"}, {"Out": "other"}),
        op("cumsum", {"X": "other"}, {"Out": "y"}, axis=0, exclusive=True),
    ]
    write_model(tmp_path, {"x": ("float32", [4])}, operators, ["y"])
    assert re.search("net.pdmodel.* tan 'wave', atan 'other', cumsum 'y', so.*--outputs", refusal(out, tmp_path))


def test_offsets_are_inputs_and_outputs_of_their_own(tmp_path, out):
    write_model(tmp_path, {"x": ("float32", [4])}, [op("relu", {"X": "x"}, {"Out": "y"})], ["y"], lod_levels=1)
    (size,) = json.loads(export(tmp_path, "--dynamic", "-o", out, "--json"))["sizes"]
    assert [(x["name"], x["dtype"], x["shape"]) for x in size["inputs"] + size["outputs"]] == [
        (name, dtype, [-1]) for x in "xy" for name, dtype in ((x, "float32"), (f"{x}.lod0", "int64"))
    ]


def test_free_sizes_must_be_given_or_left_free(tmp_path, out):
    write_model(tmp_path, {"x": ("float32", [-1, 3, -1])}, [op("relu", {"X": "x"}, {"Out": "y"})], ["y"])
    assert re.search("--shape x=1,3,N.*--dynamic", refusal(out, tmp_path))
    (size,) = json.loads(export(tmp_path, "--shape=2,3,-1", "-o", out, "--json"))["sizes"]
    assert size["inputs"][0]["shape"] == size["outputs"][0]["shape"] == [2, 3, -1]


def test_a_place_that_cannot_be_written_is_named(model, out):
    out.touch()
    assert "can't write" in refusal(out / "inside", model)
