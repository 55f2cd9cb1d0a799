"""`inspect`, `bench` and `check`."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from programs import op, pir_operator, pir_program, write_model
from recordings import RECORDED, read_recordings
from samples import CLASSIFIER, json_of, oarlock, write_classifier

from oarlock import ModelError, load, ops
from oarlock.compiler.nodes import NodeLowerer

NET = "deploy.prototxt"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_classifier(tmp_path).parent)
    return tmp_path


def rows(summary):
    return [tuple(layer[key] for key in ("name", "type", "shapes", "weights", "flops")) for layer in summary["layers"]]


@pytest.mark.parametrize("has_weights", [True, False])
def test_inspect_gives_each_layers_shape_weights_and_flops(has_weights):
    if not has_weights:
        Path("net.caffemodel").unlink()
    summary = json_of("inspect", NET, "--shape", "2,3,12,7")
    assert rows(summary) == [
        ("conv1", "Convolution", [[2, 8, 10, 5]], 8 * 27 + 8, 2 * 800 * 27),
        ("relu1", "ReLU", [[2, 8, 10, 5]], 0, 0),
        ("pool1", "Pooling", [[2, 8, 1, 1]], 0, 0),
        ("fc8", "InnerProduct", [[2, 4]], 4 * 8 + 4, 2 * 8 * 8),
        ("prob", "Softmax", [[2, 4]], 0, 0),
    ]
    assert (summary["flops"], summary["unsupported"]) == (43328, [])
    assert "conv1  Convolution   2x8x10x5      224  43.2 k" in oarlock("inspect", NET, "--shape", "2,3,12,7").stdout


@pytest.mark.parametrize(
    ("table", "name", "program"),
    [
        ("lite.paddle1", "classifier", "model.pdmodel"),
        ("lite.paddle1", "classifier", "__model__"),
        ("pir.paddle3", "convolutions", "model.json"),
        ("pir.paddle3", "gru translated", "model.json"),
    ],
)
def test_inspect_takes_a_paddle_program_without_its_weights(table, name, program):
    files = next(x for x in read_recordings(RECORDED, table) if x.name == name).files()
    Path("stored").write_bytes(files.pop("model.pdiparams"))
    Path(program).write_bytes(*files.values())
    whole = json_of("inspect", program, "stored")
    unmarked = [layer | {"in_numpy": None} for layer in whole["layers"]]
    assert whole["weight_bytes"] and json_of("inspect", program) == whole | {"weight_bytes": 0, "layers": unmarked}
    assert "Weights: not found" in oarlock("inspect", program).stdout
    with pytest.raises(ModelError, match="no weights stand beside"):
        load(program)


def test_inspect_lists_all_that_a_caffe_net_lacks():
    net = CLASSIFIER.replace('"ReLU"', '"ReLU" frobnicate: 1').replace("Pooling", "Odd").replace("Softmax", "Odder")
    Path(NET).write_text(net)
    summary = json_of("inspect", NET)
    assert [(x["type"], x["layer"]) for x in summary["unsupported"]] == [
        ("Odd", None),
        ("Odder", None),
        ("ReLU", "relu1"),
    ]
    assert rows(summary)[0][2] == [[1, 8, 30, 30]] and rows(summary)[3] == ("fc8", "InnerProduct", [], 36, None)
    assert (summary["outputs"][0]["name"], summary["flops"], summary["weight_bytes"]) == ("prob", None, 1040)
    assert "frobnicate" in oarlock("inspect", NET).stdout


def test_inspect_lists_all_that_a_paddle_model_lacks(folder):
    chain = [("relu", "x", "a"), ("odd", "a w", "b"), ("tanh", "b", "c"), ("odder", "c", "y")]
    operators = [op(type, {"X": x}, {"Out": y}) for type, x, y in chain]
    write_model(folder, {"x": ("float32", [-1, 4])}, operators, ["y"], {"w": np.ones(5, np.float32)})
    summary = json_of("inspect", "net.pdmodel")
    assert [x["type"] for x in summary["unsupported"]] == ["odd", "odder"]
    assert rows(summary)[:3] == [("a", "relu", [[1, 4]], 0, 0), ("b", "odd", [], 5, None), ("c", "tanh", [], 0, None)]
    Path("pir.json").write_text(json.dumps(pir_program(pir_operator("1.odd", [1], [2]))))
    assert [x["type"] for x in json_of("inspect", "pir.json")["unsupported"]] == ["pd_op.odd"]


def test_bench_reports_times_memory_a_profile_and_a_trace():
    flags = ["--shape", "2,3,20,20", "--runs", "7", "--threads", "1", "--profile", "--trace", "trace.json"]
    result = json_of("bench", NET, "net.caffemodel", *flags)
    assert (result["shapes"], result["runs"], result["threads"]) == ({"data": [2, 3, 20, 20]}, 7, 1)
    times = [result["latency_ms"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert times == sorted(times) and min(times[0], result["load_ms"]) > 0
    assert result["peak_memory_bytes"] >= result["idle_memory_bytes"] > 0
    layers = {layer["name"]: layer for layer in result["profile"]["layers"]}
    assert sum(layer["share_of_time"] for layer in layers.values()) == pytest.approx(1)
    assert layers["conv1"]["gflops_per_second"] * layers["conv1"]["ms"] * 1e6 == pytest.approx(2 * 2 * 18 * 18 * 216)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {event["name"] for event in events} == set(layers) and {event["ph"] for event in events} == {"X"}
    assert all(b["ts"] == pytest.approx(a["ts"] + a["dur"]) for a, b in itertools.pairwise(events))
    assert all(word in oarlock("bench", NET, *flags).stdout for word in ("p99", "Memory", "conv1", "Wrote trace.json"))


def test_inspect_and_the_profile_mark_the_layers_that_run_in_numpy(folder):
    operators = [op("inverse", {"Input": "x"}, {"Output": "a"}), op("relu", {"X": "a"}, {"Out": "y"})]
    write_model(folder, {"x": ("float32", [4, 4])}, operators, ["y"], {})
    profiling = "bench", "net.pdmodel", "--runs", "2", "--profile"
    profile = json_of(*profiling)["profile"]
    for layers in (json_of("inspect", "net.pdmodel")["layers"], profile["layers"]):
        assert [(x["type"], x["in_numpy"]) for x in layers] == [("inverse", True), ("relu", False)]
    assert profile["share_in_numpy"] == pytest.approx(profile["layers"][0]["share_of_time"])
    assert "In NumPy: 1 layer (inverse)" in oarlock("inspect", "net.pdmodel").stdout
    for command in (("inspect", "net.pdmodel", "--layers"), profiling):
        assert "inverse (NumPy)" in oarlock(*command).stdout


def test_a_trace_replaces_no_other_file():
    assert "is no trace" in oarlock("bench", NET, "--trace", NET).stderr and Path(NET).read_text() == CLASSIFIER


@pytest.mark.parametrize("command", ["bench", "check"])
def test_a_shape_that_does_not_fit_names_the_layer(command):
    shown = oarlock(command, NET, "--shape", "1,5,8,8")
    assert shown.exit_code == 1 and "conv1" in shown.stderr and shown.stderr.count("\n") == 1


def plant(monkeypatch, spoil):
    """The native back end compiles each operator as `spoil` has changed it."""
    apply = NodeLowerer.apply
    monkeypatch.setattr(NodeLowerer, "apply", lambda lowerer, op, *rest: apply(lowerer, spoil(op), *rest))


def test_check_passes_a_sound_model():
    result = json_of("check", NET)
    assert result["agrees"] and [x["layer"] for x in result["layers"]] == ["conv1", "relu1", "pool1", "fc8", "prob"]


def test_check_names_a_faulty_layer_and_blames_no_other(monkeypatch):
    plant(monkeypatch, lambda op: replace(op, kind="max") if isinstance(op, ops.AdaptivePool) else op)
    result = json_of("check", NET, status=1)
    assert [x["layer"] for x in result["layers"] if x["fault"]] == ["pool1"] == [result["first_difference"]["layer"]]
    assert "The first layer that differs is Pooling 'pool1'" in oarlock("check", NET).stdout


def test_check_traces_a_fault_that_only_shows_when_fused(monkeypatch):
    def drop_activation(op):
        is_fused = isinstance(op, ops.Fused) and op.head and len(op.formula.steps) > 1
        return replace(op, formula=ops.Formula(op.formula.steps[:-1])) if is_fused else op

    plant(monkeypatch, drop_activation)
    result = json_of("check", NET, status=1)
    assert not any(layer["fault"] for layer in result["layers"]) and result["outputs"][0]["fault"]
    assert result["first_difference"]["layer"] == "relu1" and "fused" in result["note"]


def test_check_tells_rounding_from_a_fault(folder):
    """Merged into one factor, the two round differently, and the sine of a large number shows it."""
    scales = [
        op("scale", {"X": x}, {"Out": y}, scale=factor) for x, y, factor in [("x", "a", 1234.5), ("a", "b", 987.3)]
    ]
    write_model(folder, {"x": ("float32", [-1, 64])}, [*scales, op("sin", {"X": "b"}, {"Out": "y"})], ["y"])
    result = json_of("check", "net.pdmodel", status=1)
    assert result["first_difference"]["type"] == "sin" and "rounding" in result["note"]


def test_check_names_the_first_saved_tensor_that_differs(random):
    image, names = random.random((1, 3, 9, 9), np.float32), ["prob", "fc8", "pool1"]
    right = dict(zip(names, load(NET, outputs=names, backend="reference").run(image), strict=True))
    np.save("image.npy", image)
    np.save("prob.npy", np.float64(right["prob"]))
    assert json_of("check", NET, "image.npy", "--expected", "prob.npy")["agrees"]
    np.savez("saved.npz", data=image, **right | {name: right[name] + 0.01 for name in ("prob", "fc8")})
    result = json_of("check", NET, "--expected", "saved.npz", status=1)
    assert (result["first_difference"]["layer"], result["layers"][0]["fault"]) == ("fc8", None)
    assert json_of("check", NET, "--expected", "saved.npz", "--tolerance", "0.02")["agrees"]
    np.savez("saved.npz", data=image, prob=right["prob"] * np.nan)
    assert "and not nan" in oarlock("check", NET, "--expected", "saved.npz").stdout
    np.savez("saved.npz", data=image, fc9=0)
    assert "no tensor named 'fc9'" in oarlock("check", NET, "--expected", "saved.npz").stderr
