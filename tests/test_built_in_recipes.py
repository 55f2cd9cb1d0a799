"""A recipe that is built into a model gives it what `run` prepares from the same pixels."""

from collections import Counter

import numpy as np
import pytest
from graphs import compile_for_tests, machines
from pixels import inputs_for, random_pixels
from test_pictures import BGR, BIASED, HALVES, PERMUTE, clas, det, seg

from oarlock.cli.pictures.built_in import with_recipe
from oarlock.cli.pictures.preprocessing import CropStep, NormalizeStep
from oarlock.cli.pictures.recipe import Recipe, inputs_of
from oarlock.cli.pictures.settings import read_settings
from oarlock.cli.pictures.sizing import to_size
from oarlock.frontends import ImportedModel, Port
from oarlock.ir import UNKNOWN, ShapeError, TensorType
from oarlock.ops import Emitter
from oarlock.ops.pictures import PixelFormat
from oarlock.program import NativeStep
from oarlock.runtime.host import link

FLOAT32, IMAGE = np.dtype("f4"), (None, 3, None, None)
MEAN_PICTURE = np.random.default_rng(0).uniform(0, 255, (40, 50, 3))
SETTINGS = [
    clas("ResizeImage: {resize_short: 64}", "CropImage: {size: 56}", "NormalizeImage: null"),
    clas("ResizeImage: {resize_short: 64, backend: pil, interpolation: bicubic}", "CropImage: {size: [56, 40]}"),
    clas(BGR, "DetResizeForTest: {resize_long: 96}", "NormalizeImage: null"),
    clas("DetResizeForTest: {limit_side_len: 40}"),
    clas("DetResizeForTest: {image_shape: [32, 64], keep_ratio: true}", "ResizeImage: {size: 20}"),
    clas(BGR, "RecResizeImg: {image_shape: [3, 48, 320]}"),
    clas("DecodeImage: {img_mode: gray}", "ClsResizeImg: {image_shape: [1, 48, 192]}"),
    clas("ResizeTableImage: {max_len: 88}", "NormalizeImage: null", "PaddingTableImage: {size: [88, 88]}"),
    det("Resize, target_size: [32, 41], keep_ratio: false, interp: 2", f"NormalizeImage, {HALVES}"),
    det("Resize, target_size: [50, 83]", "Pad, size: [90, 90], fill_value: [1, 2, 3]", "PadStride, stride: 32"),
    det(BIASED, "Resize, target_size: 50, max_size: 83", PERMUTE),
    seg("Resize, target_size: [56, 44], keep_ratio: true, size_divisor: 32"),
    seg("LimitLong, max_long: 70, min_long: 50"),
    det("Padding, target_size: [99, 99]", "ResizeByLong, long_size: 30").replace(
        "Preprocess:", "Deploy:\n  transforms:"
    ),
]
RECIPES = [
    *(read_settings("file", text.encode()) for text in SETTINGS),
    Recipe("RGB"),
    Recipe("BGR", (to_size((40, 50)), NormalizeStep(1, MEAN_PICTURE), CropStep((31, 31)))),
    Recipe("BGR", (to_size((20, 50)), NormalizeStep(1, MEAN_PICTURE))),
    Recipe("BGR", (NormalizeStep(1, MEAN_PICTURE),)),
]
SIZE_PORTS = [
    Port("im_info", FLOAT32, (None, 3)),
    Port("im_shape", FLOAT32, (None, 2)),
    Port("im_size", np.dtype("i4"), (None, 2)),
    Port("scale_factor", FLOAT32, (None, 2)),
]


def built_in(recipe, ports):
    """Runs a model that gives its inputs back."""
    g = Emitter()
    graph = g.finish([g.input(TensorType(port.dtype, (UNKNOWN,) * len(port.shape))) for port in ports])
    model = with_recipe(ImportedModel("model", "Paddle", graph, ports, ports, Counter(), 0), recipe)
    program = compile_for_tests(model.graph)
    assert [type(step) for step in program.steps] == [NativeStep]
    return link(program, machines()[-1])


def check(random, recipe, ports, sizes):
    run = built_in(recipe, ports)
    for number, size in enumerate(sizes):
        pixels, layout, picture = random_pixels(random, *size, PixelFormat(number % len(PixelFormat)))
        frame = recipe.prepare(picture)
        *tensors, placement = run(inputs_for(pixels, layout))
        for port, got, want in zip(ports, tensors, inputs_of(frame, ports).values(), strict=True):
            rounding = 4e-7 * np.abs(want).max(initial=1) * (port.name == "x")
            np.testing.assert_allclose(got, want, rtol=0, atol=rounding, err_msg=f"{port.name} at {layout}")
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_array_equal(
            placement, np.float32([*frame.scale[::-1], *frame.offset[::-1], *frame.resized[::-1]])
        )


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: "; ".join([recipe.channels, *map(str, recipe.steps)]))
def test_each_kind_of_recipe(random, recipe):
    sizes = [(1, 1), (40, 50), (3, 50), *random.integers(2, 140, (9, 2)).tolist()]
    check(random, recipe, (Port("x", FLOAT32, IMAGE), *SIZE_PORTS), sizes)


def test_bytes_with_their_channels_last(random):
    check(random, Recipe("RGB", (to_size((9, 7)),)), (Port("x", np.dtype("u1"), (1, 9, 7, 3)),), [(20, 30), (5, 4)])


def test_a_picture_that_is_smaller_than_its_crop_is_refused(random):
    run = built_in(Recipe("RGB", (CropStep((9, 7)),)), (Port("x", FLOAT32, IMAGE),))
    with pytest.raises(ShapeError, match="a picture of 20x8 has no centre of 7x9"):
        run(inputs_for(*random_pixels(random, 8, 20, PixelFormat.RGB)[:2]))
