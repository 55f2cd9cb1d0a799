"""The kernels that only an export uses, run here as any others are."""

import numpy as np
import pytest
from graphs import check_native, floats

from oarlock import ops
from oarlock.kernels.lowering import lower
from oarlock.kernels.scalars import lower_without_numpy

DTYPES = ["float32", "int64", "int32", "uint8", "bool"]


@pytest.fixture(autouse=True)
def without_numpy(monkeypatch):
    monkeypatch.setattr("oarlock.runtime.native.lower", lambda *site: lower(*site) or lower_without_numpy(*site))
    monkeypatch.setattr("graphs.SPOILS_INPUTS", False)  # What NaN is cast to depends on the CPU.


def integers(random, dtype, *shape):
    limits = np.iinfo(dtype)
    return np.where(random.random(shape) < 0.5, random.integers(limits.min, limits.max, shape), 3).astype(dtype)


@pytest.mark.parametrize("source", DTYPES)
def test_cast(random, source):
    x = (random.uniform(0, 100, (3, 7)) * random.integers(0, 2, (3, 7))).astype(source)
    check_native(lambda g, x: [g.apply(ops.Cast(np.dtype(dtype)), x) for dtype in DTYPES], [x])


@pytest.mark.parametrize("dtype", ["int64", "int32", "uint8"])
def test_integer_functions(random, dtype):
    names = "add subtract multiply maximum minimum equal not_equal less less_equal greater greater_equal"

    def build(g, x, y):
        return [g.elementwise("negative", x), *(g.elementwise(name, x, y) for name in names.split())]

    check_native(build, [integers(random, dtype, 2, 1, 9), integers(random, dtype, 5, 9)])


def test_truth_values_that_several_formulas_share(random):
    def build(g, x, y, mask):
        low = g.elementwise("less", x, 0.2)
        both = g.elementwise("logical_and", low, g.elementwise("logical_not", mask))
        return [both, g.elementwise("where", low, g.elementwise("sigmoid", y), y), g.elementwise("where", both, x, 0)]

    check_native(build, [floats(random, 4, 6, 1), floats(random, 4, 6, 5), random.random((6, 1)) < 0.5])


def test_fractional_power():
    check_native(lambda g, x: g.elementwise("power", x, 0.4), [np.float32([0, 1e-9, 0.3, 1, 700, np.inf, -2, np.nan])])


@pytest.mark.parametrize("dtype", ["int64", "int32"])
def test_moving_integers(random, dtype):
    def build(g, x, picks):
        return [
            g.transpose(x, [0, 3, 1, 2]),
            g.slice(x, 3, 1, -1),
            g.apply(ops.Concat(3), x, x),
            g.apply(ops.Gather(2), x, picks),
            g.apply(ops.Tile(), x, g.integers([1, 2, 1, 3])),
            g.apply(ops.Expand(), g.slice(x, 2, 0, 1), g.shape(x)),
        ]

    check_native(build, [integers(random, dtype, 2, 3, 17, 19), np.array([16, 0, 4])])
