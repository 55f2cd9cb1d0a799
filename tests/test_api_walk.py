"""The tool that walks Paddle's API. The walk itself needs Paddle, and is `make api-walk`."""

import ast
import importlib
from pathlib import Path

import numpy as np
import pytest
from recordings import RECORDED, read_recordings


@pytest.fixture
def walk(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tools" / "api_walk")
    return importlib.import_module("walk")


def test_each_call_is_an_expression(walk):
    for namespace in walk.namespaces():
        calls = walk.read_table(namespace).calls
        assert calls
        for call in calls:
            ast.parse(call.source, mode="eval")


def test_names_without_a_call_are_listed(walk):
    table = walk.read_table("paddle")
    assert table.uncovered(["abs", "abs_", "ab", "save"], table.calls) == ["ab"]


def test_verdicts(walk, tmp_path):
    (recording,) = (r for r in read_recordings(RECORDED, "rare.paddle3") if r.name == "renorm")
    ((inputs, (wanted,)),) = recording.runs()
    recording.write_files(tmp_path)

    def verdict(x, answer):
        np.savez(tmp_path / "answers.npz", answer)
        return walk.judge(walk.Call("", {"in0": x}, is_arbitrary=False), tmp_path, "reference")[0]

    assert verdict(*inputs, wanted) == "right"
    assert verdict(*inputs, wanted + 0.01) == verdict(*inputs, wanted.astype(np.float64)) == "wrong"
    assert verdict(inputs[0][0], wanted) == "refused"
    (tmp_path / "failure.txt").write_text("Paddle crashed")
    assert verdict(*inputs, wanted) == "not in Paddle"
