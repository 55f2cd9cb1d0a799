"""ONNX's layers beside ONNX Runtime, in the forms that ONNX's own tests leave out."""

import itertools
from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import oarlock
from oarlock import ops
from oarlock.frontends import import_model
from oarlock.passes import pipeline

RANDOM = np.random.default_rng(0)
PADS = ("SAME_UPPER", "SAME_LOWER", "VALID")


class Row(NamedTuple):
    """The first `fed` inputs are the model's, and the others its constants."""

    type: str
    opset: int
    inputs: tuple
    attributes: dict
    outputs: int
    fed: int

    def __str__(self):
        settings = (f"{name}={value}".replace(" ", "") for name, value in self.attributes.items())
        return "-".join([self.type, str(self.opset), f"{self.inputs[0].dtype}{self.inputs[0].ndim}", *settings])


def row(type, opset, *inputs, outputs=1, fed=1, **attributes):
    return Row(type, opset, inputs, attributes, outputs, fed)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def whole(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def convolutions():
    x, weights = floats(2, 4, 7, 8), floats(4, 2, 2, 3)
    for pad, strides in itertools.product(PADS, ([1, 1], [2, 3])):
        yield row("Conv", 11, x, weights, floats(4), auto_pad=pad, strides=strides, group=2)
        yield row("ConvTranspose", 11, x, weights, floats(2), auto_pad=pad, strides=strides)
    yield row("Conv", 11, x, weights, auto_pad="SAME_LOWER", strides=[2, 2], group=2, fed=2)
    yield row("Conv", 7, floats(1, 3, 9), floats(2, 3, 3), pads=[2, 0], dilations=[2])
    yield row("Conv", 22, floats(1, 2, 4, 5, 6), floats(3, 2, 2, 3, 1), pads=[1, 0, 0, 0, 1, 2], strides=[1, 2, 2])
    yield row("ConvTranspose", 11, x, weights, auto_pad="SAME_UPPER", strides=[3, 4])
    yield row("ConvTranspose", 11, x, weights, auto_pad="SAME_LOWER", strides=[2, 2], output_padding=[1, 1])
    for pad, shape in itertools.product(("NOTSET", "SAME_UPPER"), ([13, 14], [15, 18])):
        yield row("ConvTranspose", 11, x, weights, floats(2), auto_pad=pad, strides=[2, 2], output_shape=shape)
    yield row("ConvTranspose", 7, floats(1, 4, 5), floats(4, 3, 4), strides=[2], pads=[1, 2], group=2, dilations=[2])
    yield row(
        "ConvTranspose", 11, floats(1, 2, 3, 3, 3), floats(2, 2, 2, 2, 2), strides=[2, 1, 2], output_padding=[1, 0, 0]
    )
    moves = floats(2, 24, 7, 3), floats(4), floats(2, 12, 7, 3)
    yield row("DeformConv", 19, x, weights, *moves, group=2, offset_group=2, pads=[1, 0, 0, 0], strides=[1, 2])
    sizes = np.int64([5, 6]), np.int64([2, 3])
    yield row("Col2Im", 18, floats(2, 12, 12), *sizes, pads=[1, 0, 0, 2], strides=[1, 2], dilations=[2, 1])


def poolings():
    x = floats(2, 3, 7, 8)
    kinds = ("MaxPool", {"outputs": 2}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1}), ("LpPool", {})
    for type, own in kinds:
        own |= {"kernel_shape": [2, 3], "strides": [2, 2]}
        yield from (row(type, 19, x, auto_pad=pad, **own) for pad in PADS)
        for pads, ceil in itertools.product(([1, 1, 1, 1], [0, 2, 1, 0]), (0, 1)):
            yield row(type, 19, x, pads=pads, ceil_mode=ceil, **own)
        yield row(type, 19, x, pads=[1, 0, 0, 1], dilations=[2, 2], **own)
        if "count_include_pad" not in own:
            yield row(type, 19, x, dilations=[3, 2], ceil_mode=1, **own)
        yield row(type, 11, floats(1, 2, 9), **own | {"kernel_shape": [3], "strides": [2], "pads": [1, 0]})
    yield row("MaxPool", 8, floats(2, 2, 4, 5, 6), kernel_shape=[2, 2, 3], storage_order=1, outputs=2)
    for dtype in (np.int8, np.uint8):
        yield row("MaxPool", 12, whole(dtype, 1, 2, 5, 5), kernel_shape=[3, 3], pads=[1] * 4)
    for type, shape in itertools.product(("Max", "Average", "Lp"), ((2, 3, 4), (1, 2, 3, 4, 2))):
        yield row(f"Global{type}Pool", 7, floats(*shape))
    yield row("LpPool", 11, x, kernel_shape=[2, 2], p=3)
    places = RANDOM.permutation(32)[:8].reshape(1, 2, 2, 2)
    yield row("MaxUnpool", 11, floats(1, 2, 2, 2), places, kernel_shape=[2, 2], strides=[2, 2], fed=2)


def normalizations():
    for shape in ((3, 4), (2, 4, 5), (2, 4, 3, 2, 3)):
        yield row("BatchNormalization", 9, floats(*shape), *floats(3, 4), abs(floats(4)), epsilon=0.1)
    yield row("BatchNormalization", 7, floats(2, 4, 5), *floats(3, 4, 5), abs(floats(4, 5)), spatial=0)
    yield row("InstanceNormalization", 7, floats(2, 4, 5), *floats(2, 4))
    yield row("InstanceNormalization", 22, floats(2, 4, 2, 3, 4), *floats(2, 4))
    yield row("GroupNormalization", 21, floats(2, 6, 5), *floats(2, 6), num_groups=3)
    yield row("LayerNormalization", 17, floats(2, 3, 5), *floats(2, 3, 5), axis=1, outputs=3)
    yield row("LayerNormalization", 17, *(x.astype(np.float16) for x in (floats(2, 9) * 300, floats(9))))
    yield row("RMSNormalization", 23, floats(2, 3, 5), floats(5), axis=1)
    yield row("MeanVarianceNormalization", 9, floats(2, 3, 5), axes=[0, 2])
    yield from (row("LpNormalization", 7, floats(3, 4) * np.float32([[1], [0], [1]]), p=p) for p in (1, 2))
    yield row("LRN", 7, floats(1, 6, 3, 3), size=3, alpha=0.5, beta=0.6, bias=2.0)


def resizings():
    x, none = floats(2, 3, 6, 10), np.float32([])
    targets = [np.float32([1, 1, 2, 3])], [np.float32([1, 1, 0.6, 1.45])], [None, np.int64([2, 3, 14, 6])]
    methods = [{"mode": "linear"}, {"mode": "cubic"}]
    methods += [{"nearest_mode": way} for way in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")]
    mappings = "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners", "half_pixel_symmetric"
    for target, method, mapping in itertools.product(targets, methods, mappings):
        yield row("Resize", 19, x, None, *target, coordinate_transformation_mode=mapping, **method)
    for mode in ("nearest", "linear"):
        yield row("Upsample", 7, x, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        yield row("Upsample", 9, x, np.float32([1, 1, 3, 2]), mode=mode)
        yield row("Resize", 10, x, np.float32([1, 1, 0.7, 1.7]), mode=mode)
        yield row("Resize", 11, x, none, none, np.int64([2, 3, 1, 7]), mode=mode)
        yield row("Resize", 13, x, None, np.float32([1, 2, 1.5, 1]), mode=mode)
        yield row("Resize", 13, floats(1, 2, 3, 4, 5), None, np.float32([1, 1, 2, 2, 2]), mode=mode)
        yield row("Resize", 13, floats(1, 2, 5), None, np.float32([1, 1, 2]), mode=mode)
        crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
        yield row(
            "Resize",
            13,
            x,
            np.float32([0, 0, 0.2, -0.1, 1, 1, 0.9, 1.2]),
            None,
            np.int64([2, 3, 4, 5]),
            mode=mode,
            **crop,
        )
    yield row("Resize", 11, x, none, targets[1][0], coordinate_transformation_mode="tf_half_pixel_for_nn")
    yield row("Resize", 13, whole(np.uint8, 1, 2, 3, 4), None, targets[0][0])
    for mode in ("linear", "cubic"):
        yield row("Resize", 18, x, None, np.float32([0.4, 1.5]), axes=[3, 2], antialias=1, mode=mode)
    yield row("Resize", 18, x, None, None, np.int64([4, 4]), axes=[2, 3], keep_aspect_ratio_policy="not_smaller")


def samplings():
    x, ways = floats(2, 3, 5, 6), itertools.product(("zeros", "border", "reflection"), (0, 1))
    for (outside, corners), mode in itertools.product(ways, ("bilinear", "nearest", "bicubic")):
        yield row(
            "GridSample", 16, x, floats(2, 4, 3, 2), mode=mode, padding_mode=outside, align_corners=corners, fed=2
        )
    yield row("GridSample", 20, floats(1, 2, 3, 4, 5), floats(1, 2, 3, 2, 3), fed=2)
    yield row("AffineGrid", 20, floats(2, 2, 3), np.int64([2, 1, 3, 4]))
    yield row("AffineGrid", 20, floats(2, 3, 4), np.int64([2, 1, 3, 2, 4]), align_corners=1)
    boxes = np.float32([[0, 0, 9, 7], [2.5, 1, 3, 12], [-3, 2, 6, 6]])
    for opset, samples in itertools.product((10, 16), (0, 2)):
        bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
        yield row("RoiAlign", opset, x, boxes, np.int64([1, 0, 1]), sampling_ratio=samples, fed=3, **bins)
    yield row(
        "MaxRoiPool", 7, x, np.hstack([np.float32([[1], [0], [1]]), boxes]), pooled_shape=[2, 3], spatial_scale=0.5
    )
    boxes, scores = abs(floats(2, 30, 4)), floats(2, 3, 30)
    for limit, centred, fed in itertools.product((0, 4, 2**63 - 1), (0, 1), (2, 5)):
        settings = np.int64([limit]), np.float32([0.2]), np.float32([-0.5])
        yield row("NonMaxSuppression", 11, boxes, scores, *settings, center_point_box=centred, fed=fed)
    yield row("NonMaxSuppression", 10, boxes, scores, np.int64([5]), fed=2)


def recurrences():
    for type, gates, states in (("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2)):
        for direction, sides in (("reverse", 1), ("bidirectional", 2)):
            weights = floats(sides, gates * 5, 2), floats(sides, gates * 5, 5) / 2, floats(sides, gates * 10)
            given = floats(4, 3, 2), *weights, np.int32([4, 0, 2]), *floats(states, sides, 3, 5)
            own = {"direction": direction, "hidden_size": 5, "outputs": 1 + states}
            yield row(type, 7, *given, **own)
        yield row(type, 14, *given[:3], activations=["Relu", "Tanh", "Sigmoid"][: (gates + 2) // 2] * 2, **own)
        yield row(type, 14, *given, clip=0.7, **own)
        unusual = ["HardSigmoid", "ScaledTanh", "Softsign", "LeakyRelu", "Elu", "Softplus"][: (gates + 2) // 2 * 2]
        yield row(
            type,
            14,
            *given,
            activations=unusual,
            activation_alpha=[0.3, 0.9, 0.1, 0.5],
            activation_beta=[0.4, 1.5],
            **own,
        )
        if type == "GRU":
            yield row(type, 14, *given, linear_before_reset=1, clip=0.7, **own)
            yield row(type, 14, *given, linear_before_reset=1, **own)
    yield row("LSTM", 14, *given[:5], None, given[6], floats(2, 15), **own)
    yield row("LSTM", 14, *given, floats(2, 15), input_forget=1, **own)


def attentions():
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    yield row("Attention", 23, floats(2, 5, 16), floats(2, 6, 8), floats(2, 6, 6), is_causal=1, fed=3, **heads)
    yield row("Attention", 23, *floats(3, 2, 2, 5, 4), floats(5, 5) > -1, softcap=2.0, fed=4)
    tables = *floats(2, 9, 2), np.int64([[3, 0, 8]])
    for interleaved in (0, 1):
        yield row(
            "RotaryEmbedding",
            23,
            floats(1, 3, 12),
            *tables,
            num_heads=2,
            rotary_embedding_dim=4,
            interleaved=interleaved,
        )


def quantizations():
    ties, steps = np.float32(np.arange(-300, 300) / 255).reshape(2, 3, 100), np.float32([0.1, 0.02, 0.3])
    for zero in (np.uint8(0), np.uint8(37), np.int8(-5), np.uint16(300)):
        yield row("QuantizeLinear", 21, ties, np.float32(2 / 255), zero)
        yield row("DequantizeLinear", 21, whole(zero.dtype, 2, 3), np.float32(0.3), zero)
    yield row("QuantizeLinear", 13, ties, steps, whole(np.uint8, 3), axis=-2)
    yield row("QuantizeLinear", 21, floats(2, 5), abs(floats(2, 3)), whole(np.int8, 2, 3), block_size=2)
    yield row("DequantizeLinear", 13, whole(np.int8, 3, 2), steps, whole(np.int8, 3), axis=0)
    yield row("DynamicQuantizeLinear", 11, ties, outputs=3)
    yield row("MatMulInteger", 10, np.full((2, 999), 255, np.uint8), np.full((999, 3), 251, np.uint8), np.uint8(2))
    yield row("MatMulInteger", 10, whole(np.uint8, 2, 3, 9), whole(np.uint8, 9, 4), np.uint8(7), whole(np.uint8, 4))
    levels = whole(np.uint8, 1, 6, 5, 6), whole(np.uint8, 4, 3, 3, 3)
    yield row("ConvInteger", 10, *levels, np.uint8(9), np.uint8(200), group=2, auto_pad="SAME_LOWER", strides=[2, 2])


FAMILIES = convolutions, poolings, normalizations, resizings, samplings, recurrences, attentions, quantizations
ROWS = [row for family in FAMILIES for row in family()]


def model_of(row, is_open):
    names = ["" if x is None else f"x{index}" for index, x in enumerate(row.inputs)]
    given = [(name, np.asarray(x)) for name, x in zip(names, row.inputs, strict=True) if name]
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim if is_open else x.shape
        )
        for name, x in given[: row.fed]
    ]
    outputs = [helper.make_empty_tensor_value_info(f"y{index}") for index in range(row.outputs)]
    node = helper.make_node(row.type, names, [y.name for y in outputs], **row.attributes)
    constants = [numpy_helper.from_array(x, name) for name, x in given[row.fed :]]
    graph = helper.make_graph([node], "layer", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", row.opset)], ir_version=10)
    return model.SerializeToString(), dict(given[: row.fed])


@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_gives_onnx_runtimes_answer(row, backend):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model, feeds = model_of(row, is_open=False)
    options.log_severity_level = 4  # Under Wine, its warnings crash it.
    expected = onnxruntime.InferenceSession(model, options).run(None, feeds)
    for is_open in (False, True):
        results = oarlock.load(model_of(row, is_open)[0], backend=backend, threads=1).run(*feeds.values())
        for got, want in zip(results, expected, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            tolerance = {np.float32: 2e-5, np.float16: 1e-3}.get(want.dtype.type, 0)
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("row", [row for row in ROWS if row.type == "Attention"], ids=str)
def test_attention_becomes_one_operator(row):
    graph = import_model(model_of(row, is_open=True)[0], None).graph
    for run_pass in pipeline(lambda _: False):
        graph = run_pass(graph)
    kinds = {type(node.op) for node in graph.nodes}
    assert ops.Attention in kinds
    assert not kinds & {ops.MatMul, ops.Softmax}


def test_paddle_refuses_levels_of_a_dtype_that_it_lacks(tmp_path):
    model, _ = model_of(row("QuantizeLinear", 21, floats(3), np.float32(0.1), np.uint16(3)), is_open=False)
    with pytest.raises(oarlock.UnsupportedError, match="Paddle has no uint16"):
        oarlock.convert(model, tmp_path / "net", to="paddle")
