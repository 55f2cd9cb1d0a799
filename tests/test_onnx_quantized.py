"""Models that ONNX Runtime has quantised give its answers, and run on the int8 kernels."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

import oarlock
from oarlock import ops
from oarlock.compiler import compile_graph
from oarlock.frontends import import_model
from oarlock.jit import choose_target
from oarlock.runtime.profile import profile

SIGNED, UNSIGNED = QuantType.QInt8, QuantType.QUInt8
PICTURES = np.random.default_rng(0).standard_normal((4, 2, 8, 13, 12), np.float32) + 0.5
LAYERS = {"first", "depthwise", "pointwise", "strided", "gemm", "matmul"}


def write_floats(path):
    random, nodes, constants = np.random.default_rng(1), [], []

    def node(type, name, *inputs, weights=(), **attributes):
        for index, shape in enumerate(weights):
            array = (random.standard_normal(shape, np.float32) + 0.1) / np.float32(np.prod(shape[1:]) ** 0.5)
            constants.append(numpy_helper.from_array(array, f"{name}_{index}"))
            inputs += (constants[-1].name,)
        nodes.append(helper.make_node(type, inputs, [name], name, **attributes))
        return name

    x = node("Relu", "relu", node("Conv", "first", "x", weights=[(16, 8, 3, 3), (16,)], pads=[1, 2, 1, 0]))
    x = node("MaxPool", "pool", x, kernel_shape=[2, 2])
    y = node("Conv", "depthwise", x, weights=[(16, 1, 3, 3), (16,)], pads=[1] * 4, group=16)
    y = node("Mul", "swish", y, node("Sigmoid", "gate", y))
    y = node("Add", "sum", x, node("Conv", "pointwise", y, weights=[(16, 16, 1, 1)]))
    y = node(
        "AveragePool", "mean", node("Concat", "both", x, node("LeakyRelu", "leaky", y), axis=1), kernel_shape=[3, 3]
    )
    y = node("Conv", "strided", y, weights=[(24, 32, 3, 3), (24,)], strides=[2, 2], auto_pad="SAME_UPPER")
    y = node(
        "Gemm",
        "gemm",
        node("Flatten", "flat", node("GlobalAveragePool", "global", y)),
        weights=[(20, 24), (20,)],
        transB=1,
    )
    node("Softmax", "shares", node("MatMul", "matmul", y, weights=[(20, 10)]))
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 8, None, None])]
    ranks = {"strided": 4, "matmul": 2, "shares": 2}
    outputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * rank) for name, rank in ranks.items()
    ]
    graph = helper.make_graph(nodes, "net", inputs, outputs, constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


class Samples:
    def __init__(self):
        self.feeds = ({"x": x} for x in PICTURES)

    def get_next(self):
        return next(self.feeds, None)


def static(form, activations, weights, **options):
    settings = {"quant_format": form, "activation_type": activations, "weight_type": weights, **options}
    return lambda *paths: quantize_static(*paths, Samples(), **settings)


def dynamic(weights, **options):
    return lambda *paths: quantize_dynamic(*paths, weight_type=weights, **options)


FORMS = {
    "pairs": static(QuantFormat.QDQ, SIGNED, SIGNED, per_channel=True),
    "unsigned pairs": static(QuantFormat.QDQ, UNSIGNED, UNSIGNED),
    "operators": static(QuantFormat.QOperator, UNSIGNED, SIGNED, per_channel=True),
    "unsigned operators": static(QuantFormat.QOperator, UNSIGNED, UNSIGNED),
    "dynamic": dynamic(SIGNED, per_channel=True),
    "unsigned dynamic": dynamic(UNSIGNED),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("form", [pytest.param(x, marks=[pytest.mark.slow] * (x != "operators")) for x in FORMS])
def test_runs_in_int8_as_onnx_runtime_does(form, tmp_path):
    write_floats(tmp_path / "floats.onnx")
    FORMS[form](tmp_path / "floats.onnx", path := tmp_path / "net.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    expected = onnxruntime.InferenceSession(path, options).run(None, {"x": PICTURES[0]})
    for backend in ("reference", "native"):
        for got, want in zip(oarlock.load(path, backend=backend, threads=1).run(PICTURES[0]), expected, strict=True):
            # A last bit may flip a rounding, and that others.
            levels = np.abs(got - want) / np.abs(want).max() * 127
            assert levels.max() <= 2
            assert levels.mean() <= 0.1

    costs = profile(compile_graph(import_model(path, None).graph, choose_target()), [PICTURES[0]], 1)
    products = [cost for cost in costs if isinstance(getattr(cost.op, "head", cost.op), ops.Conv | ops.MatMul)]
    assert {cost.origin.name.split("_")[0] for cost in products} == LAYERS
    assert {cost.arithmetic for cost in products} == {"int8"}
    assert [cost.op for cost in costs if not cost.native] == []
