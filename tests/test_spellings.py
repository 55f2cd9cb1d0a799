"""What exporters spell out is found again, and gives the answers of the spelt-out form."""

from collections import Counter

import numpy as np
import pytest
from graphs import compile_for_tests, floats, machines
from onnx_programs import parsed
from recordings import assert_same

from oarlock import ops
from oarlock.compiler import optimize
from oarlock.frontends import import_model
from oarlock.program.layout import Command
from oarlock.reference import interpret
from oarlock.runtime.host import link


@pytest.fixture
def check(tmp_path):
    """Runs a model with and without the passes, and gives the optimised graph."""

    def run(text, *runs):
        (path := tmp_path / "model.onnx").write_bytes(parsed(text, 17).SerializeToString())
        graph = import_model(path, None).graph
        native = link(compile_for_tests(graph), machines()[-1])
        for inputs in runs:
            assert_same(native(inputs)[0], interpret(graph)(inputs)[0])
        return optimize(graph)

    return run


def kinds(graph):
    return Counter(type(getattr(node.op, "head", None) or node.op) for node in graph.nodes)


@pytest.mark.parametrize(
    ("axis", "squares", "last", "is_found"),
    [
        (-1, "Pow(d, two)", "y = Div(d, s)", True),
        (2, "Mul(d, d)", "r = Reciprocal(s) y = Mul(d, r)", True),
        (1, "Mul(d, d)", "y = Div(d, s)", False),
        (2, "Mul(x, x)", "y = Div(d, s)", False),
    ],
)
def test_layer_norm(axis, squares, last, is_found, check, random):
    text = f"""g (float[N, T, 24] x) => (float[N, T, 24] y) <float two = {{2}}, float[1] e = {{0.01}}> {{
        m = ReduceMean<axes = [{axis}]>(x) d = Sub(x, m) q = {squares} v = ReduceMean<axes = [{axis}]>(q)
        w = Add(v, e) s = Sqrt(w) {last}
    }}"""
    assert (kinds(check(text, [floats(random, 2, 3, 24)])) == {ops.LayerNorm: 1}) == is_found


@pytest.mark.parametrize(
    "product", ["a = Mul(x, p) y = Mul(a, h)", "a = Mul(x, h) y = Mul(a, p)", "a = Mul(h, p) y = Mul(x, a)"]
)
def test_gelu(product, check, random):
    text = f"""g (float[N] x) => (float[N] y) <float r = {{1.4142135}}, float one = {{1}}, float h = {{0.5}}> {{
        d = Div(x, r) e = Erf(d) p = Add(e, one) {product}
    }}"""
    (node,) = check(text, [4 * floats(random, 50)]).nodes
    assert [step.op.function for step in node.op.formula.steps] == ["multiply", "erf", "multiply", "add", "multiply"]


ATTENTION = """g (float[N, T, 2, 8] a, float[N, T, 2, 8] b, float[N, T, 2, 8] c, float[N, 1, T, T] mask)
    => (float[N, T, 2, 8] y) <float f = {{0.6}}, {zero} zero = {{0}}, int64[1] rest = {{-1}}> {{
    q = Transpose<perm = [0, 2, 1, 3]>(a) v = Transpose<perm = [0, 2, 1, 3]>(c) {keys}
    qs = Mul(q, f) ks = Mul(k, f) s = MatMul(qs, ks) t = Add(s, mask) p = Softmax<axis = -1>(t)
    n = IsNaN(p) u = Where(n, zero, p) o = MatMul(u, v) {result} y = Transpose<perm = [0, 2, 1, 3]>(z)
}}"""
EXPORTERS = {
    "dynamo": {
        "keys": """h = Transpose<perm = [0, 2, 1, 3]>(b)
            outer = Shape<end = -2>(h) rows = Shape<start = -2, end = -1>(h) columns = Shape<start = -1>(h)
            three = Concat<axis = 0>(rest, rows, columns) four = Concat<axis = 0>(outer, columns, rows)
            m = Reshape(h, three) w = Transpose<perm = [0, 2, 1]>(m) k = Reshape(w, four)""",
        "result": "z = Identity(o)",
        "zero": "float",
    },
    "torchscript": {
        "keys": "k = Transpose<perm = [0, 2, 3, 1]>(b)",
        "result": """batch = Shape<end = 1>(o) last = Shape<start = 2>(o)
            same = Concat<axis = 0>(batch, rest, last) z = Reshape(o, same)""",
        "zero": "float[1]",
    },
}


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_attention_whose_nan_shares_count_as_zero(exporter, check, random):
    def inputs(tokens, operand=0, item=0.0):
        arrays = [floats(random, 2, tokens, 2, 8) for _ in range(3)] + [floats(random, 2, 1, tokens, tokens)]
        arrays[3][0, 0, 1], arrays[3][1, 0, :, 2:] = -np.inf, -np.inf
        arrays[operand][0, 0, 0, 0] = item
        return arrays

    wild = [inputs(130, operand, item) for operand in range(4) for item in (np.nan, np.inf)]
    found = kinds(check(ATTENTION.format(**EXPORTERS[exporter]), inputs(5), *wild))
    assert found == {ops.Attention: 1}


@pytest.mark.parametrize(
    ("image", "shape", "allowzero"),
    [("N, 6, H, W", "Concat<axis = 0>(first, rest)", 0), ("N, 6, 3, 5", "Identity(fixed)", 1)],
)
def test_pixels_become_tokens_where_they_lie(image, shape, allowzero, check, random):
    text = f"""g (float[{image}] x) => (float[N, T, 6] y) <int64[1] rest = {{-1}}, int64[3] fixed = {{-1, 6, 15}}> {{
        p = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x) first = Shape<end = 2>(p) s = {shape}
        r = Reshape<allowzero = {allowzero}>(p, s) y = Transpose<perm = [0, 2, 1]>(r)
    }}"""
    assert kinds(check(text, [floats(random, 2, 6, 3, 5)])) == {ops.Transpose: 1, ops.Pool: 1, ops.Flatten: 1}


def test_shape_arithmetic_is_not_read_back_from_kernels(check, random):
    """PyTorch's `expand` to [N, -1], and then its `pad` by N."""
    text = """g (float[N, 3] x) => (float[A, B] y) <
        int64[1] rest = {-1}, int64[1] zero = {0}, int64[1] least = {-9}, int64[2] rests = {-1, -1},
        int64[2] ones = {1, 1}, int64[2] pairs = {-1, 2}, float[1, 2] token = {5, 6}
    > {
        n = Shape<end = 1>(x) s = Concat<axis = 0>(n, rest) e = Equal(s, rests) t = Where(e, ones, s)
        z = Expand(token, t) w = Concat<axis = 0>(n, zero, zero, n) m = Reshape(w, pairs)
        r = Slice(m, rest, least, zero, rest) o = Transpose(r) p = Reshape(o, rest) y = Pad(z, p)
    }"""
    (step,) = compile_for_tests(check(text, [floats(random, 2, 3)], [floats(random, 1, 3)])).steps
    assert Command.READ not in step.segment.instructions[:, 0]
