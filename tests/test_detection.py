"""What no recording can hold: operators that only Lite for ARM has, and inputs on which Paddle crashes."""

import numpy as np
import pytest
from records import floats, run

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.ir import ShapeError

BOXES = np.float32([[0, 0, 2, 2], [1, 1, 3, 3]])
MAPS = [(floats(2, 1, 4, 4),)]


@pytest.mark.parametrize(
    ("code", "encoded", "wanted"),
    [
        ("corner", True, [2, 4, 3, 6]),
        ("corner", False, [1.5, 2.5, 3, 6]),
        ("corner_size", False, [2, 4, 3, 6]),
        ("center_size", True, [3, 10, 5, 14]),
        ("center_size", False, [2, 4, 4, 8]),
    ],
)
def test_decode_bboxes(code, encoded, wanted):
    inputs = {"Loc": [(np.float32([[1, 2, 0, 0]]),)], "Prior": [(np.float32([[[1, 2, 3, 6], [0.5, 0.25, 1, 1]]]),)]}
    attributes = {"batch_num": 1, "num_priors": 1, "code_type": code, "variance_encoded_in_target": encoded}
    assert run("decode_bboxes", inputs, "Bbox", **attributes) == [[wanted]]


def test_box_clip_takes_an_image_without_boxes_and_boxes_without_lod():
    info, clipped = [(np.float32([[2, 3, 1], [2, 3, 1]]),)], [[0, 0, 2, 1], [1, 1, 2, 1]]
    assert run("box_clip", {"Input": [(BOXES, [0, 0, 2])], "ImInfo": info}, "Output") == [clipped, [0, 0, 2]]
    assert run("box_clip", {"Input": [(BOXES,)], "ImInfo": info}, "Output") == [clipped]


@pytest.mark.parametrize("type", ["roi_align", "roi_pool"])
@pytest.mark.parametrize("counts", [[1, 0], [2, 1], [3, -1], [2], [1, 1, 0]])
def test_refuses_counts_that_dont_fit(type, counts):
    with pytest.raises(ShapeError, match=r"counts of boxes|a map for each image"):
        run(type, {"X": MAPS, "ROIs": [(BOXES,)], "RoisNum": [(np.int32(counts),)]})


@pytest.mark.parametrize("type", ["roi_align", "roi_pool", "psroi_pool", "roi_perspective_transform"])
@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e30, -1e30])
def test_takes_wild_coordinates(type, wild):
    columns = 8 if "perspective" in type else 4
    boxes = np.where(np.eye(columns), wild, floats(columns)).astype(np.float32)
    assert np.isfinite(run(type, {"X": MAPS, "ROIs": [(boxes, [0, 1, columns])]})[0]).all()


def test_refuses_regions_of_no_image():
    with pytest.raises(ModelError, match="no LoD"):
        run("roi_align", {"X": MAPS, "ROIs": [(BOXES,)]})


def test_refuses_a_yolo_head_of_other_channels():
    inputs = {"X": [(floats(1, 7, 2, 2),)], "ImgSize": [(np.int32([[8, 8]]),)]}
    with pytest.raises(ShapeError, match=r"X must have the shape \[\?, 6, \?, \?\]"):
        run("yolo_box", inputs, "Boxes", anchors=(1, 2), class_num=1)


def test_packed_keys_rank_as_a_plain_sort_does():
    random = np.random.default_rng(0)
    scores = random.choice(np.float32([-np.inf, -2, -1, -0.0, 0, 1e-40, 3, np.inf]), 300)
    groups, count = random.integers(-2, 5, 300), np.array([6])
    packed, plain = (ops.Rank(40).results([x, groups, count]) for x in (scores, scores.astype(np.float64)))
    for got, want in zip(packed, plain, strict=True):
        np.testing.assert_array_equal(got, want)


def test_suppression_reaches_across_blocks():
    left = np.arange(400, dtype=np.float32) % 150 * 3
    boxes = np.stack([left, left * 0, left + 2, left * 0 + 2], 1)
    (kept,) = ops.Suppress(0.5).results([boxes, np.array([0, 390, 400])])
    assert np.flatnonzero(kept).tolist() == [*range(150), *range(390, 400)]
