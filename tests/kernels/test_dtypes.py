"""Kernels on float16, integers and bools."""

import numpy as np
import pytest
from graphs import build_graph, check_native, floats, natively, seeds

from oarlock import ops
from oarlock.ir import ShapeError
from oarlock.jit import DTYPES
from oarlock.jit.integers import INTEGERS
from oarlock.kernels.functions import DIVISIONS, FUNCTIONS
from oarlock.reference import interpret

UNARY = {
    "abs",
    "sign",
    "negative",
    "bitwise_not",
    "logical_not",
    "floor",
    "ceil",
    "truncate",
    "round_half_even",
    "round_half_away",
}


@pytest.fixture(autouse=True)
def tame_floats(monkeypatch):
    monkeypatch.setattr("graphs.SPOILS_INPUTS", False)  # What NaN is cast to depends on the CPU.


def integers(random, dtype, *shape):
    """Small ones, large ones and the extremes."""
    limits = np.iinfo(dtype)
    choices = [random.integers(limits.min, limits.max, shape, dtype), random.integers(-4, 5, shape).astype(dtype)]
    return np.choose(
        random.choice(4, shape, p=[0.4, 0.4, 0.1, 0.1]), [*choices, *np.array([limits.min, limits.max], dtype)]
    )


def items(random, dtype, *shape):
    if dtype in INTEGERS:
        return integers(random, dtype, *shape)
    return random.random(shape) < 0.5 if dtype == "bool" else floats(random, *shape).astype(dtype)


def assert_identical(build, *inputs):
    graph = build_graph(build, inputs)
    for got, want in zip(natively(graph)(inputs), interpret(graph)(inputs), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("source", DTYPES)
def test_cast(random, source):
    x = integers(random, source, 3, 19) if source in INTEGERS else random.uniform(0, 100, (3, 19)).round(1)
    x = (x * random.integers(0, 2, x.shape).astype(x.dtype)).astype(source)
    wanted = DTYPES if source in ("float32", "int64") else ("float32", "bool", "int16", "uint64")
    assert_identical(lambda g, x: [g.apply(ops.Cast(np.dtype(dtype)), x) for dtype in wanted], x)


def test_every_float16_and_every_tie_between_two_is_converted_as_numpy_does(isa):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert_identical(lambda g, x: g.cast(x, np.dtype(np.float32)), halves)
    with np.errstate(all="ignore"):
        ties = np.append((halves[:-1].astype(np.float32) + halves[1:]) / 2, np.float32([65520, 1e9, 1e-40]))
        near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), halves], dtype=np.float32)
    assert_identical(lambda g, x: g.cast(x, np.dtype(np.float16)), near)


def test_float16_is_rounded_after_each_operator(random):
    x, y = (items(random, "float16", *shape) for shape in [(2, 1, 19), (5, 19)])
    assert_identical(lambda g, x, y: g.multiply(g.add(x, y), y), x, y)


@pytest.mark.parametrize("dtype", ["int64", "int32", "int8", "uint8", "uint64", "bool"])
def test_functions(random, dtype):
    names = sorted(FUNCTIONS[np.dtype(dtype).kind].keys() - {"where", "widen"})
    x, y = items(random, dtype, 2, 1, 19), items(random, dtype, 5, 19)

    def build(g, x, y, divisor):
        results = [g.elementwise(name, x, divisor if name in DIVISIONS else y) for name in names if name not in UNARY]
        return [
            *results,
            *(g.elementwise(name, y) for name in names if name in UNARY),
            g.where(g.elementwise("equal", x, y), x, y),
        ]

    assert_identical(build, x, y, np.where(y, y, y.dtype.type(1)))


def test_an_integer_division_by_zero_is_reported():
    run = natively(build_graph(lambda g, x, y: g.elementwise("floor_divide", x, y), [np.arange(3)] * 2))
    assert run([np.arange(3), np.array([1, 1, -2])])[0].tolist() == [0, 1, -1]
    with pytest.raises(ShapeError, match="divided by zero"):
        run([np.arange(3), np.array([1, 0, 2])])


def test_truth_values_that_several_formulas_share(random):
    def build(g, x, y, mask):
        low = g.elementwise("less", x, 0.2)
        both = g.elementwise("logical_and", low, g.elementwise("logical_not", mask))
        return [both, g.elementwise("where", low, g.elementwise("sigmoid", y), y), g.elementwise("where", both, x, 0)]

    check_native(build, [floats(random, 4, 6, 1), floats(random, 4, 6, 5), random.random((6, 1)) < 0.5])


def test_power_is_exact_where_it_can_be_and_has_numpys_special_cases(random):
    special = np.float32([0, 1e-40, 1e-9, 0.3, 0.5, 1, 2, 3, 10, 16, 700, 3e38, np.inf, np.nan])
    x = np.concatenate([special, -special, floats(random, 50) * 4])
    graph = build_graph(lambda g, x, y: g.elementwise("power", x, y), [x[:, None], x])
    (got,) = natively(graph)([x[:, None], x])
    with np.errstate(all="ignore"):
        want = np.power(x[:, None], x, dtype=np.float64).astype(np.float32)
    np.testing.assert_allclose(got, want, rtol=2e-7, atol=1e-37)
    is_whole = (abs(want) < 2**24) & (want == np.round(want)) & (want != 0)
    np.testing.assert_array_equal(got[is_whole], want[is_whole])


@pytest.mark.parametrize("dtype", ["int64", "int32", "float16", "bool", "float64"])
def test_moving_items(random, dtype):
    def build(g, x, picks):
        return [
            g.transpose(x, [0, 3, 1, 2]),
            g.slice(x, 3, 1, -1),
            g.apply(ops.Concat(3), x, x),
            g.apply(ops.Gather(2), x, picks),
            g.apply(ops.Gather(3), x, picks),
            g.apply(ops.Tile(), x, g.integers([1, 2, 1, 3])),
            g.apply(ops.Expand(), g.slice(x, 2, 0, 1), g.shape(x)),
            g.apply(ops.SetSlice(ops.Slice((2,), (2,))), x, g.slice(x, 2, 0, 1), g.integers([1]), g.integers([-2])),
        ]

    check_native(build, [items(random, dtype, 2, 3, 17, 19), np.array([16, 0, -4])])


@pytest.mark.parametrize("seed", seeds(8))
def test_gathering_and_scattering_at_indices(random, seed):
    dtype, along = ["float32", "int64", "int32", "uint8"][seed % 4], [None, 1, -1][seed % 3]
    combination = ["replace", "add", "multiply", "maximum", "minimum"][seed % 5]
    x, indices = items(random, dtype, 4, 5, 6), random.integers(-4, 4, (3, 4, 2)).astype(["i8", "i4"][seed % 2])

    def build(g, x, indices):
        indices = g.apply(ops.ExpectSize(2, 2), indices)
        gathered = g.apply(ops.GatherAt(along), x, indices)
        scatter = ops.ScatterAt(along, combination=combination)
        return [gathered, g.apply(scatter, x, indices, gathered), g.apply(scatter, x, indices, g.constant(3, dtype))]

    check_native(build, [x, indices], [x, indices[:0]])
    with pytest.raises(ShapeError, match="the index 6 is outside"):
        natively(build_graph(build, [x, indices]))([x, np.where(indices == indices.max(), 6, indices)])


@pytest.mark.parametrize(("dtype", "kinds"), [("int64", "sum prod max min"), ("uint8", "sum max"), ("bool", "all any")])
def test_reductions(random, dtype, kinds):
    def build(g, x):
        return [g.apply(ops.Reduce(kind, axes), x) for kind in kinds.split() for axes in [(1,), (1, 2), None]]

    check_native(build, [items(random, dtype, 3, 2, 5)])
