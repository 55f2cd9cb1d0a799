"""Products in 8 and 16 bits, with each dot product that this CPU has or can emulate."""

import math

import numpy as np
import pytest
from emulation import emulate
from graphs import build_graph, check_native, compile_for_tests, floats, machines, seeds

from oarlock import ops
from oarlock.compiler import optimize
from oarlock.ir import INT8
from oarlock.jit import TARGETS
from oarlock.reference import interpret
from oarlock.runtime.host import link

EMULATED = ["avx512-zen", "avx512-vnni", "avx512", "avx-vnni"] if TARGETS["avx2"].runs_here() else []


@pytest.fixture(autouse=True, params=[name for name, x in TARGETS.items() if x.runs_here() or name in EMULATED])
def on_each_instruction_set(request, monkeypatch):
    if not TARGETS[request.param].runs_here():
        emulate(monkeypatch, request.param)
    monkeypatch.setenv("OARLOCK_ISA", request.param)
    return request.param


def convolution(size=1, stride=1, groups=1, dilation=1, kind=ops.Conv):
    padding = (size // 2 * dilation * (kind is ops.Conv),) * 2
    return kind(ops.Window((size, size), (stride, stride), (dilation, dilation), padding, padding), groups)


def layer(op, inputs, outputs):
    """The operator, the shape of its weights, and their axis of output channels."""
    if isinstance(op, ops.MatMul):
        return op, (inputs, outputs), 1
    if isinstance(op, ops.Conv):
        return op, (outputs, inputs // op.groups, *op.window.sizes), 0
    return op, (inputs, outputs // op.groups, *op.window.sizes), 1


def images(random, channels):
    return [
        [floats(random, batch, channels, *image)] for batch, *image in [(2, 9, 7), (1, 1, 1), (1, 1, 5), (1, 14, 23)]
    ]


def rows_or_images(random, op, shape):
    runs = images(random, shape[1] * op.groups if isinstance(op, ops.Conv) else shape[0])
    return [[x.transpose(0, 2, 3, 1).copy()] for (x,) in runs] if isinstance(op, ops.MatMul) else runs


def arithmetic(program):
    return [x.arithmetic for step in program.steps for x in step.segment.sources.values() if x.arithmetic]


# Steps are powers of two, so that float32 computes all of this exactly, and many values fall on a half.


def quantized(g, x, step, halves_to_even=True):
    quantize = ops.Quantize(-127 - halves_to_even, 127, halves_to_even)
    step = np.asarray(step, np.float32)
    return g.apply(ops.Dequantize(), g.apply(quantize, x, g.constant(1 / step, np.float32)), g.constant(step))


def weights(g, random, shape, axis, dtype=np.int8):
    bounds = np.iinfo(dtype)
    steps = 2.0 ** random.integers(-bounds.bits - 3, -bounds.bits, shape[axis]).reshape(
        -1, *[1] * (len(shape) - axis - 1)
    )
    levels = random.integers(bounds.min, bounds.max, shape, dtype, endpoint=True)
    return g.apply(ops.Dequantize(), g.constant(levels), g.constant(steps, np.float32))


INT8_LAYERS = {
    "pointwise": layer(convolution(), 19, 43),
    "deep": layer(convolution(), 150, 100),
    "grouped": layer(convolution(3, 2, groups=2, dilation=2), 36, 10),
    "strided": layer(convolution(3, 2), 21, 16),
    "stem": layer(convolution(7, 2), 3, 16),
    "depthwise": layer(convolution(3, groups=21), 21, 21),
    "narrow groups": layer(convolution(3, 2, groups=8), 16, 16),
    "transposed": layer(convolution(3, 2, kind=ops.ConvTranspose), 9, 5),
    "tiling": layer(convolution(2, 2, kind=ops.ConvTranspose), 8, 6),
    "matrix": layer(ops.MatMul(), 70, 33),
}


@pytest.mark.parametrize("name", INT8_LAYERS)
@pytest.mark.parametrize("seed", seeds(1))
def test_quantised_layers_give_the_very_same_levels(name, seed):
    random, (op, shape, axis) = np.random.default_rng(seed), INT8_LAYERS[name]
    halves_to_even = (len(name) + seed) % 2 == 0

    def build(g, x):
        random = np.random.default_rng(seed)
        y = g.apply(op, quantized(g, x, 2**-7, halves_to_even), weights(g, random, shape, axis))
        y = quantized(g, g.clip(g.add(y, 0.25), -0.5, 1.5), 2**-6, halves_to_even)
        rows = y if isinstance(op, ops.MatMul) else g.transpose(y, (0, 2, 3, 1))
        return g.apply(ops.MatMul(), rows, weights(g, random, (shape[axis], 3), 1))

    runs = rows_or_images(random, op, shape)
    check_native(build, *runs, compare=np.testing.assert_array_equal)
    assert arithmetic(compile_for_tests(build_graph(build, runs[0]))) == ["int8", "int8"]


def test_a_residual_block_stays_in_eight_bits(random):
    def build(g, x):
        random = np.random.default_rng(0)

        def conv(x, size, inputs, outputs, groups=1):
            return g.apply(
                convolution(size, groups=groups), x, weights(g, random, (outputs, inputs // groups, size, size), 0)
            )

        stem = quantized(g, g.relu(conv(quantized(g, x, 2**-7), 1, 8, 12)), 2**-7)
        wide = quantized(g, g.relu(conv(stem, 1, 12, 20)), 2.0 ** random.integers(-8, -5, (20, 1, 1)))
        mixed = quantized(g, conv(wide, 3, 20, 20, 20), 2**-8, halves_to_even=False)
        joined = g.concat(1, g.add(conv(mixed, 1, 20, 12), stem), g.relu(conv(stem, 1, 12, 4)))
        return conv(quantized(g, joined, 2**-7), 1, 16, 5)

    runs = images(random, 8)
    check_native(build, *runs, compare=np.testing.assert_array_equal)
    (step,) = compile_for_tests(build_graph(build, runs[0])).steps
    nodes = [x for x in step.segment.sources.values() if not isinstance(x.op, ops.Transpose)]
    assert [x.outputs[0].dtype == INT8 for x in nodes] == [True] * 7 + [False]


def test_the_mean_of_a_wider_layer_is_taken_of_its_narrow_input(random):
    def build(g, x):
        x = quantized(g, g.expect(x, [-1, 6, -1, -1], "x"), 2**-7)
        y = g.apply(convolution(), x, weights(g, np.random.default_rng(0), (20, 6, 1, 1), 0))
        y = g.add(y, g.constant(np.arange(20).reshape(20, 1, 1) / 8, np.float32))
        return g.multiply(y, g.apply(ops.AdaptivePool("mean", (1, 1)), y))

    runs = images(random, 6)
    check_native(build, *runs)
    (pool,) = (x for x in optimize(build_graph(build, runs[0])).nodes if isinstance(x.op, ops.AdaptivePool))
    assert pool.inputs[0].type.shape[-1] == 6


@pytest.mark.parametrize("groups", [1, 18])
def test_a_quantised_signal_as_paddle_spells_it(random, groups):
    def build(g, x):
        random, op = np.random.default_rng(0), ops.Conv(ops.Window((1, 19), (1, 1), (1, 1), (0, 9), (0, 9)), groups)
        for _ in range(2):
            y = g.apply(op, quantized(g, g.unsqueeze(x, 2), 2**-6), weights(g, random, (18, 18 // groups, 1, 19), 0))
            x = g.relu(g.apply(ops.Squeeze((2,)), y))
        return x

    check_native(build, [floats(random, 2, 18, 45)], [floats(random, 1, 18, 1)], compare=np.testing.assert_array_equal)


def test_a_quantised_window_that_suits_winograd(random):
    def build(g, x):
        return g.apply(convolution(3), quantized(g, x, 2**-7), weights(g, np.random.default_rng(0), (20, 17, 3, 3), 0))

    check_native(build, *images(random, 17))


@pytest.mark.parametrize("depth", [64, 4000])
def test_the_extreme_levels_saturate_nothing(depth):
    levels = np.repeat([[-128, 127] * 40], depth, axis=0).astype(np.int8)
    x = np.repeat([[-1000], [1000], [-1000]], depth, axis=1).astype(np.float32)

    def build(g, x):
        return g.apply(
            ops.MatMul(), quantized(g, x, 1), g.apply(ops.Dequantize(), g.constant(levels), g.constant(1, "f4"))
        )

    (got,) = link(compile_for_tests(build_graph(build, [x])), machines()[0])([x])
    np.testing.assert_allclose(got, np.clip(x, -128, 127).astype(np.int64) @ levels, rtol=1e-4)


@pytest.mark.parametrize("is_fused", [False, True])
def test_nan_that_meets_an_integer_reaches_every_result(random, is_fused):
    def build(g, x):
        y = g.apply(ops.MatMul(), x, g.constant(np.ones((9, 9), np.float32))) if is_fused else x
        return g.apply(ops.MatMul(), quantized(g, y, 1), weights(g, random, (9, 2), 1))

    x = floats(random, 40, 9)
    run = link(compile_for_tests(build_graph(build, [x])), machines()[-1])
    for wild in (np.nan, np.inf, np.nan, 0):
        x[2, 8] = wild
        assert (np.isnan(run([x])[0]) == np.isnan(wild)).all()


@pytest.mark.parametrize(
    ("dtype", "name"),
    [(np.int8, "pointwise"), (np.int16, "matrix"), (np.int8, "stem"), (np.int8, "transposed"), (np.int8, "plain")],
)
def test_weights_alone_stay_small(random, dtype, name):
    op, shape, axis = INT8_LAYERS.get(name, layer(convolution(3), 17, 20))

    def build(g, x):
        return g.apply(op, x, weights(g, np.random.default_rng(0), shape, axis, dtype))

    runs = rows_or_images(random, op, shape)
    check_native(build, *runs)
    if name in ("pointwise", "matrix"):
        (step,) = compile_for_tests(build_graph(build, runs[0])).steps
        largest = max(x.nbytes for x in step.segment.resources.values() if isinstance(x, np.ndarray))
        assert largest <= 1.5 * math.prod(shape) * np.dtype(dtype).itemsize


FAST_LAYERS = {
    "pointwise": layer(convolution(), 51, 43),
    "deep": layer(convolution(), 331, 100),
    "grouped": layer(convolution(3, 2, groups=2), 36, 70),
    "winograd": layer(convolution(3), 50, 45),
    "deep winograd": layer(convolution(3), 118, 120),
    "transposed": layer(convolution(3, 2, kind=ops.ConvTranspose), 48, 50),
    "matrix": layer(ops.MatMul(), 600, 70),
}


def fast(op, matrix, runs, isa):
    graph = build_graph(lambda g, x: g.apply(op, x, g.constant(matrix)), runs[0])
    program = compile_for_tests(graph, precision="fast")
    assert arithmetic(program) == {"neon": []}.get(isa, ["float16" if isa.startswith("neon") else "int16"])
    return interpret(graph), program


def tolerance(isa):
    return 4e-3 if isa.startswith("neon") else 5e-4


@pytest.mark.parametrize("name", FAST_LAYERS)
def test_fast_layers_are_close_and_the_same_on_any_threads(random, name, on_each_instruction_set):
    isa, (op, shape, _) = on_each_instruction_set, FAST_LAYERS[name]
    runs = rows_or_images(random, op, shape)
    reference, program = fast(op, floats(random, *shape), runs, isa)
    natives = [link(program, machine) for machine in machines()]
    for inputs in runs:
        (want,), (first, *others) = reference(inputs), [native(inputs)[0] for native in natives]
        # Winograd's last transform magnifies the roundings.
        assert np.abs(first - want).max() <= tolerance(isa) * (10 if "winograd" in name else 1) * np.abs(want).max()
        for other in others:
            np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize("name", ["pointwise", "deep"])
def test_fast_rows_of_any_size_overflow_nothing(random, name, on_each_instruction_set):
    """The worst rows point the way of a column, or have all their length in one item."""
    isa, (columns, depth, _, _) = on_each_instruction_set, FAST_LAYERS[name][1]
    matrix = floats(random, depth, columns) * (10.0 ** random.integers(-3, 1, columns)).astype(np.float32)
    matrix[:, 0], matrix[:, 1], matrix[:, 2], matrix[:, 3] = 1, -1, np.eye(depth)[2], 0
    directions = np.concatenate([matrix.T[:8], np.eye(depth)[:4], -np.eye(depth)[:4], floats(random, 3, depth)])
    x = np.concatenate([directions * size for size in (1e-27, 1e-13, 1, 1e17, 1e20, 1e35)]).astype(np.float32)
    (got,) = link(fast(ops.MatMul(), matrix, [[x]], isa)[1], machines()[0])([x])
    rows, weights = x.astype(np.float64), matrix.astype(np.float64)
    bounds = np.linalg.norm(rows, axis=1, keepdims=True) * np.linalg.norm(weights, axis=0)
    assert (np.abs(got - rows @ weights) <= 4 * tolerance(isa) * bounds).all()


@pytest.mark.parametrize("name", ["deep", "winograd"])
@pytest.mark.parametrize("wild", [np.nan, -np.inf])
def test_fast_layers_pass_nan_on_to_the_same_results(random, name, wild, on_each_instruction_set):
    op, shape, _ = FAST_LAYERS[name]
    x = floats(random, 1, shape[1], 14, 23)
    x[0, 5, 3, 4] = wild
    reference, program = fast(op, floats(random, *shape), [[x]], on_each_instruction_set)
    np.testing.assert_array_equal(np.isfinite(link(program, machines()[0])([x])[0]), np.isfinite(reference([x])[0]))


def fast_attention(inputs, isa):
    def build(g, *operands):
        q, k, v = (
            g.apply(ops.ExpectSize(2, x.shape[2]), value) for x, value in zip(inputs[:3], operands, strict=False)
        )
        scores = g.add(g.apply(ops.MatMul(), q, g.transpose(k, [0, 2, 1])), operands[3])
        return g.apply(ops.MatMul(), g.apply(ops.Softmax(-1), scores), v)

    graph = build_graph(build, inputs)
    program = compile_for_tests(graph, precision="fast")
    assert arithmetic(program) == ([] if isa.startswith("neon") else ["int16"])
    (want,), (first, *others) = interpret(graph)(inputs), [link(program, machine)(inputs)[0] for machine in machines()]
    np.testing.assert_allclose(
        first, want, rtol=0, atol=tolerance(isa) * np.abs(want[np.isfinite(want)]).max(initial=0)
    )
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_fast_attention_is_close_and_the_same_on_any_threads(random, on_each_instruction_set):
    for queries, keys in [(70, 1), (64, 0), (131, 199), (3, 20)]:
        shapes = (2, queries, 27), (2, keys, 27), (2, keys, 33), (1, queries, keys)
        fast_attention([floats(random, *shape) for shape in shapes], on_each_instruction_set)


def test_fast_attention_keeps_small_shares_and_passes_nan_on(random, on_each_instruction_set):
    q, k, v, mask = (floats(random, *shape) for shape in [(1, 70, 27), (1, 960, 27), (1, 960, 33), (1, 70, 960)])
    mask[0, 0, 0], mask[0, 1], mask[0, 2, :500], q[0, 3, 5], q[0, 4], v[0, 7, 9] = (
        11,
        -np.inf,
        -np.inf,
        np.nan,
        0,
        np.nan,
    )
    fast_attention(
        [q * np.float32(1e-20), k * np.float32(1e19), (v + 1) * np.float32(1e30), mask], on_each_instruction_set
    )
