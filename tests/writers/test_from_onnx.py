"""What ONNX models ask of the writers for Paddle. `make conformance` shows that Paddle needs it."""

import numpy as np
import onnxruntime
import pytest
from onnx_programs import floats, parsed
from recordings import assert_same

import oarlock
from oarlock.formats.paddle_records import DTYPES
from oarlock.formats.program_desc import read_program


def converted(folder, text, to="paddle"):
    (folder / "model.onnx").write_bytes(parsed(text, opset=20).SerializeToString())
    oarlock.convert(folder / "model.onnx", folder / "out", to=to)
    return folder / "out"


def operators(folder, text, **feeds):
    """By type, with the dtype of the first result. The written model must answer as ONNX Runtime does."""
    model = oarlock.load(converted(folder, text), backend="reference")
    if feeds:
        wanted = onnxruntime.InferenceSession(folder / "model.onnx").run(None, feeds)
        for got, want in zip(model.run(*feeds.values()), wanted, strict=True):
            assert_same(got, want)
    block = read_program(folder / "out" / "model.pdmodel").blocks[0]
    dtypes = {name: DTYPES[variable.dtype_code] for name, variable in block.variables.items()}
    return {op.type: (op, dtypes[op.outputs.get("Out", min(op.outputs.values()))[0]]) for op in block.operators}


@pytest.mark.parametrize("k", [1, 3, 6])
def test_the_first_of_equal_items_wins(k, tmp_path):
    text = f"g (float[6] x) => (float[{k}] v, int64[{k}] i) <int64[1] k = {{{k}}}> {{ v, i = TopK(x, k) }}"
    assert "top_k_v2" not in operators(tmp_path, text, x=np.float32([0, 1, 1, 0, 1, 0]))


def test_squeezing_fed_axes_keeps_the_others_in_order(tmp_path):
    text = "g (float[1, 3, 4, 5] x, int64[1] a) => (float[3, 4, 5] y) { y = Squeeze(x, a) }"
    assert "top_k_v2" not in operators(tmp_path, text, x=floats(1, 3, 4, 5), a=np.int64([0]))


def test_a_max_can_be_infinite(tmp_path):
    found = operators(tmp_path, "g (float[3] x) => (float[1] y) { y = ReduceMax(x) }", x=floats(3))
    assert found["reduce_max"][1] == np.float64


def test_a_max_of_nothing_found_is_minus_infinity(tmp_path):
    text = "g (float[4] x) => (float[1] y) { c = Cast<to = 9>(x) p = Compress<axis = 0>(x, c) y = ReduceMax(p) }"
    assert "concat" in operators(tmp_path, text, x=np.zeros(4, np.float32))


def test_code_refuses_a_max_of_nothing(tmp_path):
    with pytest.raises(oarlock.UnsupportedError, match=r"ReduceMax 'y' \(Paddle takes no max of no items"):
        converted(tmp_path, "g (float[2, 0] x) => (float[1, 1] y) { y = ReduceMax(x) }", "paddle-code")


def test_a_product_over_no_items_is_zero(tmp_path):
    text = "g (float[2, 0] x, float[0, 3] w) => (float[2, 3] y) { y = MatMul(x, w) }"
    assert "concat" in operators(tmp_path, text, x=floats(2, 0), w=floats(0, 3))


def test_an_empty_result_is_not_computed(tmp_path):
    text = "g (float[0, 2] x, float[2, 3] w) => (float[0, 3] y) { y = MatMul(x, w) }"
    assert "matmul_v2" not in operators(tmp_path, text, x=floats(0, 2), w=floats(2, 3))


def test_an_ordinary_product_stays_plain(tmp_path):
    found = operators(tmp_path, "g (float[N, K] x, float[K, 3] w) => (float[N, 3] y) { p = MatMul(x, w) y = Relu(p) }")
    assert list(found) == ["feed", "matmul_v2", "relu", "fetch"]


def test_an_activation_is_kept_from_fusing_in_float64(tmp_path):
    found = operators(tmp_path, "g (double[2] x, double[2] w) => (double[2] y) { p = Mul(x, w) y = Sqrt(p) }")
    assert list(found) == ["feed", "elementwise_mul", "assign", "sqrt", "fetch"]


def test_a_leading_weight_is_joined_along_a_negative_axis(tmp_path):
    text = "g (float[1, 2, 3] x) => (float[1, 3, 3] y) <float[1, 1, 3] c = {1, 2, 3}> { y = Concat<axis = 1>(c, x) }"
    assert operators(tmp_path, text, x=floats(1, 2, 3))["concat"][0].attributes["axis"] == -2


@pytest.mark.parametrize("widths", [(0, 2), (-1, 0), (1, 1)])
def test_fed_widths_may_be_zero_or_less(widths, tmp_path):
    text = "g (float[3] x, int64[2] p, float v) => (float[N] y) { y = Pad(x, p, v) }"
    assert "gather" in operators(tmp_path, text, x=floats(3), p=np.int64(widths), v=np.array(7, np.float32))


@pytest.mark.parametrize("step", [2**40, -(2**40)])
def test_a_step_may_be_beyond_int32(step, tmp_path):
    text = f"""g (float[N] x) => (float[M] y) <int64[1] b = {{1}}, int64[1] a = {{0}}, int64[1] s = {{{step}}}> {{
        y = Slice(x, b, s, a, s) }}"""
    assert "strided_slice" in operators(tmp_path, text, x=floats(5))


LAYER_NORM = "g (float[2, 3] x, float[3] s) => (float[2, 3] y) { y = LayerNormalization<epsilon = 0.1>(x, s) }"


def test_a_large_epsilon_is_made_small(tmp_path):
    assert operators(tmp_path, LAYER_NORM, x=floats(2, 3), s=floats(3))["layer_norm"][0].attributes["epsilon"] < 0.001


def test_a_large_epsilon_is_made_small_in_code(tmp_path):
    code = (converted(tmp_path, LAYER_NORM, "paddle-code") / "model.py").read_text(encoding="utf-8")
    assert "x * 0.0625" in code
    assert "epsilon=0.00039" in code


def test_halves_are_unsqueezed_as_floats(tmp_path):
    text = "g (float16[2] x) => (float16[1, 2] y) <int64[1] a = {0}> { y = Unsqueeze(x, a) }"
    assert operators(tmp_path, text)["unsqueeze2"][1] == np.float32


@pytest.mark.parametrize(("dtype", "wide"), [("float16", "float32"), ("uint8", "int32")])
def test_code_gathers_narrow_numbers_as_wide_ones(dtype, wide, tmp_path):
    folder = converted(
        tmp_path, f"g ({dtype}[3] x, int64[2] i) => ({dtype}[2] y) {{ y = Gather(x, i) }}", "paddle-code"
    )
    assert wide in (folder / "model.py").read_text(encoding="utf-8").partition("def forward")[2]


@pytest.mark.parametrize(("to", "dtype", "named"), [("paddle", "int16", "input 'x'"), ("paddle-code", "uint32", "Add")])
def test_a_dtype_that_paddle_lacks_is_refused(to, dtype, named, tmp_path):
    with pytest.raises(oarlock.UnsupportedError, match=f"can't be written as .*{named}.*{dtype}"):
        converted(tmp_path, f"g ({dtype}[2] x) => ({dtype}[2] y) {{ y = Add(x, x) }}", to)


@pytest.mark.parametrize(
    "text",
    [
        "g (float[2, 3, 4] theta, int64[5] size) => (float[N, D, H, W, 3] y) { y = AffineGrid(theta, size) }",
        """g (float[1, 1, 4, 4] x, float[4] scales) => (float[N, C, H, W] y) {
            y = Resize<mode = "linear", antialias = 1>(x, none, scales) }""",
    ],
    ids=["sizes", "scales"],
)
def test_a_sample_that_gives_nothing_does_not_fail_the_check(text, tmp_path):
    assert (converted(tmp_path, text) / "model.pdmodel").exists()


@pytest.mark.parametrize(("to", "name"), [("paddle", "out"), ("onnx", "out.onnx")])
def test_a_running_log_sum_keeps_infinities(to, name, tmp_path):
    source = parsed("g (float[5] x) => (float[5] y) { y = LogCumSumExp<axis = 0>(x) }", opset=29)
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    oarlock.convert(tmp_path / "model.onnx", tmp_path / name, to=to)
    x = np.float32([-np.inf, -np.inf, 0, np.inf, 1])
    assert_same(oarlock.load(tmp_path / name, backend="reference").run(x)[0], np.logaddexp.accumulate(x))
