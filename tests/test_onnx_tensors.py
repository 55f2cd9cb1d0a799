"""ONNX's operators on tensors beside ONNX Runtime, in the forms that ONNX's own tests leave out."""

import itertools
from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_programs import parsed
from recordings import assert_close

import oarlock
from oarlock.frontends import import_model
from oarlock.ir import UNKNOWN

RANDOM = np.random.default_rng(0)
LARGEST, LEAST = 2**63 - 1, -(2**63)


class Row(NamedTuple):
    type: str
    opset: int
    inputs: list
    attributes: dict
    outputs: int

    def __str__(self):
        settings = (f"{name}={value}" for name, value in self.attributes.items() if name != "value")
        return "-".join([self.type, str(self.opset), *settings]).replace(" ", "")


def row(type, opset, *inputs, outputs=1, **attributes):
    """Lists and integers among the inputs are int64, and None is one that is left out."""
    arrays = [x if x is None else np.asarray(x, getattr(x, "dtype", np.int64)) for x in inputs]
    return Row(type, opset, arrays, attributes, outputs)


def floats(*shape, dtype=np.float32):
    return np.asarray(3 * RANDOM.standard_normal(shape), dtype)


def whole(*shape, dtype=np.int32, low=-9, high=9):
    return RANDOM.integers(low, high, shape).astype(dtype)


X, EMPTY, COUNTS = floats(2, 3, 4), floats(2, 0, 3), whole(2, 3, 4)
ODD = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 0.5, -1.5, 2.5, 100, -100])


def arithmetic():
    for type in ("Abs", "Neg", "Floor", "Ceil", "Round", "Sqrt", "Exp", "Log", "Reciprocal", "Tanh", "Sigmoid", "Erf"):
        yield row(type, 11, ODD)
    for type in (
        "Softplus",
        "Softsign",
        "Elu",
        "Selu",
        "LeakyRelu",
        "HardSigmoid",
        "ThresholdedRelu",
        "Shrink",
        "Sign",
    ):
        yield from (row(type, 10, x) for x in (X, EMPTY, floats()))
    for type in ("Mish", "Gelu", "HardSwish", "Softsign", "Erf"):
        yield row(type, 20, X.astype(np.float16))
    yield row("Celu", 12, X, alpha=-2.0)
    yield row("Shrink", 9, COUNTS, lambd=1.5, bias=0.5)
    yield row("PRelu", 7, X, floats(3, 1))
    for dtype, type in itertools.product((np.int8, np.uint16, np.int64), ("Add", "Sub", "Mul", "Div", "Mod")):
        yield row(type, 14, whole(3, 5, dtype=dtype, low=-120, high=120), np.int64([3, -7, 100, 1, -2]).astype(dtype))
    yield from (row("Mod", 10, x, np.asarray(-2, x.dtype), fmod=1) for x in (X, COUNTS))
    for exponent in (2, 3, 4, 0.5, -0.5, -1, 0, 1.5):
        yield row("Pow", 7, X, np.float32(exponent))
    yield row("Pow", 12, X, np.int64([1, -2, 3, 0]))
    yield from (row("Pow", 12, abs(COUNTS) + 1, y) for y in (np.float32(1.5), 2, -1, [[3]], np.float32([2])))
    for type in ("Sum", "Mean", "Max", "Min"):
        yield row(type, 8, floats(4), floats(3, 1), X)
        yield row(type, 8, X)
    yield from (row(type, 13, ODD, ODD[::-1]) for type in ("Max", "Min", "Less", "Equal", "GreaterOrEqual"))
    yield from (row("Clip", 7, X, **bounds) for bounds in ({}, {"min": -1.0}, {"min": 1.0, "max": 2.0}))
    yield row("Clip", 12, COUNTS, None, np.int32(2))
    yield row("Where", 9, X[0] > 0, COUNTS, np.int32(7))
    for direction, dtype in itertools.product(("LEFT", "RIGHT"), (np.uint8, np.uint64)):
        yield row("BitShift", 11, whole(4, 3, dtype=dtype), np.array([0, 1, 7], dtype), direction=direction)
    yield row("IsInf", 10, ODD, detect_negative=0, detect_positive=0)
    for x, to in itertools.product((abs(X), COUNTS, X > 0), ("BOOL", "UINT8", "INT64", "FLOAT16", "DOUBLE")):
        yield row("Cast", 7, x, to=getattr(TensorProto, to))


def shapes():
    for x, axis in itertools.product((X, EMPTY), range(-3, 4)):
        yield row("Flatten", 11, x, axis=axis)
    yield row("Flatten", 9, floats(), axis=0)
    yield from (row(type, 7, x) for type in ("Shape", "Size", "Transpose") for x in (EMPTY, floats()))
    yield from (row("Shape", 15, X, start=start, end=end) for start, end in ((-9, -1), (2, 1), (1, 9)))
    yield from (row("Reshape", 7, x, shape) for x, shape in ((X, [0, -1]), (EMPTY, [3, 0, 2]), (floats(1, 1), [])))
    yield row("Reshape", 14, EMPTY, [0, 5], allowzero=1)
    x = floats(1, 3, 1, 2)
    yield from (row("Squeeze", 11, x, **axes) for axes in ({}, {"axes": [-2]}, {"axes": [2, 0]}))
    yield from (row("Squeeze", 13, x, axes) for axes in ([], [-2, 0], [2]))
    for axes in ([-1], [3, 0], [-1, -2], [-5, 1], [3, -4, 0]):
        yield from (row("Unsqueeze", 11, X, axes=axes), row("Unsqueeze", 13, X, axes))
    yield from (row("Expand", 8, x, shape) for x, shape in ((x, [2, 1, 4, 1]), (X, []), (floats(3, 1), [0])))
    yield from (row("Tile", 7, COUNTS, times) for times in ([1, 2, 3], [2, 0, 1]))
    yield from (row("ConstantOfShape", 9, shape) for shape in ([], [2, 0]))
    yield row("ConstantOfShape", 9, [2, 3], value=numpy_helper.from_array(np.array([True])))
    for bounds in (np.int64([9, -3, -4]), np.int16([3, 3, 1]), np.float32([0, 1, 0.3]), np.float64([1, 0, 0.5])):
        yield row("Range", 11, *bounds)
    yield row("EyeLike", 9, floats(3, 5), k=-1, dtype=TensorProto.INT64)
    yield from (row("Trilu", 14, x, -1, upper=upper) for x in (X, X > 0, EMPTY) for upper in (0, 1))
    yield from (row("OneHot", 11, [[0, -1, 5], [2, -4, 1]], 3, np.float32([2, 7]), axis=axis) for axis in (-3, 1, -1))
    yield row("OneHot", 9, np.float32([0, 2.5]), np.float32([3]), np.float32([0, 1]))


def movements():
    yield row("Concat", 11, EMPTY, floats(2, 2, 3), axis=-2)
    yield row("Split", 7, X, axis=2, outputs=2)
    yield row("Split", 11, X, axis=-1, split=[1, 0, 3], outputs=3)
    yield row("Split", 13, X, [2, 1], axis=1, outputs=2)
    yield row("Split", 18, floats(2, 7), axis=1, num_outputs=3, outputs=3)
    yield row("Slice", 9, X, starts=[1, -2], ends=[LARGEST, 9])
    yield row("Slice", 9, X, starts=[3], ends=[1], axes=[2])
    for start, end, step in ((-1, LEAST, -1), (LARGEST, 0, -2), (-9, LEAST, -1), (LEAST, LARGEST, 3), (1, 3, LARGEST)):
        yield from (row("Slice", 11, x, [start], [end], [-2], [step]) for x in (X, EMPTY))
    yield from (row("Slice", 13, X, [2], [0], [0], [step]) for step in (LEAST + 1, LARGEST))
    yield row("Slice", 10, X, *np.int32([[0, 1], [3, 2], [2, 0]]))
    yield row("Slice", 13, X, [0, -1], [2, 0], None, [1, -1])
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield row("Pad", 19, X, [2, -1, 0, 1], None, [-1, 1], mode=mode)
        yield row("Pad", 19, COUNTS, [0, 1, 2, 1, 0, -1], np.int32(5), mode=mode)
    yield row("Pad", 7, X, pads=[0, 1, 0, 0, -1, 2], value=1.5)
    yield row("Pad", 11, EMPTY, [0, 1, 0, 0, 1, 0])
    yield row("CenterCropPad", 18, X, [7, 2], axes=[-1, 1])
    yield from (row("DepthToSpace", 11, floats(2, 8, 1, 3), blocksize=2, mode=mode) for mode in ("DCR", "CRD"))
    yield row("SpaceToDepth", 7, floats(1, 2, 6, 3), blocksize=3)
    yield row("ReverseSequence", 10, X, [0, 3], time_axis=1, batch_axis=0)


def indexing():
    yield from (row("Gather", 11, X, indices, axis=-2) for indices in (-1, [], np.int32([[0, -3], [2, 2]])))
    yield row("GatherElements", 11, X, whole(2, 2, 5, low=-4, high=4), axis=-1)
    yield from (row("GatherND", 12, X, whole(2, 3, 1, dtype=int, low=-2, high=2), batch_dims=n) for n in range(3))
    yield row("Scatter", 9, X[0], [[1, 0, 2]], floats(1, 3))
    for reduction in ("add", "mul", "max", "min"):
        yield row(
            "ScatterElements", 18, X, whole(2, 3, 6, low=-4, high=4), floats(2, 3, 6), axis=2, reduction=reduction
        )
        yield row("ScatterND", 18, COUNTS, [[1, -1], [0, 0], [1, 2]], whole(3, 4), reduction=reduction)
    yield row("ScatterND", 11, X > 0, np.zeros((0, 1), int), np.zeros((0, 3, 4), bool))
    yield row("TensorScatter", 24, X, floats(2, 2, 4), [2, 0], mode="circular")
    yield from (row("Compress", 11, X, np.array([False, True]), **axis) for axis in ({}, {"axis": -1}))
    yield from (row("NonZero", 9, x) for x in (COUNTS, EMPTY, X > 0))
    for order, axis in itertools.product((0, 1), ({}, {"axis": -1})):
        yield row("Unique", 11, whole(2, 9, dtype=np.int64, low=0, high=2), sorted=order, outputs=4, **axis)
    yield row("TopK", 9, X, k=2, axis=1, outputs=2)
    yield from (row("TopK", 11, COUNTS // 4, [k], largest=largest, outputs=2) for k in (0, 3) for largest in (0, 1))


def reductions():
    for name in ("Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"):
        type, x = f"Reduce{name}", abs(X)
        yield row(type, 7, x, keepdims=0)
        yield row(type, 11, x, axes=[-1, 0])
        yield row(type, 18, x, [-2], keepdims=0)
        yield row(type, 18, x, [], noop_with_empty_axes=1)
        yield row(type, 18, abs(COUNTS) + 1, [2])
        yield row(type, 18, x[0, 0, 0])
        yield from (row(type, 18, EMPTY, [axis]) for axis in (0, 1) if name != "Mean")
    yield from (row(type, 18, whole(2, 0), [1]) for type in ("ReduceMax", "ReduceMin"))
    yield from (row(type, 20, X > 0, [0]) for type in ("ReduceMax", "ReduceMin"))
    for type, last in itertools.product(("ArgMax", "ArgMin"), (0, 1)):
        yield row(type, 12, COUNTS // 5, axis=-2, keepdims=last, select_last_index=last)
    yield from (row("CumSum", 11, x, -2, exclusive=1, reverse=1) for x in (COUNTS, EMPTY))
    for type, opset in itertools.product(("Softmax", "LogSoftmax", "Hardmax"), (11, 13)):
        yield from (row(type, opset, X, **axis) for axis in ({}, {"axis": 0}, {"axis": -2}, {"axis": 2}))
        yield row(type, opset, EMPTY, axis=1)


def products():
    for a, b in ((floats(4), X[0].T), (X, floats(4)), (EMPTY.swapaxes(1, 2), floats(0, 2)), (COUNTS, whole(1, 4, 2))):
        yield row("MatMul", 9, a, b)
    yield row("MatMul", 9, floats(3, 50, dtype=np.float16), floats(50, 2, dtype=np.float16))
    yield row("Gemm", 7, floats(4, 3), floats(2, 4), floats(3, 1), transA=1, transB=1, alpha=0.5, beta=-2.0)
    yield row("Gemm", 11, floats(3, 4), floats(4, 2), np.float32(np.nan), beta=0.0)
    yield row("Einsum", 12, X, floats(4, 3), equation="...ij, jB->...Bi")
    yield row("Einsum", 12, whole(3, 3, 2), whole(2), equation="iij,j->i")
    yield from (row("Det", 11, x) for x in (floats(2, 3, 3), np.zeros((2, 2), np.float32)))
    for parts, length in itertools.product((1, 2), (None, 4, 9)):
        x = floats(2, 6, 3, parts)
        yield row("DFT", 17, x, length, onesided=int(parts == 1))
        yield row("DFT", 20, x, length, -3, inverse=1)
    yield row("DFT", 20, floats(2, 5, 2), 9, inverse=1, onesided=1)
    yield row("STFT", 17, floats(2, 20, 1), 3, floats(8))
    yield row("STFT", 17, floats(2, 20), 3, floats(8))
    yield row("STFT", 17, floats(1, 20, 2), 4, None, 7, onesided=0)
    yield from (row(f"{name}Window", 17, 7, periodic=0) for name in ("Hann", "Hamming", "Blackman"))
    yield row("MelWeightMatrix", 17, 40, 400, 16000, np.float32(20), np.float32(7600))
    yield row("Dropout", 7, X, ratio=0.3)
    yield row("Dropout", 12, X, np.float32(0.3), np.False_, outputs=2)


ROWS = [*arithmetic(), *shapes(), *movements(), *indexing(), *reductions(), *products()]


def model_of(nodes, opset, fed, outputs, constants=(), is_open=False):
    def port(name, x):
        shape = [None] * x.ndim if is_open and name == "x0" else x.shape
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape)

    weights = [numpy_helper.from_array(x, name) for name, x in dict(constants).items()]
    results = list(map(helper.make_empty_tensor_value_info, outputs))
    graph = helper.make_graph(nodes, "test", list(itertools.starmap(port, fed.items())), results, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10).SerializeToString()


def model_and_inputs(case, form):
    """The first input has "fixed" or "open" sizes and the others are constants, or all are "fed"."""
    names = ["" if x is None else f"x{index}" for index, x in enumerate(case.inputs)]
    outputs = [f"y{index}" for index in range(case.outputs)]
    given = {name: x for name, x in zip(names, case.inputs, strict=True) if name}
    fed = given if form == "fed" else {"x0": given["x0"]}
    constants = {name: x for name, x in given.items() if name not in fed}
    node = helper.make_node(case.type, names, outputs, **case.attributes)
    return model_of([node], case.opset, fed, outputs, constants, form == "open"), fed


def in_onnx_runtime(model, fed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options).run(None, fed)


def check(model, fed, expected, backend):
    for found, wanted in zip(oarlock.load(model, backend=backend, threads=1).run(*fed.values()), expected, strict=True):
        margin = 2e-3 if wanted.dtype == np.float16 else 1e-5
        if wanted.dtype.kind == "f":
            assert_close(found, wanted, rtol=2 * margin, atol=margin)
        else:
            np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", ROWS, ids=str)
def test_an_operator_matches_onnx_runtime(case, backend):
    expected = in_onnx_runtime(*model_and_inputs(case, "fixed"))
    for form in ("fixed", "open", "fed")[: 2 + (len(case.inputs) > 1)]:
        check(*model_and_inputs(case, form), expected, backend)


EXPORTED = """g (float[N, 3, T] x) => (float[A, B, C, D] y) <
    int64 last = {-1}, int64 two = {2}, int64[1] first = {0}, int64[1] one = {1}, int64[1] back = {-1},
    int64[1] least = {-9223372036854775807}, int64[2] pairs = {-1, 2}, int64[5] zeros = {0, 0, 0, 0, 0}
> {
    shape = Shape(x) steps = Gather(shape, last) size = Unsqueeze(steps, first) widths = Concat<axis = 0>(size, zeros)
    table = Reshape(widths, pairs) mirrored = Slice(table, back, least, first, back) sides = Transpose(mirrored)
    pads = Reshape(sides, back) padded = Pad(x, pads)
    channels = Slice(shape, one, back) more = Mul(channels, two) batch = Slice(shape, first, one)
    wanted = Concat<axis = 0>(batch, more, back, back) rank = Shape(wanted)
    ones = ConstantOfShape<value = int64[1] {1}>(rank) markers = Mul(ones, last) kept = Equal(wanted, markers)
    sizes = Where(kept, ones, wanted) column = Unsqueeze(padded, one) y = Expand(column, sizes)
}"""


def test_pytorchs_shape_arithmetic_keeps_the_sizes_that_are_known(tmp_path):
    model, fed = parsed(EXPORTED).SerializeToString(), {"x": X}
    (tmp_path / "model.onnx").write_bytes(model)
    graph = import_model(tmp_path, None).graph
    assert graph.outputs[0].type.shape == (UNKNOWN, 6, 3, UNKNOWN)
    assert not {"equal", "where"} & {getattr(node.op, "function", "") for node in graph.nodes}
    check(model, fed, in_onnx_runtime(model, fed), "native")


def test_a_marker_that_is_fed_is_still_looked_for():
    text = """g (int64[1] n) => (int64[2] y) <int64[1] m = {3}, int64 markers = {-1}, int64[2] ones = {1, 1}> {
        wanted = Concat<axis = 0>(n, m) kept = Equal(wanted, markers) y = Where(kept, ones, wanted)
    }"""
    check(parsed(text).SerializeToString(), {"n": np.int64([-1])}, [np.int64([1, 3])], "reference")


@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name", ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT4E2M1"]
)
def test_every_half_is_rounded_to_a_narrow_float_as_by_onnxs_own_dtype(name, backend):
    x, code = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32), getattr(TensorProto, name)
    x = x[~np.isnan(x)]
    model = model_of([helper.make_node("Cast", ["x"], ["y"], to=code, saturate=0)], 23, {"x": x}, ["y"])
    (found,) = oarlock.load(model, backend=backend, threads=1).run(x)
    np.testing.assert_array_equal(found, x.astype(helper.tensor_dtype_to_np_dtype(code)).astype(np.float32))


def test_float16_isnt_rounded_between_steps():
    model = parsed(
        "g (float16[2] x, float16[2] w) => (float16[2] y) { a = Add(x, w) y = Sub(a, x) }"
    ).SerializeToString()
    fed = {"x": np.float16([2048, 1]), "w": np.float16([0.5, 2])}
    check(model, fed, [fed["w"]], "reference")


def test_a_cast_to_float16_rounds():
    model = parsed("g (float[2] x, float16[2] w) => (float16[2] y) { a = Cast<to = 10>(x) y = Sub(a, w) }")
    fed = {"x": np.float32([2048.5, 1]), "w": np.float16([2048, 2])}
    check(model.SerializeToString(), fed, [fed["x"].astype(np.float16) - fed["w"]], "reference")


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_the_phase_of_an_empty_bin_is_zero(backend):
    model = parsed(
        """g (float[1, N] x) => (float[1, F, 3] y) <int64 four = {4}, int64 zero = {0}, int64 one = {1}> {
            bins = STFT(x, four, none, four)
            real = Gather<axis = 3>(bins, zero)
            imaginary = Gather<axis = 3>(bins, one)
            slope = Div(imaginary, real)
            y = Atan(slope)
        }"""
    )
    x = np.float32([[1, 1, 1, 1, 3, 1, 2, 0]])
    (found,) = oarlock.load(model.SerializeToString(), backend=backend).run(x)
    np.testing.assert_allclose(found, np.angle(np.fft.rfft(x.reshape(1, 2, 4))), atol=1e-6)


MANY = np.zeros((4, 5000), np.float32)
DRAWS = [
    (row("RandomNormalLike", 7, MANY, mean=2.0, scale=3.0), 2, 3),
    (row("RandomUniformLike", 22, MANY, low=-1.0, high=5.0, dtype=TensorProto.DOUBLE), 2, 3**0.5),
    (row("Bernoulli", 15, MANY + 0.2, dtype=TensorProto.INT32), 0.2, 0.4),
    (row("Multinomial", 7, np.float32([[np.log(4), -np.inf, 0]]), sample_size=MANY.size), 0.4, 0.8),
    (row("Dropout", 13, MANY + 1, np.float32(0.2), np.True_), 1, 0.5),
]


@pytest.mark.parametrize(("case", "mean", "deviation"), DRAWS, ids=str)
def test_draws_have_the_distribution_and_follow_the_seed(case, mean, deviation):
    def draws(case, seed):
        model, fed = model_and_inputs(case, "open")
        return oarlock.load(model, backend="reference", seed=seed).run(*fed.values())[0]

    assert (draws(case, 1).mean(), draws(case, 1).std()) == pytest.approx((mean, deviation), rel=0.04)
    assert np.array_equal(draws(case, 1), draws(case, 1))
    assert not np.array_equal(draws(case, 1), draws(case, 2))
    own = case._replace(attributes=case.attributes | {"seed": 0 if case.type == "Dropout" else 0.0})
    assert np.array_equal(draws(own, 1), draws(own, 2))


@pytest.mark.parametrize(
    "case",
    [
        row("Unsqueeze", 13, X, [2, -3]),
        row("Squeeze", 13, X, [1]),
        row("Slice", 13, X, [0], [1], [3]),
        row("Slice", 13, X, [0, 0], [1, 2], [1, -2]),
        row("Slice", 13, X, [0], [1], [0], [0]),
        row("Split", 13, X, [1, 1], axis=1, outputs=2),
        row("Pad", 18, X, [1, 1]),
        row("Pad", 18, X, [-3, -2], None, [2]),
        row("Tile", 13, X, [2]),
        row("Gather", 13, X, [2]),
        row("Gemm", 13, floats(2, 4), floats(4, 2), floats(3, 2)),
        row("ReverseSequence", 10, X, [1, 1, 3]),
        row("ReduceSum", 13, X, [3]),
        row("DFT", 20, X),
        row("DFT", 20, floats(2, 4, 2), None, -1),
        row("STFT", 17, floats(1, 4, 1), 0, floats(2)),
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["fixed", "fed"])
def test_operands_that_dont_fit_are_refused_by_the_operators_name(case, form):
    model, fed = model_and_inputs(case, form)
    with pytest.raises(oarlock.Error, match=case.type):
        oarlock.load(model, backend="reference").run(*fed.values())
