"""Products in float32 by Winograd's inner product, on a CPU with idle adders or on one that emulates it."""

import numpy as np
import pytest
from emulation import emulate
from graphs import build_graph, check_native, compile_for_tests, floats, machines, seeds

from oarlock import ops
from oarlock.jit import TARGETS, Routine
from oarlock.kernels import pairing
from oarlock.runtime.host import link

pytestmark = pytest.mark.skipif(not TARGETS["avx2"].runs_here(), reason="needs x86 with AVX2")
DEPTH, COLUMNS = 203, 117


@pytest.fixture(autouse=True)
def on_zen(monkeypatch):
    if not TARGETS["avx512-zen"].runs_here():
        emulate(monkeypatch, "avx512-zen")
    monkeypatch.setenv("OARLOCK_ISA", "avx512-zen")


def is_paired(program):
    kernels = [x for step in program.steps for x in step.segment.resources.values() if isinstance(x, Routine)]
    return any(x.generator.__name__ == "dense" and x.settings[0].panels.dot == pairing.DOT for x in kernels)


def product(x, matrix):
    """It is the same on any threads. Also tells whether it was paired."""
    program = compile_for_tests(build_graph(lambda g, x: g.apply(ops.MatMul(), x, g.constant(matrix)), [x]))
    first, *others = (link(program, machine)([x])[0] for machine in machines())
    for other in others:
        np.testing.assert_array_equal(other, first)
    return first, is_paired(program)


def assert_as_close_as_plain_sums(got, x, matrix):
    """Their error is bounded by the sum of the products' sizes."""
    x, matrix = x.astype(np.float64), matrix.astype(np.float64)
    assert (np.abs(got - x @ matrix) <= 3e-6 * (np.abs(x) @ np.abs(matrix))).all()


@pytest.mark.parametrize("seed", seeds(3))
def test_convolutions(seed):
    random = np.random.default_rng(seed)
    size, inputs, outputs = (1, 3, 2)[seed % 3], random.integers(70, 100), random.integers(70, 150)
    conv = ops.Conv(ops.Window((size, size), (1 + seed % 3,) * 2, (1, 1), (size // 2,) * 2, (size // 2,) * 2))
    weights = floats(random, outputs, inputs, size, size)

    def build(g, x):
        y = g.apply(conv, x, g.constant(weights))
        return g.add(g.relu(g.add(y, 0.5)), 1)

    runs = [[floats(random, batch, inputs, *image)] for batch, *image in [(2, 9, 7), (1, 2, 2), (1, 14, 23)]]
    check_native(build, *runs)
    assert is_paired(compile_for_tests(build_graph(build, runs[0])))


def test_rows_channels_and_columns_of_any_size_keep_their_precision(random):
    channels, columns = (10.0 ** random.integers(-2, 3, size) for size in (DEPTH, COLUMNS))
    matrix = (floats(random, DEPTH, COLUMNS) / channels[:, None] * columns).astype(np.float32)
    matrix[5], matrix[:, 7] = 0, 0
    x = (np.abs(floats(random, 61, DEPTH)) * channels * 10.0 ** np.arange(-30, 31)[:, None]).astype(np.float32)
    x[3], x[:, 5] = 0, 1e30
    got, paired = product(x, matrix)
    assert paired
    assert_as_close_as_plain_sums(got, x, matrix)


def test_infinities_and_nan_reach_the_same_results(random):
    x, matrix = floats(random, 30, DEPTH), floats(random, DEPTH, COLUMNS)
    x[1, 0], x[8, -1], x[9, 3:5], x[29, 77] = np.inf, -np.inf, np.inf, np.nan
    got, paired = product(x, matrix)
    assert paired
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(got, (x[:, :, None] * matrix).sum(axis=1), atol=1e-4)


def test_small_integers_are_exact(random):
    x, matrix = (random.choice([-3, -2, -1, 1, 2, 3], (n, m)).astype(np.float32) for n, m in [(9, DEPTH), (DEPTH, 96)])
    got, paired = product(x, matrix)
    assert paired
    np.testing.assert_array_equal(got, x @ matrix)


@pytest.mark.parametrize(("columns", "weight"), [(slice(1), 0), (slice(1, None), 1e-7), (slice(60), 1e-7)])
def test_weights_that_shut_a_loud_channel_out_are_not_paired(random, columns, weight):
    x, matrix = floats(random, 9, DEPTH), floats(random, DEPTH, COLUMNS)
    x[:, 4], matrix[4, columns] = 1e7, weight
    got, paired = product(x, matrix)
    assert not paired
    assert_as_close_as_plain_sums(got, x, matrix)
