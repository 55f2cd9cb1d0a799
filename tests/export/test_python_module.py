"""The `model.py` beside a shared library."""

import importlib.util
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from pixels import random_pixels
from programs import op, write_model
from recordings import RECORDED, assert_same
from toolchains import export

from oarlock.cli import main
from oarlock.cli.demo import MODEL
from oarlock.ops.pictures import PixelFormat

ODD_NAME = "x\"\\\n'/é%s$1"
FORKING = """
import os, sys, threading
sys.modules["oarlock"] = sys.modules["llvmlite"] = None
import numpy as np
import digits

model, x = digits.load(threads=2), np.ones((4, 1, 32, 200), np.float32)
(wanted,) = model.run(x)
os.remove("digits.weights")
threading.Thread(target=lambda: [model.run(x) for _ in iter(int, 1)], daemon=True).start()
for child in range(6):
    if not os.fork():
        is_right = child % 2 or (model.run(x)[0] == wanted).all()
        del model
        os._exit(0 if is_right else 1)
    assert os.wait()[1] == 0
"""


def imported(file):
    spec = importlib.util.spec_from_file_location(file.stem, file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    export(MODEL, "--dynamic", "--shared", "--name=digits", "-o", folder := tmp_path_factory.mktemp("é 字"))
    return folder


@pytest.mark.toolchain
def test_threads_get_paddles_answers_at_any_size(folder, monkeypatch):
    with np.load(RECORDED.parent / "data" / "demo_paddle.npz") as paddle:
        image, answer = paddle["image"], paddle["probabilities"]
    monkeypatch.setitem(sys.modules, "digits", digits := imported(folder / "digits.py"))
    model, batches = digits.load(), [1, 9, 2, 30, 1, 5] * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: model.run(image.repeat(batch, 0)), batches))
    for (got,), batch in zip(results, batches, strict=True):
        assert_same(got, answer.repeat(batch, 0))
    assert_same(pickle.loads(pickle.dumps(model)).run({"image": np.asfortranarray(image, ">f8")})[0], answer)


@pytest.mark.toolchain
def test_it_needs_no_oarlock_and_survives_a_fork_during_a_run(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-c", FORKING], cwd=tmp_path, check=True, timeout=60)


@pytest.mark.toolchain
def test_bad_files_are_named(folder, tmp_path):
    digits, weights = imported(folder / "digits.py"), (folder / "digits.weights").read_bytes()
    for name, contents in {
        "empty": b"",
        "short": weights[:-1],
        "other": bytes(999),
        "hit": weights[:-9] + b"x" * 9,
    }.items():
        (tmp_path / name).write_bytes(contents)
    causes = {
        "missing": "No such file",
        "empty": "empty",
        "short": "cut short",
        "other": "aren't those",
        "hit": "damaged",
    }
    for name, cause in causes.items():
        with pytest.raises(digits.ModelError, match=f"{name}.* {cause}"):
            digits.load(tmp_path / name)
    with pytest.raises(digits.InputError, match="threads"):
        digits.load(threads=0)
    shutil.copy(folder / "digits.py", tmp_path)
    digits = imported(tmp_path / "digits.py")
    with pytest.raises(digits.ModelError, match=r"libdigits\.so, which is for .*-linux-gnu, can't be loaded"):
        digits.load()


@pytest.mark.toolchain
def test_bad_inputs_are_named(tmp_path):
    operators = [
        op("lookup_table_v2", {"W": "table", "Ids": ODD_NAME}, {"Out": "rows"}),
        op("elementwise_add", {"X": "rows", "Y": "bias"}, {"Out": "y"}),
    ]
    inputs, table = {ODD_NAME: ("int32", [-1]), "bias": ("float32", [2])}, np.float32([[1, 2], [3, 4]])
    write_model(tmp_path, inputs, operators, ["y"], {"table": table})
    for _ in range(2):  # It knows the files for its own.
        export(tmp_path, f"--shape={ODD_NAME}=-1", "--shared", "--lite-api", "-o", tmp_path)
    module = imported(tmp_path / "model.py")
    model = module.load()
    assert (model.inputs, model.outputs) == ([ODD_NAME, "bias"], ["y"])
    for given, message in [
        (([0],), "but got 1 arguments"),
        (({"bias": [0, 0]},), r"but got \['bias'\]"),
        (([0.5], [0, 0]), "must be int32, but is float64"),
        (([2**32], [0, 0]), "holds values from 4294967296"),
        (([0], np.uint8([0, 0])), "'bias' must be float32, but is uint8"),
        (([[0], []], [0, 0]), "different lengths"),
        (([0], [0, 0, 0]), r"doesn't take the sizes \[1\], \[3\]. It was exported for \[\?\], \[2\]"),
        (([[0]], [0, 0]), r"doesn't take the sizes \[1, 1\]"),
        (([2], [0, 0]), "out of range"),
    ]:
        with pytest.raises(module.InputError, match=message):
            model.run(*given)
    assert model.run([1, 0], [10, 20])[0].tolist() == [[13, 24], [11, 22]]
    assert model.run([], [10, 20])[0].shape == (0, 2)


@pytest.mark.toolchain
def test_a_picture_in_each_format(random, tmp_path):
    write_model(tmp_path, {"x": ("float32", [1, 3, -1, -1])}, [op("relu", {"X": "x"}, {"Out": "y"})], ["y"])
    export(tmp_path, "--picture", "--size=6x5", "--rgb", "--scale=1", "--shared", "-o", tmp_path)
    module = imported(tmp_path / "model.py")
    model = module.load()
    for format in PixelFormat:
        pixels, (height, width, stride, _), shown = random_pixels(random, 5, 6, format)
        channels = len(format.name) if format < PixelFormat.GREY else 1
        rows = np.resize(pixels, (-(-pixels.size // stride), stride))[:, : width * channels]
        y, placement = model.run(rows.reshape(len(rows), width, channels), format=format.name.lower())
        assert (y[0].transpose(1, 2, 0) == np.asarray(shown.convert("RGB"))).all()
        assert placement.tolist() == [1, 1, 0, 0, width, height]
    assert (model.run(shown)[0] == y).all()
    for picture, format, message in [
        (np.zeros((4, 4, 3)), None, r"float64\[4, 4, 3\] isn't a picture"),
        (np.zeros((4, 4, 3), np.uint8), "bgra", "in bgra"),
        (np.zeros((4, 4), np.uint8), "nv21", "isn't NV21"),
        (np.zeros((0, 4), np.uint8), None, "don't go together"),
        (shown.convert("P"), None, "mode P"),
    ]:
        with pytest.raises(module.InputError, match=message):
            model.run(picture, format=format)


def test_without_the_linker_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    result = CliRunner().invoke(main, ["export", str(MODEL), "--dynamic", "--shared", "-o", str(tmp_path / "out")])
    assert result.exit_code and "pip install ziglang" in result.stderr and not (tmp_path / "out").exists()
