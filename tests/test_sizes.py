"""The engine computes with sizes what Python computes with integers, or stops."""

import itertools
import math
import operator
import re
from fractions import Fraction

import numpy as np
import pytest
from graphs import build_graph, check_native, floats, natively, seeds

from oarlock import ops
from oarlock.compiler import compile_graph
from oarlock.ir import INT64, ShapeError, Size, ensure, maximum, minimum, select, surely
from oarlock.ir.reals import Real
from oarlock.ir.sizes import Tape, scaled, truncate_divide
from oarlock.jit import choose_target
from oarlock.reference import interpret

LARGEST = 2**63 - 1


def dividing(divide):
    return lambda a, b: divide(a, select(b == 0, 7, b))


BINARY = [
    *(operator.add, operator.sub, operator.mul, minimum, maximum),
    *map(dividing, (operator.floordiv, operator.mod, truncate_divide)),
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
    lambda a, b: select((a > 0) & (b < 3) | (a == b), a, -b),
    lambda a, b: scaled(a, np.float32(0.7)) + b,
]


def on_engine(function, count):
    def build(g, x):
        return g.apply(ops.Calculate(function), g.apply(ops.ExpectSize(0, count), x))

    run = natively(build_graph(lambda g, x: g.add(build(g, g.add(x, 0)), 0), [np.zeros(count, INT64)]))
    return lambda *numbers: run([np.array(numbers, INT64)])[0].tolist()


@pytest.mark.parametrize("seed", seeds(20))
def test_random_expressions(seed):
    def function(*sizes):
        random, terms = np.random.default_rng(seed), [*sizes, -2, -1, 0, 1, 2, 6]
        for _ in range(40):
            a, b = terms[-1 - random.integers(3)], terms[random.integers(len(terms))]
            terms.append(BINARY[random.integers(len(BINARY))](*(a, b)[:: random.choice([1, -1])]) + 0)
            if random.random() < 0.2:
                terms[-1] = terms[-1] % 1000
        return terms

    run = on_engine(function, 3)
    for numbers in np.random.default_rng(seed).integers(-9, 10, (20, 3)).tolist():
        assert run(*numbers) == function(*numbers)


@pytest.mark.parametrize(
    ("function", "fitting", "overflowing"),
    [
        (operator.add, (LARGEST - 1, 1), (LARGEST, 1)),
        (operator.sub, (-LARGEST, 1), (-LARGEST, 2)),
        (operator.mul, (2**31, -(2**32)), (2**31, 2**32)),
        (dividing(operator.floordiv), (-LARGEST, -1), (-LARGEST - 1, -1)),
    ],
)
def test_an_overflow_stops_the_run(function, fitting, overflowing):
    run = on_engine(lambda a, b: [function(a, b) if isinstance(a, Size) else 0], 2)
    assert run(*fitting) == [function(*fitting)]
    with pytest.raises(ShapeError, match="too large"):
        run(*overflowing)


@pytest.mark.parametrize("divide", [operator.mod, truncate_divide])
def test_a_result_that_fits_is_no_overflow(divide):
    run = on_engine(lambda a, b: [dividing(divide)(a, b)], 2)
    for pair in [(-LARGEST - 1, 12), (LARGEST, -12), (-LARGEST - 1, LARGEST), (5, -LARGEST - 1)]:
        assert run(*pair) == [pair[0] % pair[1] if divide is operator.mod else int(Fraction(*pair))]


def test_a_size_is_recorded_once_and_never_passes_for_a_number():
    tape = Tape()
    height, width = tape.variable(), tape.variable()
    assert (height + 2 - 3) // 1 + 1 is height and height * width is width * height and width * 6 // 3 is 2 * width
    assert not surely(height >= 1) and ensure(height >= 1) and surely(height >= 1)
    for leak in (bool, range, int):
        with pytest.raises(TypeError, match="only a run knows"):
            leak(height)


def test_arithmetic_on_shapes_launches_nothing(random):
    def build(g, x):
        rows = g.elementwise("floor_divide", g.multiply(g.size(x, 0), g.size(x, 1)), 2)
        return g.relu(g.reshape(x, [g.cast(rows, np.dtype(np.int32)), -1]))

    runs = [[floats(random, *shape)] for shape in [(4, 3, 5), (1, 2, 0), (2, 1, 7)]]
    check_native(build, *runs)
    (step,) = compile_graph(build_graph(build, runs[0]), choose_target()).steps
    assert len(step.segment.sources) > 5 and len(step.segment.resources) == 2  # The formula's kernel, and its 0.


@pytest.mark.parametrize(
    ("build", "good", "bad"),
    [
        (lambda g, x: g.add(g.reshape(x, [-1]), g.constant(np.ones(6, "f4"))), (3, 2), (4, 2)),
        (lambda g, x: g.relu(g.reshape(x, [5, -1])), (2, 5), (2, 4)),
        (lambda g, x: g.apply(ops.MatMul(), x, x), (3, 3), (3, 2)),
        (lambda g, x: g.apply(ops.Reduce("max", (1,)), x), (0, 2), (2, 0)),
        (lambda g, x: g.apply(ops.Crop((1,)), x, g.integers([1]), g.integers([3])), (2, 4), (2, 3)),
        (lambda g, x: g.apply_all(ops.TopK(), x, g.integers([3])), (2, 3), (2, 2)),
        (lambda g, x: g.apply(ops.Tile(), x, g.integers([1, 2**30])), (0, 0), (3, 2**10)),
        (lambda g, x: g.apply(ops.Tile(), x, g.integers([2**40, 2**40])), None, (3, 3)),
        (lambda g, x: g.elementwise("floor_divide", g.size(x, 0), g.size(x, 1)), (2, 1), (2, 0)),
        (lambda g, x: g.apply(ops.Gather(), g.transpose(x, [1, 0]), g.shape(x)), None, (0, 2)),
    ],
)
def test_an_error_has_the_references_words(build, good, bad):
    graph = build_graph(lambda g, x: build(g, g.relu(x)), [np.ones(bad, "f4")])
    run = natively(graph)
    with pytest.raises(ShapeError) as wanted:
        interpret(graph)([np.ones(bad, "f4")])
    with pytest.raises(ShapeError) as got:
        run([np.ones(bad, "f4")])
    # The reference also counts the tensors that it holds.
    assert re.sub(r"[\d,]+ bytes", "", str(got.value)) == re.sub(r"[\d,]+ bytes", "", str(wanted.value))
    if good:
        np.testing.assert_array_equal(run([np.ones(good, "f4")])[0], interpret(graph)([np.ones(good, "f4")])[0])


def test_reals_round_as_pythons_floats_do():
    def function(side, long, limit):
        wanted = Real.of(side) * (Real.of(limit) / long)
        return wanted.bits, wanted.floor(), wanted.round(), wanted.ceil()

    run = on_engine(function, 3)
    for side, long, limit in itertools.product((0, 1, 49, 77, 1001), (2, 49, 77, 1001), (1, 5, 960)):
        wanted = side * (limit / long)
        assert run(side, long, limit) == [
            np.float64(wanted).view(INT64),
            math.floor(wanted),
            round(wanted),
            math.ceil(wanted),
        ]
