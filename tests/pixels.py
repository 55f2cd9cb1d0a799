"""Pictures in each format that an export takes, with what a viewer shows of them."""

import numpy as np
from PIL import Image

from oarlock.cli.pictures.reading import _on_white
from oarlock.ops.pictures import PixelFormat


def random_pixels(random, height, width, format):
    """The bytes, which end with the last pixel; the height, width, stride and format; and the picture."""
    if format == PixelFormat.NV21:
        rows = random.integers(0, 256, (height + (height + 1) // 2, width + width % 2), np.uint8)
        v, u = (rows[height:, half::2].repeat(2, 0).repeat(2, 1)[:height, :width] - 128.0 for half in (0, 1))
        shifts = np.stack([22987 * v, -11698 * v - 5636 * u, 29049 * u], -1) / 2**14  # OpenCV's, for YCrCb.
        shown = np.floor(rows[:height, :width, None] + shifts + 0.5).clip(0, 255).astype(np.uint8)
    else:
        channels = 1 if format == PixelFormat.GREY else len(format.name)
        given = random.integers(0, 256, (height, width, channels), np.uint8)
        rows, order = given.reshape(height, -1), [format.name.index(x) for x in "RGBA" if x in format.name]
        shown = given[..., 0] if format == PixelFormat.GREY else given[..., order]
    spare = int(random.choice([0, 1, 13]))
    pixels = np.pad(rows, [(0, 0), (0, spare)], constant_values=99).reshape(-1)[: -spare or None].copy()
    return pixels, (height, width, rows.shape[1] + spare, int(format)), _on_white(Image.fromarray(shown))


def inputs_for(pixels, layout):
    return [pixels, np.empty((0, *layout), np.uint8)]
