import json

from click.testing import CliRunner
from programs import op, write_model

from oarlock.cli import main
from oarlock.demo import MODEL


def oarlock(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_demo_prints_the_text_the_time_and_the_instruction_set(isa):
    result = oarlock("demo")
    assert result.exit_code == 0
    assert "Text: 3141592653" in result.stdout and " ms " in result.stdout and isa in result.stdout


def test_inspect_shows_the_model():
    result = oarlock("inspect", MODEL.parent)
    assert all(text in result.stdout for text in ("ProgramDesc", "kB", "image", "[?, 1, 32, ?]", "conv2d"))


def test_inspect_prints_json():
    summary = json.loads(oarlock("inspect", MODEL, "--json").stdout)
    assert summary["inputs"] == [{"name": "image", "dtype": "float32", "shape": [None, 1, 32, None]}]
    assert summary["outputs"][0].keys() == {"name", "dtype", "shape"}
    assert summary["operators"]["conv2d"] == 5
    assert 0.99 < summary["weight_bytes"] / MODEL.with_suffix(".pdiparams").stat().st_size < 1


def test_text_from_a_model_stays_text(tmp_path):
    name = "[red]\x1b[2J:smile:"
    shown = oarlock("inspect", write_model(tmp_path, {name: ("float32", [1])}, [], [name])).stdout
    assert "[red]\\x1b[2J:smile:" in shown


def test_an_error_is_one_line_and_a_failure(tmp_path):
    write_model(tmp_path, {"x": ("float32", [1])}, [op("line\nbreak", {"X": "x"}, {"Out": "y"})], ["y"])
    for arguments in (["inspect", tmp_path], ["inspect", tmp_path / "none"], ["demo", tmp_path / "net.pdmodel"]):
        result = oarlock(*arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        assert result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1 and str(tmp_path) in result.stderr
