"""What no recording can hold: operators that Paddle has only for GPUs, and inputs that it doesn't check."""

import numpy as np
import pytest
from records import floats, run

from oarlock.errors import ModelError, UnsupportedError
from oarlock.ir import ShapeError

IMAGE = [(floats(1, 4, 3, 3),)]


@pytest.mark.parametrize(
    ("shape", "attributes", "wanted"),
    [
        ((1, 2, 5, 5), {"max_displacement": 2, "stride2": 2}, [101.5, 19.5, 70.5, 45, 96, 101.5, 76, 127, 45]),
        ((1, 1, 1, 2), {"max_displacement": 1, "pad_size": 1}, [*[0] * 7, 2, 1, 4, 2, *[0] * 7]),
        ((1, 2, 3, 5), {"kernel_size": 3, "stride1": 2}, [41.944443, 44.055557]),
    ],
)
def test_correlation_gives_the_answers_of_lite(shape, attributes, wanted):
    inputs = {"Input1": [(floats(*shape),)], "Input2": [(floats(*shape) % 7,)]}
    assert np.ravel(run("correlation", inputs, "Output", **attributes)) == pytest.approx(wanted)


def test_sync_batch_norm_infers_like_batch_norm():
    inputs = {"X": IMAGE, **{slot: [(floats(4),)] for slot in ("Scale", "Bias", "Mean", "Variance")}}
    assert run("sync_batch_norm", inputs, "Y") == run("batch_norm", inputs, "Y")


def test_deformable_conv_reads_zeros_at_infinite_offsets():
    offsets = np.float32([[[[np.inf, 0, 1e30]], [[0, 0, -np.inf]]]])
    inputs = {"Input": [(floats(1, 1, 1, 3),)], "Offset": [(offsets,)], "Filter": [(floats(1, 1, 1, 1),)]}
    assert run("deformable_conv_v1", inputs, "Output") == [[[[[0, 2, 0]]]]]


@pytest.mark.parametrize(
    ("type", "inputs", "output", "attributes", "message"),
    [
        ("group_norm", {"X": IMAGE}, "Y", {"groups": 3}, "can't be divided"),
        ("group_norm", {"X": IMAGE}, "Y", {"groups": 0}, "must be positive"),
        ("lrn", {"X": IMAGE}, "Out", {"n": 2}, "must be odd"),
        ("pool2d", {"X": IMAGE}, "Out", {"ksize": (2, 2, 2)}, "must have 2 sizes"),
        ("polygon_box_transform", {"Input": [(floats(2, 3, 2, 2),)]}, "Output", {}, "can't be divided"),
        ("bilinear_interp_v2", {"X": IMAGE}, "Out", {"scale": (3e38, 1.0)}, "too large"),
        ("correlation", {"Input1": IMAGE, "Input2": [(floats(1, 4, 3, 1),)]}, "Output", {}, "one shape"),
        ("correlation", {"Input1": IMAGE, "Input2": IMAGE}, "Output", {"stride2": 0}, "steps of 0"),
    ],
)
def test_refuses(type, inputs, output, attributes, message):
    with pytest.raises((ModelError, ShapeError), match=message):
        run(type, inputs, output, **attributes)


def test_dilated_pooling_is_refused():
    with pytest.raises(UnsupportedError, match="dilated"):
        run("pool2d", {"X": IMAGE}, "Out", ksize=(2, 2), dilations=(2, 2))
