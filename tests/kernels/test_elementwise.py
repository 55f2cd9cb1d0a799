import functools

import numpy as np
import pytest
from graphs import build_graph, check_native, floats, natively, seeds

from oarlock import ops
from oarlock.kernels.functions import FUNCTIONS
from oarlock.ops.functions import NARROWINGS
from oarlock.reference import interpret

BINARY = ["add", "subtract", "multiply", "divide", "maximum", "minimum", "prelu"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
LOGIC = ["logical_not", "logical_and", "logical_or", "logical_xor", "where"]
UNARY = sorted(FUNCTIONS["f"].keys() - {"power", *BINARY, *COMPARISONS, *LOGIC, *NARROWINGS})
SPECIAL = np.array([0, 0.5, 1, 1.5, 2.5, 0.49999997, 1e-40, 1e-20, 88.5, 100, 8388609, 3e38, np.inf, np.nan], "f4")
SIGNED = np.concatenate([SPECIAL, -SPECIAL])


@pytest.mark.parametrize("function", UNARY)
def test_function_is_accurate_to_a_few_last_places(function):
    magnitudes = np.geomspace(1e-6, 80, 4001).astype(np.float32)
    x = np.concatenate([SIGNED, magnitudes, -magnitudes])
    graph = build_graph(lambda g, x: g.elementwise(function, x), [x])
    (got,) = natively(graph, threads=1)([x])
    with np.errstate(over="ignore"):
        want = interpret(graph)([x.astype(np.float64)])[0].astype(np.float32)
    np.testing.assert_allclose(got, want, rtol=2e-6, atol=1e-37)


@pytest.mark.parametrize("function", BINARY)
def test_nan_and_infinity_pass_through(function):
    def build(g, x, y):
        return g.elementwise(function, x, y), g.elementwise(function, x, 0.5), g.elementwise(function, 0.5, y)

    check_native(build, [SIGNED[:, None].copy(), SIGNED[None]])


@pytest.mark.parametrize("function", COMPARISONS)
def test_comparison_inside_a_formula(function):
    def build(g, x, y):
        either = g.elementwise("logical_or", g.elementwise(function, x, y), g.elementwise("greater", x, 50))
        both = g.elementwise("logical_and", either, g.elementwise("logical_not", g.elementwise("less", y, -50)))
        return g.elementwise("where", both, g.constant(7, "f4"), y)

    check_native(build, [SIGNED[:, None].copy(), SIGNED[None]])


@pytest.mark.parametrize("rank", range(6))
@pytest.mark.parametrize("seed", seeds(1))
def test_any_broadcast(random, rank, seed):
    def operands():
        shape = random.integers(1, [4, 4, 5, 9, 70][5 - rank :])
        return [floats(random, *np.where(random.random(rank) < 0.3, 1, shape)[cut:]) for cut in (0, 0, rank // 2)]

    check_native(lambda g, a, b, c: g.add(g.multiply(a, b), g.relu(c)), *(operands() for _ in range(12)))


def test_long_rows_and_empty_tensors(random):
    check_native(lambda g, x: g.relu(x), [floats(random, 3, 9001)], [floats(random, 0, 4)])


def test_epilogue_whose_operand_turns_out_to_broadcast(random):
    weights = floats(random, 4, 5)
    shapes = [((3, 4), (3, 5)), ((3, 4), (1, 5)), ((1, 4), (3, 5)), ((3, 4), (3, 1))]
    check_native(
        lambda g, x, y: g.add(g.apply(ops.MatMul(), x, g.constant(weights)), y),
        *([floats(random, *x), floats(random, *y)] for x, y in shapes),
        numpy_ops=ops.Fused,
    )


@pytest.mark.parametrize("function", NARROWINGS)
def test_narrowing_is_exact_around_every_half(function):
    halves = np.arange(-130, 130, dtype=np.float32) + np.float32(0.5)
    x = np.concatenate([halves, np.nextafter(halves, np.float32(0)), np.nextafter(halves, halves * 2), [1e30, -1e30]])
    check_native(lambda g, x: g.elementwise(function, x, -127, 127), [x.astype(np.float32)])


@pytest.mark.parametrize("function", ["erf", "tanh"])
def test_the_tails_that_gelu_reads_are_right_to_the_last_bit(function):
    x = np.linspace(2.5, 9, 5000, dtype=np.float32) * np.float32([[1], [-1]])
    compare = functools.partial(np.testing.assert_allclose, rtol=0, atol=2**-24)
    check_native(lambda g, x: g.elementwise(function, x), [x], compare=compare)


@pytest.mark.parametrize("function", ["sin", "cos"])
def test_any_angle_is_reduced_exactly(random, function):
    angles = random.integers(0, 2**32, 20000, np.uint32).view(np.float32)
    x = np.concatenate([angles[np.isfinite(angles)], np.arange(2000) * np.pi / 2]).astype(np.float32)
    (got,) = natively(build_graph(lambda g, x: g.elementwise(function, x), [x]), threads=1)([x])
    np.testing.assert_allclose(got, getattr(np, function)(x.astype(np.float64)), rtol=2**-23, atol=1e-45)
    assert np.abs(got).max() == 1


def test_erf_is_close_everywhere_and_exact_at_its_limits():
    def compare(got, want):
        np.testing.assert_allclose(got, want, rtol=6e-7)
        assert np.nanmax(np.abs(got)) == 1
        np.testing.assert_array_equal(got[-4:], [1, -1, 1, np.nan])

    x = np.concatenate([np.linspace(-6, 6, 20001), np.geomspace(1e-30, 1, 99), [4.2, -1e30, np.inf, np.nan]])
    check_native(lambda g, x: g.elementwise("erf", x), [x.astype(np.float32)], compare=compare)
