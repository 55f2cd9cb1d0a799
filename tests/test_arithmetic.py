"""What the core's arithmetic promises where Paddle leaves the answer open, or can't be asked."""

import math

import numpy as np
import pytest
from records import run

from oarlock import ops
from oarlock.ir import ShapeError
from oarlock.ops import Elementwise, TopK


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_erf_is_good_to_the_last_digits(dtype):
    x = np.concatenate([np.linspace(-7, 7, 9001), [1e-30, np.inf, -np.inf, np.nan]]).astype(dtype)
    (got,) = Elementwise("erf").results([x])
    np.testing.assert_allclose(got, [math.erf(item) for item in x], rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("distinct", [3, 10**6])
@pytest.mark.parametrize("count", [1, 20])
def test_top_k_takes_the_first_of_equal_items(count, distinct, largest):
    x = np.random.default_rng(0).integers(distinct, size=(3, 1000))
    _, positions = TopK(largest=largest).results([x, np.array([count])])
    np.testing.assert_array_equal(positions, np.argsort(-x if largest else x, kind="stable")[:, :count])


def test_top_k_ranks_nan_above_all_numbers():
    x = np.arange(1000, dtype=np.float32)
    x[7] = np.nan
    assert TopK().results([x, np.array([2])])[1].tolist() == [7, 999]


def test_a_long_sum_of_columns_does_not_drift():
    (total,) = ops.Reduce("sum", (0,)).results([np.full((10**6, 2), 0.1, np.float32)])
    np.testing.assert_allclose(total, 10**5, rtol=1e-6)


@pytest.mark.parametrize("axes", [[0, -2], [2]])
def test_fed_axes_are_checked(axes):
    with pytest.raises(ShapeError, match="axis"):
        ops.AlongAxes(ops.Reduce("sum")).results([np.zeros((2, 3)), np.array(axes)])


@pytest.mark.parametrize(
    ("type", "attributes", "wanted"),
    [
        ("negative", {}, [4, -1, -8]),
        ("relu_clipped", {"Relu_clipped_coef": 2.0}, [0, 1, 2]),
        ("fusion_elementwise_div_activation", {"act_type": "relu"}, [0, 0.5, 4]),
        ("fusion_elementwise_max_activation", {"act_type": "relu6"}, [2, 2, 6]),
        ("fusion_elementwise_min_activation", {"act_type": "abs"}, [4, 1, 2]),
    ],
)
def test_operators_that_no_framework_writes(type, attributes, wanted):
    """Paddle Lite registers them, but its optimiser makes none, so the answers follow their definitions."""
    inputs = {"X": [(np.float32([-4, 1, 8]),)]} | ({"Y": [(np.float32([2]),)]} if "act_type" in attributes else {})
    assert run(type, inputs, **attributes) == [wanted]
