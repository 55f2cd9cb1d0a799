"""Times the preprocessing of `export --picture` on one thread, beside OpenCV and NumPy doing the same.

python benchmarks/pictures.py
"""

from __future__ import annotations

import timeit
from collections import Counter
from typing import Any

import cv2
import numpy as np
from tables import print_heading, print_row, times

from oarlock.api.model import prepare
from oarlock.cli.pictures.built_in import with_recipe
from oarlock.cli.pictures.preprocessing import NormalizeStep
from oarlock.cli.pictures.recipe import Recipe
from oarlock.cli.pictures.settings.fields import IMAGENET_MEAN, IMAGENET_STD
from oarlock.cli.pictures.sizing import to_size
from oarlock.frontends import ImportedModel, Port
from oarlock.ir import FLOAT32, UNKNOWN, Array, TensorType
from oarlock.ops import Emitter
from oarlock.ops.pictures import PixelFormat
from oarlock.ops.resampling import Method

HEIGHT, WIDTH = 1080, 1920
GOALS: list[tuple[int, int, Method, int]] = [
    (224, 224, "linear", cv2.INTER_LINEAR),
    (544, 960, "linear", cv2.INTER_LINEAR),
    (640, 640, "cubic", cv2.INTER_CUBIC),
]
FORMATS = {
    PixelFormat.RGB: ((HEIGHT, WIDTH, 3), None),
    PixelFormat.RGBA: ((HEIGHT, WIDTH, 4), cv2.COLOR_RGBA2RGB),
    PixelFormat.NV21: ((HEIGHT * 3 // 2, WIDTH), cv2.COLOR_YUV2RGB_NV21),
}


def with_opencv(pixels: Array, conversion: int | None, size: tuple[int, int], interpolation: int) -> Array:
    """Each plane is scaled in place, which is quicker than NumPy's broadcasting over three channels."""
    resized = cv2.resize(
        pixels if conversion is None else cv2.cvtColor(pixels, conversion), size, None, 0, 0, interpolation
    )
    planes = np.empty((3, *resized.shape[:2]), np.float32)
    for plane, levels, mean, std in zip(planes, cv2.split(resized), IMAGENET_MEAN, IMAGENET_STD, strict=True):
        np.multiply(levels, np.float32(1 / 255 / std), out=plane)
        plane -= np.float32(mean / std)
    return planes


def least_ms(function: Any, *arguments: Any) -> float:
    return 1e3 * min(timeit.repeat(lambda: function(*arguments), number=1, repeat=20))


def main() -> None:
    cv2.setNumThreads(1)
    g, ports = Emitter(), (Port("x", FLOAT32, (1, 3, None, None)),)
    relay = ImportedModel("", "", g.finish([g.input(TensorType(FLOAT32, (UNKNOWN,) * 4))]), ports, ports, Counter(), 0)
    print_heading("The least of 20 runs, in ms", f"From {WIDTH}x{HEIGHT} to", "Format", "Oarlock", "OpenCV", "Speed")
    for height, width, method, interpolation in GOALS:
        steps = to_size((height, width), method), NormalizeStep(1 / 255, IMAGENET_MEAN, IMAGENET_STD)
        model = prepare(with_recipe(relay, Recipe("RGB", steps)), "native", threads=1)
        for format, (shape, conversion) in FORMATS.items():
            pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
            layout = np.empty((0, HEIGHT, WIDTH, pixels.strides[0], format), np.uint8)
            ours = least_ms(model.run, pixels.reshape(-1), layout)
            theirs = least_ms(with_opencv, pixels, conversion, (width, height), interpolation)
            print_row([f"{width}x{height}, {method}", format.name, ours, theirs, times(theirs / ours)])


if __name__ == "__main__":
    main()
