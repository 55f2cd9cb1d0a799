"""Quantised layers stay quantised in each format, and give their source's answers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from programs import op, write_model
from quantized_layers import AWAY, EVEN, LAYERS, answer, model_of, picture
from recordings import RECORDED, assert_same, read_recordings

import oarlock
from oarlock import ops
from oarlock.api import verification
from oarlock.api.read_back import LoadedResult
from oarlock.formats.lite import read_lite
from oarlock.formats.program_desc import read_program
from oarlock.frontends import import_model
from oarlock.ir import Node
from oarlock.writers.lite import write_lite
from oarlock.writers.lite.kernels import ARM_INT8, KERNEL_ATTRIBUTE
from oarlock.writers.onnx import write_onnx
from oarlock.writers.paddle import write_paddle
from oarlock.writers.paddle_code import write_paddle_code

RECORDINGS = {str(each): each for each in read_recordings(RECORDED)}


def quantization_in(model):
    """Each `Quantize` and `Dequantize`, with the dtype of its operand."""
    nodes = (node for node in model.graph.nodes if isinstance(node.op, ops.Quantize | ops.Dequantize))
    return Counter((node.op, node.inputs[0].type.dtype) for node in nodes)


def paddle_operators(folder):
    return read_program(folder / "model.pdmodel").blocks[0].operators


def in_onnx(path, x, optimised=False):
    options = onnxruntime.SessionOptions()
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, {"x": x})[0]


def as_lite_rounds(model):
    nodes = [Node(AWAY, x.inputs, x.outputs, x.origin) if x.op == EVEN else x for x in model.graph.nodes]
    return replace(model, graph=replace(model.graph, nodes=nodes))


def int8_kernels(path):
    kernels = (record.attributes[KERNEL_ATTRIBUTE] for record in read_lite(path, None).program.blocks[0].operators)
    return [kernel.removesuffix(f"/{ARM_INT8}") for kernel in kernels if kernel.endswith(ARM_INT8)]


@pytest.mark.parametrize("name", LAYERS)
def test_paddle_gives_the_same_answer(name, tmp_path):
    write_paddle(model := model_of(name), tmp_path)
    assert_same(answer(import_model(tmp_path, None), picture()), answer(model, picture()))


@pytest.mark.parametrize("name", ["conv", "away", "4 bits", "depthwise by channel", "transposed", "matmul", "chain"])
def test_paddle_reads_back_as_the_same_operators(name, tmp_path):
    write_paddle(model := model_of(name), tmp_path)
    assert quantization_in(import_model(tmp_path, None)) == quantization_in(model)


@pytest.mark.parametrize("name", ["conv", "on levels"])
def test_paddles_pairs_share_their_scale(name, tmp_path):
    write_paddle(model_of(name), tmp_path)
    first, second, weights = (record for record in paddle_operators(tmp_path) if record.type.endswith("_linear"))
    assert (first.type, second.type) == ("quantize_linear", "dequantize_linear")
    assert first.inputs["Scale"] == second.inputs["Scale"] != weights.inputs["Scale"]


def test_paddle_spells_out_a_range_that_it_lacks(tmp_path):
    write_paddle(model_of("unsigned"), tmp_path)
    assert "quantize_linear" not in {record.type for record in paddle_operators(tmp_path)}


@pytest.mark.parametrize("name", ["conv", "matmul", "on levels"])
def test_paddle_code_is_written(name, tmp_path):
    write_paddle_code(model_of(name), tmp_path)
    compile((tmp_path / "model.py").read_text(encoding="utf-8"), "model.py", "exec")


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("name", LAYERS)
def test_onnx_gives_the_same_answer(name, opset, tmp_path):
    write_onnx(model := model_of(name), path := tmp_path / "m.onnx", opset)
    onnx.checker.check_model(path, full_check=True)
    assert_same(in_onnx(path, picture()), answer(model, picture()))


@pytest.mark.parametrize("name", ["float weights", "dead channels", "no bias", "matmul", "weights only matmul"])
def test_onnx_runtimes_own_fusions_keep_the_answer(name, tmp_path):
    """They might quantise float weights, overflow a bias, or saturate."""
    write_onnx(model := model_of(name), tmp_path / "m.onnx")
    assert_same(in_onnx(tmp_path / "m.onnx", picture(), optimised=True), answer(model, picture()))


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("conv", "QuantizeLinear DequantizeLinear DequantizeLinear Conv"),
        ("on levels", "Clip QuantizeLinear DequantizeLinear DequantizeLinear Conv"),
        ("batch norm", "Clip QuantizeLinear DequantizeLinear DequantizeLinear Conv Relu"),
        ("pooled", "QuantizeLinear DequantizeLinear DequantizeLinear Conv Mul MaxPool"),
        ("depthwise by channel", "Mul QuantizeLinear DequantizeLinear DequantizeLinear Conv"),
    ],
)
def test_onnx_has_pairs_and_weights_of_a_byte(name, spelling, tmp_path):
    write_onnx(model_of(name), tmp_path / "m.onnx")
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert Counter(node.op_type for node in graph.node) == Counter(spelling.split())
    assert [onnx.numpy_helper.to_array(x).itemsize for x in graph.initializer if x.name == "weight"] == [1]


@pytest.mark.parametrize(("to", "options"), [("paddle", {}), ("onnx", {}), ("nb", {"target": "arm"})])
@pytest.mark.parametrize("case", ["to_even", "away"])
def test_levels_that_are_an_output_stay_exact(case, to, options, tmp_path):
    (recording := RECORDINGS[f"quantization.paddle2:quantize_linear_{case}"]).write_files(tmp_path)
    path = oarlock.convert(tmp_path, tmp_path / "out" / f"m.{to}", to=to, **options).path
    for (x,), (want,) in recording.runs():
        if to == "onnx":
            session = onnxruntime.InferenceSession(path)
            (got,) = session.run(None, {session.get_inputs()[0].name: x})
        else:
            (got,) = oarlock.load(path, backend="reference").run(x)
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("name", LAYERS)
def test_arm_gives_the_same_answer_but_for_the_lowest_level(name, tmp_path):
    write_lite(model := model_of(name), tmp_path / "m.nb", "arm")
    assert_same(answer(import_model(tmp_path / "m.nb", None), picture()), answer(as_lite_rounds(model), picture()))


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        ("batch norm", "conv2d/fp32_out"),
        ("on levels", "conv2d/fp32_out"),
        ("chain", "conv2d/int8_out depthwise_conv2d/fp32_out"),
        ("relu6", "depthwise_conv2d/int8_out conv2d/fp32_out"),
        ("depthwise by channel", "depthwise_conv2d/fp32_out"),
        ("wide relu6", "depthwise_conv2d/fp32_out calib/fp32_to_int8 conv2d/fp32_out"),
        ("matmul of a batch", "fc/fp32out"),
        ("matmul of a view", "conv2d/fp32_out"),
        ("matmul of pixels", "conv2d/fp32_out"),
        ("matmul of steps", "conv2d/fp32_out"),
        ("transposed weights", "conv2d/fp32_out"),
        ("one column", "calib/int8_to_fp32"),
        ("1x3", "conv2d/fp32_out"),
        ("5x3", "calib/int8_to_fp32"),
        ("steps by input", "calib/int8_to_fp32"),
    ],
)
@pytest.mark.parametrize("bits", [None, 16])
def test_arm_has_int8_kernels(name, kernels, bits, tmp_path):
    write_lite(model_of(name), tmp_path / "m.nb", "arm", bits)
    assert int8_kernels(tmp_path / "m.nb") == ["calib/fp32_to_int8", *kernels.split()]
    is_int8 = any(weight.dtype == np.int8 for weight in read_lite(tmp_path / "m.nb", None).weights.values())
    assert is_int8 == (kernels != "calib/int8_to_fp32")


@pytest.mark.parametrize(("name", "setting", "value"), [("relu6", "act_type", "relu"), ("1x3", "dilations", (2, 1))])
def test_arm_steers_clear_of_lites_wrong_kernels(name, setting, value, tmp_path):
    write_lite(model_of(name), tmp_path / "m.nb", "arm")
    operators = read_lite(tmp_path / "m.nb", None).program.blocks[0].operators
    assert next(record for record in operators if "conv2d" in record.type).attributes[setting] == value


def test_paddles_older_form_of_a_matrix_product_becomes_an_int8_kernel(tmp_path, random):
    operators = [
        op("fake_quantize_moving_average_abs_max", {"X": "x", "InScale": "s"}, {"Out": "levels"}, is_test=True),
        op("mul", {"X": "levels", "Y": "w"}, {"Out": "product"}),
        op("fake_dequantize_max_abs", {"X": "product", "Scale": "s"}, {"Out": "y"}, max_range=16129.0),
    ]
    weights = {"s": np.float32([2]), "w": random.integers(-127, 128, (picture()[0].size, 3)).astype(np.float32)}
    write_model(tmp_path, {"x": ("float32", picture().shape)}, operators, ["y"], weights)
    source = import_model(tmp_path, None)
    path = oarlock.convert(tmp_path, tmp_path / "out" / "m.nb", to="nb", target="arm").path
    assert int8_kernels(path) == ["calib/fp32_to_int8", "conv2d/fp32_out"]
    assert_same(answer(import_model(path, None), picture()), answer(source, picture()))


def test_x86_has_none(tmp_path):
    write_lite(model := model_of("chain"), tmp_path / "m.nb", "x86")
    assert not int8_kernels(tmp_path / "m.nb")
    assert_same(answer(import_model(tmp_path / "m.nb", None), picture()), answer(model, picture()))


def checked(model, change, monkeypatch):
    """What the check says of a result that gives the changed answers of the source."""
    result = LoadedResult("a test", lambda sample: [change(answer(model, *sample))])
    monkeypatch.setattr(verification, "read", lambda *_: result)
    return verification.check(model, "onnx", None)


def test_the_check_takes_a_flipped_rounding_and_no_more(tmp_path, monkeypatch):
    """With 4 bits, a step is a seventh of the largest output."""
    settings = {"bit_length": 4, "is_test": True}
    rounding = op(
        "fake_quantize_dequantize_moving_average_abs_max", {"X": "x", "InScale": "s"}, {"Out": "y"}, **settings
    )
    write_model(tmp_path, {"x": ("float32", [1, 500])}, [rounding], ["y"], {"s": np.ones(1, np.float32)})
    model, step = import_model(tmp_path, None), np.float32(1 / 7)
    difference, note = checked(model, lambda y: y + step * (np.arange(500) == 3), monkeypatch)
    assert difference == pytest.approx(step) and "noise" in note
    for change in (lambda y: y + step, lambda y: y + 7 * step * (np.arange(500) == 3), lambda y: y * np.nan):
        with pytest.raises(oarlock.UnsupportedError, match="the result is wrong"):
            checked(model, change, monkeypatch)


@pytest.mark.parametrize(("name", "factor"), [("weights only", 1.02), ("chain", 1.2)])
def test_the_check_fails_a_wrong_result(name, factor, monkeypatch):
    with pytest.raises(oarlock.UnsupportedError, match="the result is wrong"):
        checked(model_of(name), lambda y: y * np.float32(factor), monkeypatch)
