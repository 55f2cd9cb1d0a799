"""Resizing from bytes. Its reference is what `run` calls, and levels must be the same to the bit."""

import numpy as np
import pytest
from graphs import build_graph, check_native, natively
from PIL import Image
from pixels import inputs_for, random_pixels

from oarlock import ops
from oarlock.cli.pictures.reading import _on_white
from oarlock.ir import ShapeError
from oarlock.ir.reals import Real
from oarlock.ops.pictures import PixelFormat
from oarlock.ops.resampling import PillowFilter

METHODS = ["nearest", "linear", "cubic", "area", "lanczos", *PillowFilter]


def resizing(g, wanted, rounds):
    """The canvas, and the wanted size in thirds, are the sizes of an empty tensor."""

    def calculate(height, width, down, across):
        return height, width, (Real.of(down) / 3).bits, (Real.of(across) / 3).bits, rounds

    return g.apply(ops.Calculate(calculate), g.sizes(wanted, 1))


def reading(channels, method, rounds=True):
    def build(g, pixels, layout, wanted):
        return g.apply(ops.ReadPicture(channels, method), pixels, g.sizes(layout, 1), resizing(g, wanted, rounds))

    return build


def random_run(random, format, margin=0):
    size = random.integers(1, random.choice([4, 40, 90], 2))
    pixels, layout, _ = random_pixels(random, *size.tolist(), format)
    wanted = np.empty((0, *size + margin, *random.integers(3, random.choice([12, 150], 2))), np.uint8)
    return [*inputs_for(pixels, layout), wanted]


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_each_method(random, method):
    runs = [random_run(random, format) for format in [*PixelFormat] * 2]
    check_native(reading("RGB", method), *runs, compare=np.testing.assert_array_equal)


@pytest.mark.parametrize(("channels", "method"), [("BGR", "linear"), ("grey", "linear"), ("grey", "area")])
def test_other_channels_on_a_canvas(random, channels, method):
    runs = [random_run(random, format, margin) for format in PixelFormat for margin in (0, 5)]
    check_native(reading(channels, method), *runs, compare=np.testing.assert_array_equal)


@pytest.mark.parametrize("method", ["linear", PillowFilter.BICUBIC], ids=str)
@pytest.mark.parametrize("rounds", [False, True])
def test_a_second_resize(random, method, rounds):
    def build(g, pixels, layout, wanted, again):
        x = reading("RGB", "linear", rounds)(g, pixels, layout, wanted)
        return g.divide(g.apply(ops.ResizePicture(method), x, resizing(g, again, rounds)), 255)

    runs = [random_run(random, PixelFormat.RGB) for _ in range(4)]
    again = ([0, *(round(n / 3) for n in run[2].shape[3:]), *random.integers(3, 99, 2)] for run in runs)
    check_native(build, *([*run, np.empty(shape, np.uint8)] for run, shape in zip(runs, again, strict=True)))


def test_each_level_at_each_opacity_is_put_on_white_as_pillow_does():
    given = np.moveaxis(np.indices((256, 256), np.uint8), 0, -1)[..., [0, 0, 0, 1]].copy()
    inputs = [*inputs_for(given.reshape(-1), (256, 256, 1024, PixelFormat.RGBA)), np.empty((0, 256, 256, 768, 768))]
    (got,) = natively(build_graph(reading("RGB", "linear"), inputs))(inputs)
    np.testing.assert_array_equal(got[0].transpose(1, 2, 0), _on_white(Image.fromarray(given)))


@pytest.mark.parametrize(
    ("size", "layout", "cause"),
    [
        (29, (2, 4, 18, PixelFormat.RGB), "needs 30 bytes"),
        (99, (2, 4, 15, PixelFormat.RGBA), "stride is 15"),
        (99, (3, 3, 3, PixelFormat.NV21), "stride is 3"),
        (19, (3, 3, 4, PixelFormat.NV21), "needs 20 bytes"),
        (99, (2, 4, 18, len(PixelFormat)), "no format"),
        (99, (0, 4, 18, PixelFormat.RGB), "4x0"),
        (99, (2**23, 1, 3, PixelFormat.RGB), "can't resize"),
        (99, (2**10, 1, 2**45, PixelFormat.GREY), "needs"),
    ],
)
def test_a_layout_that_the_bytes_do_not_have_is_refused(size, layout, cause):
    inputs = [*inputs_for(np.zeros(size, np.uint8), layout), np.empty((0, *layout[:2], 9, 9), np.uint8)]
    with pytest.raises(ShapeError, match=cause):
        natively(build_graph(reading("RGB", "linear"), inputs))(inputs)
