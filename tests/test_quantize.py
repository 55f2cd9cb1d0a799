"""`oarlock.quantize` and its command."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pytest
import yaml
from graphs import build_graph, floats
from PIL import Image
from programs import op, write_model
from samples import DETECTOR, json_of, write_classifier
from samples import oarlock as command

import oarlock
from oarlock import ops
from oarlock.frontends import import_model
from oarlock.ir import FLOAT32, verify
from oarlock.quantizer import guard, quantize_graph, simplify
from oarlock.quantizer.agreement import Comparison
from oarlock.quantizer.samples import Samples, no_progress, split
from oarlock.reference import interpret

CHANNELS = 8


def quantized(build, inputs, all_layers=True):
    graph = simplify(build_graph(build, inputs[:1]))
    samples = Samples(lambda number: [inputs[number]], *split(range(len(inputs))), interpret, no_progress)
    result = quantize_graph(graph, samples, all_layers)
    verify(result.graph)
    return graph, result


def error_on(x, graph, result):
    (got,), (want,) = interpret(result.graph)([x]), interpret(graph)([x])
    return np.std(got - want) / np.std(want) + abs(np.mean(got - want)) / np.std(want)


def window(size, stride=1, pad=0, **options):
    return ops.Window((size, size), (stride, stride), (1, 1), (pad, pad), (pad, pad), **options)


def pointwise(g, x, weights):
    return g.apply(ops.Conv(window(1)), x, g.constant(weights[..., None, None], FLOAT32))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (ops.Conv(window(1)), (5, 8, 1, 1)),
        (ops.Conv(window(3)), (5, 8, 3, 3)),
        (ops.Conv(window(3, 2, 1)), (5, 8, 3, 3)),
        (ops.Conv(window(3, same=True)), (5, 8, 3, 3)),
        (ops.Conv(window(3, 2, rounding=ops.Rounding.CEIL)), (5, 8, 3, 3)),
        (ops.Conv(window(3), 2), (6, 4, 3, 3)),
        (ops.Conv(window(3, 1, 1), 8), (16, 1, 3, 3)),
        (ops.Conv(window(1), layout=ops.Layout.CHANNELS_LAST), (5, 8, 1, 1)),
        (ops.ConvTranspose(window(3, 2)), (8, 5, 3, 3)),
        (ops.ConvTranspose(window(2, 2), 2), (8, 3, 2, 2)),
        (ops.MatMul(), (8, 5)),
    ],
)
def test_each_kind_of_layer_keeps_its_results_on_uneven_channels(random, layer, shape):
    is_last = isinstance(layer, ops.MatMul) or layer.layout is ops.Layout.CHANNELS_LAST
    spreads = np.geomspace(0.3, 3, CHANNELS, dtype=np.float32).reshape(-1, *[1] * (0 if is_last else 2))
    x, *inputs = ((floats(random, 2, 8, 8, 8) + 0.7) * spreads for _ in range(17))
    graph, result = quantized(lambda g, x: g.apply(layer, x, g.constant(floats(random, *shape))), inputs)
    assert error_on(x, graph, result) < 0.02
    (node,) = (node for node in result.graph.nodes if node.op == layer)
    (levels, step), (weights, steps) = (operand.producer.inputs for operand in node.inputs)
    assert levels.producer.op == ops.Quantize(-128, 127, True) and step.constant.shape == ()
    assert weights.constant.dtype == np.int8 and weights.constant.min() >= -127
    assert steps.constant.size == shape[0 if isinstance(layer, ops.Conv) else 1]


def test_a_tensor_is_rounded_once_for_its_layers_and_its_residual_sum(random):
    def build(g, x):
        x = g.relu(pointwise(g, x, floats(random, 8, 8)))
        return g.add(g.add(*(pointwise(g, x, floats(random, 8, 8)) for _ in range(2))), x)

    x, *inputs = (floats(random, 1, 8, 6, 6) for _ in range(17))
    graph, result = quantized(build, inputs)
    assert Counter(type(node.op) for node in result.graph.nodes)[ops.Quantize] == 2
    (relu,) = (node.outputs[0] for node in result.graph.nodes if node.op == ops.Elementwise("maximum"))
    assert result.graph.use_counts()[relu] == 1 and error_on(x, graph, result) < 0.03


@pytest.mark.parametrize("ending", ["softmax", "top-k"])
def test_the_guard_leaves_a_harmful_layer_wider(random, ending):
    def build(g, x):
        """The first layer takes the small differences of nearly equal channels."""
        y = pointwise(g, pointwise(g, x, 100 * np.diff(np.eye(8), axis=0)), np.eye(7))
        y = pointwise(g, g.elementwise("tanh", y), floats(random, 6, 7))
        return (
            g.apply(ops.Softmax(1), y) if ending == "softmax" else g.apply_all(ops.TopK(1, True), y, g.integers([1]))[1]
        )

    inputs = [floats(random, 1, 1, 6, 6) + floats(random, 1, 8, 6, 6) / 100 for _ in range(16)]
    _, result = quantized(build, inputs, all_layers=False)
    harmful, harmless = result.harms
    assert result.chosen == [harmless] and result.error < guard.TOLERANCE < result.harms[harmful]
    assert quantized(build, inputs)[1].error > guard.TOLERANCE


def test_the_guard_bounds_the_error_of_all_layers_together(random, monkeypatch):
    def build(g, x):
        for _ in range(6):
            x = g.elementwise("tanh", pointwise(g, x, np.linalg.qr(floats(random, 8, 8))[0]))
        return x

    monkeypatch.setattr(guard, "TOLERANCE", 0.012)
    _, result = quantized(build, [floats(random, 1, 8, 6, 6) for _ in range(32)], all_layers=False)
    assert max(result.harms.values()) < 0.012 and 0 < len(result.chosen) < 6 and 0 < result.error <= 0.012


def test_boxes_agree_by_class_and_place(tmp_path):
    (tmp_path / "net.prototxt").write_text(DETECTOR)
    graph = import_model(tmp_path, None).graph
    comparison = Comparison(graph, graph.outputs[0])
    want = np.array([[1, 0.9, 0, 0, 9, 9], [2, 0.9, 20, 20, 30, 30], [1, 0.1, 50, 50, 60, 60]])
    comparison.add(np.array([[1, 0.8, 20, 20, 30, 30], [1, 0.8, 0, 1, 9, 9]]), want)
    assert (comparison.answers, comparison.share, comparison.error) == ("boxes", 0.5, None)


@pytest.fixture
def model(tmp_path, random):
    """It has two inputs, which are sequences."""
    (folder := tmp_path / "model").mkdir()
    operators = [
        op("elementwise_add", {"X": "a", "Y": "b"}, {"Out": "sum"}),
        op("mul", {"X": "sum", "Y": "w"}, {"Out": "product"}),
        op("sequence_pool", {"X": "product"}, {"Out": "y"}, pooltype=b"SUM"),
    ]
    inputs = dict.fromkeys("ab", ("float32", [-1, 8]))
    return write_model(folder, inputs, operators, ["y"], {"w": floats(random, 8, 64)}, lod_levels=1)


def sequences(random, count):
    lengths = random.integers(3, 9, count).tolist()
    return [tuple(oarlock.LoDTensor(floats(random, n, 8), [[0, 2, n]]) for _ in "ab") for n in lengths]


def test_it_writes_a_smaller_model_from_sequences_of_any_length(model, tmp_path, random):
    new, *samples = sequences(random, 41)
    samples[0] = dict(zip("ab", samples[0], strict=True))
    result = oarlock.quantize(model, iter(samples), tmp_path / "out", threads=1)
    assert (result.calibration_samples, result.held_out_samples, result.note) == (30, 10, "")
    assert result.quantized_bytes < result.float_bytes and 0 < result.agreement[0].error < 0.02
    got, want = (oarlock.load(path, backend="reference").run(*new)[0] for path in (result.path, model))
    np.testing.assert_allclose(got, want, atol=0.1)
    assert import_model(result.path, None).operator_counts["quantize_linear"] == 1
    with pytest.raises(oarlock.InputError, match="quantised already"):
        oarlock.quantize(result.path, samples, tmp_path / "again")


def test_copies_of_one_sample_are_too_few_and_a_sequence_is_only_indexed(model, tmp_path, random):
    (sample,) = sequences(random, 1)

    class Copies(Sequence):
        __iter__ = None

        def __len__(self):
            return 40

        def __getitem__(self, number):
            return sample

    result = oarlock.quantize(model, Copies(), tmp_path / "out", threads=1)
    assert "too few to be trusted" in result.note and (result.calibration_samples, result.held_out_samples) == (1, 0)


def test_bad_samples_are_refused_and_leave_nothing(model, tmp_path, random):
    def filled(number, columns=8):
        return (oarlock.LoDTensor(np.full((3, columns), number, np.float32), [[0, 3]]),) * 2

    for samples, message in [
        ([], "no samples"),
        ("photos/", "must be a list"),
        ([*sequences(random, 1), filled(np.nan)], "sample 1: .* NaN"),
        ([filled(1, 7)], "sample 0: "),
        ([filled(1)[0]], "sample 0: the model's inputs are"),
        ([filled(0), filled(1)], "one number throughout"),
    ]:
        with pytest.raises(oarlock.InputError, match=message):
            oarlock.quantize(model, samples, tmp_path / "out", threads=1)
    assert list(tmp_path.iterdir()) == [model]


def test_a_model_without_layers_is_refused(tmp_path, random):
    (folder := tmp_path / "model").mkdir()
    write_model(folder, {"x": ("float32", [4])}, [op("relu", {"X": "x"}, {"Out": "y"})], ["y"])
    with pytest.raises(oarlock.InputError, match="nothing to quantise"):
        oarlock.quantize(folder, [floats(random, 4)], tmp_path / "out")


def test_the_settings_go_along_and_no_file_of_the_users_is_lost(model, tmp_path, random):
    settings = "Deploy: {model: net.pdmodel, params: net.pdiparams, transforms: []}"
    (model / "deploy.yaml").write_text(settings)
    (output := tmp_path / "out").mkdir()
    (output / "notes.txt").write_text("mine")
    samples = sequences(random, 8)
    with pytest.raises(oarlock.InputError, match="exists already"):
        oarlock.quantize(model, samples, output)
    with pytest.raises(oarlock.InputError, match="holds another model"):
        oarlock.quantize(model, samples, model, force=True)
    result = oarlock.quantize(model, samples, output, all_layers=True, force=True, threads=1)
    assert (output / "notes.txt").read_text() == "mine" and (model / "deploy.yaml").read_text() == settings
    stated = yaml.safe_load(result.settings.read_text())["Deploy"]
    assert (output / stated["model"]).is_file() and (output / stated["params"]).is_file()


def test_the_command_takes_pictures_and_its_result_is_run_as_the_source_was(tmp_path, random):
    net, photos, output = write_classifier(tmp_path), tmp_path / "photos", tmp_path / "out"
    photos.mkdir()
    for number in range(8):
        Image.fromarray(random.integers(0, 256, (2, 2, 3), np.uint8)).save(photos / f"{number}.png")
    flags = "--mean", "104,117,123", "--std", "58", "--threads", "1"
    shown = command("quantize", net, photos, "-o", output, *flags)
    assert shown.exit_code == 0 and "of top classes are the same" in shown.stdout
    assert "too few to be trusted" in shown.stderr and "doesn't tell all" not in shown.stderr
    got, want = (json_of("run", *how, photos / "0.png")["results"][0] for how in ([output], [net, *flags]))
    np.testing.assert_allclose(got["outputs"][0]["values"], want["outputs"][0]["values"], atol=0.01)

    record = json_of("quantize", net, photos, "-o", output, "--force", "--all-layers", *flags)
    assert [(x["name"], x["quantized"]) for x in record["layers"]] == [("conv1", True), ("fc8", True)]
    (photos / "broken.png").write_text("no picture")
    failed = command("quantize", net, photos, "-o", tmp_path / "other", *flags)
    assert failed.exit_code == 1 and "broken.png" in failed.stderr and not (tmp_path / "other").exists()
