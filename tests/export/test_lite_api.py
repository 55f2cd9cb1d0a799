"""An app that is written for Paddle Lite's C++ API runs on exports."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from programs import op, write_model
from recordings import RECORDED, assert_same
from toolchains import HOST, export

from oarlock.cli.demo import MODEL

pytestmark = pytest.mark.toolchain


def test_an_app_with_several_models(tmp_path, monkeypatch):
    def export_as(name, *model, **options):
        (tmp_path / name).mkdir()
        source = write_model(tmp_path / name, *model, **options) if model else MODEL
        export(source, "--dynamic", "--lite-api", "--name", name, "-o", tmp_path)

    export_as("digits")
    operators = [
        op("lookup_table", {"W": "table", "Ids": "ids"}, {"Out": "rows"}),
        op("sequence_pool", {"X": "rows"}, {"Out": "sums"}, pooltype=b"SUM"),
    ]
    table = np.float32([[1, 2], [3, 4], [5, 6]])
    export_as("words", {"ids": ("int64", [-1, 1])}, operators, ["rows", "sums"], {"table": table}, lod_levels=1)
    for function in ("relu", "abs"):  # Their weights are the same, since they have none.
        export_as(function, {"x": ("float32", [-1])}, [op(function, {"X": "x"}, {"Out": "y"})], ["y"])

    monkeypatch.chdir(tmp_path)
    shutil.move("digits.weights", "any name.nb")
    shutil.copy("abs.weights", "either.nb")
    files = Path(__file__).with_name("lite_app.cc"), *tmp_path.glob("*.cc"), *tmp_path.glob("*.o")
    HOST.compile("-std=c++11", "-I.", *files, "-pthread", "-o", "app", compiler="g++")
    with np.load(RECORDED.parent / "data" / "demo_paddle.npz") as paddle:
        image, answer = paddle["image"][:1], paddle["probabilities"][:1]
    image.tofile("in.bin")
    done = HOST.start("./app")
    assert (done.returncode, done.stderr) == (0, "")
    assert_same(np.fromfile("out.bin", np.float32).reshape(answer.shape), answer)
