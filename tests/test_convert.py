"""`oarlock.convert` and its command, whatever the format."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from programs import op, pir_operator, pir_program, write_model
from recordings import RECORDED, assert_same, read_recordings

import oarlock
from oarlock.api import read_back
from oarlock.api.arguments import select
from oarlock.api.model import prepare
from oarlock.api.output_formats import FORMATS
from oarlock.api.sample import samples
from oarlock.cli import main
from oarlock.frontends import import_model

RECORDINGS = {str(recording): recording for recording in read_recordings(RECORDED)}
WEIGHT = np.arange(6, dtype=np.float32).reshape(3, 2)
BODY = [op("matmul_v2", {"X": "x", "Y": "w"}, {"Out": "product"}), op("relu", {"X": "product"}, {"Out": "y"})]


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def saved(folder, *model):
    folder.mkdir()
    return write_model(folder, *model)


@pytest.fixture
def source(tmp_path):
    return saved(tmp_path / "模型", {"x": ("float32", [-1, 3])}, BODY, ["y"], {"w": WEIGHT})


@pytest.fixture
def headed(tmp_path):
    """Its head has an input of its own, and an operator that nobody knows."""
    head = op("mystery", {"X": "y", "Y": "extra", "Z": "v"}, {"Out": "z"})
    inputs = {"x": ("float32", [-1, 3]), "extra": ("float32", [1])}
    return saved(tmp_path / "headed", inputs, [*BODY, head], ["z"], {"w": WEIGHT, "v": WEIGHT})


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(("to", "reader"), [("paddle", "Oarlock"), ("onnx", "ONNX Runtime")])
def test_the_command_prints_the_largest_difference(to, reader, source, tmp_path):
    result = command("convert", source, "--to", to, "-o", tmp_path / "新" / "out")
    wrote, checked = result.stdout.splitlines()
    assert (result.exit_code, wrote) == (0, f"Wrote {tmp_path / '新' / 'out'}")
    assert float(checked.split()[2]) < 1e-5 and reader in checked and "x [1, 3]" in checked


def test_the_command_says_when_nothing_can_run_the_result(source, tmp_path, monkeypatch):
    monkeypatch.setattr(read_back.metadata, "packages_distributions", dict)
    result = command("convert", source, "--to", "paddle-code", "-o", tmp_path / "out")
    assert result.exit_code == 0 and "Not checked: only Paddle 3" in result.stdout


def test_onnx_is_checked_without_its_runtime(source, tmp_path, monkeypatch):
    pytest.importorskip("onnx", minversion="1.24", reason="the reference evaluator has faults")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    conversion = oarlock.convert(source, tmp_path / "out", to="onnx")
    assert conversion.difference < 1e-5 and "reference evaluator" in conversion.note


def test_onnx_names_its_extra(source, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(oarlock.InputError, match="pip install onnx"):
        oarlock.convert(source, tmp_path / "out", to="onnx")


@pytest.mark.parametrize("to", ["paddle", "onnx"])
@pytest.mark.parametrize(
    ("weight", "complaint"),
    [
        (WEIGHT * 1.1, "'y' differs"),
        (WEIGHT * np.nan, "'y' differs"),
        (WEIGHT[:, :1], r"float32\[1, 1\]"),
        (WEIGHT.T, "fails in"),
    ],
    ids=["values", "NaN", "shape", "no answer"],
)
def test_a_wrong_result_fails_and_replaces_nothing(to, weight, complaint, source, tmp_path, monkeypatch):
    other = import_model(saved(tmp_path / "other", {"x": ("float32", [-1, -1])}, BODY, ["y"], {"w": weight}), None)
    oarlock.convert(source, tmp_path / "out", to=to)
    before, write = contents(tmp_path), FORMATS[to].write
    monkeypatch.setitem(FORMATS, to, replace(FORMATS[to], write=lambda model, path: write(other, path)))
    for output in ("out", "new/out"):
        with pytest.raises(oarlock.UnsupportedError, match=complaint):
            oarlock.convert(source, tmp_path / output, to=to, force=True)
    assert contents(tmp_path) == before


def test_a_difference_that_rounding_explains_is_no_verdict(tmp_path, monkeypatch):
    def chaotic(name, factor):
        steps = [op("scale", {"X": "x"}, {"Out": "large"}, scale=factor), op("sin", {"X": "large"}, {"Out": "y"})]
        return saved(tmp_path / name, {"x": ("float32", [1, 9])}, steps, ["y"])

    other, format = import_model(chaotic("other", 1e7 + 1), None), FORMATS["onnx"]
    monkeypatch.setitem(FORMATS, "onnx", replace(format, write=lambda model, path: format.write(other, path)))
    conversion = oarlock.convert(chaotic("source", 1e7), tmp_path / "out", to="onnx")
    assert conversion.difference is None and "rounding" in conversion.note


def test_a_sample_leaves_room_for_every_window(tmp_path):
    """As in wav2vec, Paddle takes shorter signals than the file that is written."""
    steps = [op("conv2d", {"Input": "x", "Filter": "w"}, {"Output": "y"}, strides=[1, 300], paddings=[0, 0])]
    weights = {"w": np.ones((1, 1, 1, 300), np.float32)}
    source = saved(tmp_path / "in", {"x": ("float32", [1, 1, 1, -1])}, steps, ["y"], weights)
    assert "[1, 1, 1, 320]" in oarlock.convert(source, tmp_path / "out", to="onnx").note


def test_a_sample_suits_sequences_and_integers(tmp_path):
    steps = [
        op("lookup_table_v2", {"Ids": "ids", "W": "w"}, {"Out": "rows"}),
        op("sequence_pool", {"X": "rows"}, {"Out": "y"}, pooltype=b"SUM"),
    ]
    write_model(tmp_path, {"ids": ("int64", [-1])}, steps, ["y"], {"w": WEIGHT}, lod_levels=1)
    (ids,) = next(samples(import_model(tmp_path, None)))
    assert ids.lod == [[0, 8]] and set(ids.data) == {0, 1}
    assert_same(oarlock.load(tmp_path, backend="reference").run(ids)[0], WEIGHT[ids.data].sum(0, keepdims=True))


@pytest.mark.parametrize("to", ["paddle", "onnx"])
def test_an_output_is_replaced_only_by_force(to, source, tmp_path):
    arguments = ["convert", source, "--to", to, "-o", tmp_path / "out"]
    command(*arguments)
    before = contents(tmp_path)
    refused = command(*arguments, "--outputs", "product")
    assert refused.exit_code == 1 and "--force" in refused.stderr and contents(tmp_path) == before
    assert command(*arguments, "--outputs", "product", "--force").exit_code == 0
    assert contents(tmp_path) != before and contents(tmp_path).keys() == before.keys()


def test_force_spares_the_source_and_other_files(source):
    before = contents(source)
    for name in before:
        with pytest.raises(oarlock.InputError, match="belongs to the source"):
            oarlock.convert(source, source / name, to="onnx", force=True)
    with pytest.raises(oarlock.InputError, match="is a folder"):
        oarlock.convert(source, source, to="onnx", force=True)
    oarlock.convert(source, source, to="paddle", force=True)
    assert contents(source).items() > before.items()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--opset", 13], "only to 'onnx'"),
        (["--shape", "z=1,3"], "the inputs are ['x']"),
        (["--shape", "1,3,4"], "has 2 axes"),
        (["--shape", "x=1,4"], "matmul_v2 'product'"),
        (["--shape", "x=0,3"], "positive integers"),
        (["--shape", "x=one"], "expected a name and sizes"),
        (["--outputs", "produkt"], "Similar names: 'product'"),
        (["--outputs", "y,y"], "named twice"),
    ],
)
def test_a_bad_option_is_explained(arguments, complaint, source, tmp_path):
    result = command("convert", source, "--to", "paddle", "-o", tmp_path / "out", *arguments)
    assert result.exit_code and complaint in result.stderr and list(tmp_path.iterdir()) == [source]


def test_a_head_is_cut_off_and_sizes_are_fixed(headed, tmp_path):
    with pytest.raises(oarlock.UnsupportedError, match="mystery"):
        oarlock.convert(headed, tmp_path / "out", to="paddle")
    oarlock.convert(headed, tmp_path / "out", to="paddle", outputs=["y", "product"], shapes={"x": (1, 3)})
    model = oarlock.load(tmp_path / "out", backend="reference")
    assert [(x.name, x.shape) for x in model.inputs + model.outputs] == [
        ("x", (1, 3)),
        ("y", (1, 2)),
        ("product", (1, 2)),
    ]
    assert np.array(model.run([[6, 1, -1]])).tolist() == [[[0, 4]], [[-2, 4]]]


def test_inspect_shows_what_is_left(headed):
    summary = json.loads(command("inspect", headed, "--json", "--outputs", "product", "--shape", "x=5,3").stdout)
    assert [(x["name"], x["shape"]) for x in summary["inputs"] + summary["outputs"]] == [
        ("x", [5, 3]),
        ("product", [5, 2]),
    ]
    assert (summary["operators"], summary["weight_bytes"]) == ({"matmul_v2": 1}, WEIGHT.nbytes)


def test_a_pir_program_is_cut_at_a_values_number(tmp_path):
    program = pir_program(pir_operator("1.relu", [1], [3]), pir_operator("1.mystery", [3], [2]))
    (tmp_path / "inference.json").write_text(json.dumps(program))
    assert "pd_op.mystery" in command("inspect", tmp_path, "--outputs", "y").stdout
    summary = json.loads(command("inspect", tmp_path, "--json", "--outputs", "%3", "--shape", "7").stdout)
    assert (summary["outputs"][0]["shape"], summary["operators"]) == ([7], {"pd_op.relu": 1})


@pytest.mark.parametrize(
    "name", ["control.paddle2:array_joined", "control.paddle3:while_appends", "lite.lite:counted_for_arm_by_2.10"]
)
def test_cutting_keeps_what_loops_and_arrays_need(name, tmp_path):
    RECORDINGS[name].write_files(tmp_path)
    whole = import_model(tmp_path, None)
    inputs, wanted = RECORDINGS[name].runs()[0]
    feeds = {port.name: x for port, x in zip(whole.inputs, inputs, strict=True)}
    for port, want in zip(whole.outputs, wanted, strict=True):
        model = prepare(import_model(tmp_path, None, select(None, [port.name])), "reference")
        assert_same(model.run({x.name: feeds[x.name] for x in model.inputs})[0], want)
