"""Running totals, and the places of items other than zero."""

import numpy as np
import pytest
from graphs import check_native

from oarlock import ops


@pytest.mark.parametrize(("dtype", "reverse"), [("float32", False), ("int64", True), ("int32", False)])
def test_running_sums_along_each_axis(dtype, reverse, random):
    runs = [[random.uniform(-9, 9, shape).astype(dtype)] for shape in [(3, 5, 19), (1, 1, 1), (2, 0, 3)]]
    check_native(lambda g, x: [g.apply(ops.Scan("sum", axis, reverse=reverse), x) for axis in (0, 1, -1)], *runs)


@pytest.mark.parametrize("dtype", ["float32", "bool", "int64"])
def test_places_of_items_other_than_zero(dtype, random):
    arrays = [random.integers(-1, 2, (3, 5, 7)), np.zeros((2, 1, 2)), np.ones((2, 0, 3)), np.ones((1, 2, 1))]
    check_native(lambda g, x: g.apply(ops.NonZero(), x), *([x.astype(dtype)] for x in arrays))


def test_nan_is_other_than_zero_and_a_negative_zero_is_not():
    check_native(lambda g, x: g.apply(ops.NonZero(), x), [np.array([0, np.nan, -0.0, 1e-30], np.float32)])
