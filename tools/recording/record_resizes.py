"""Record how OpenCV resizes a picture, in tests/data/opencv_resizes.npz. Run it with a Python that has OpenCV."""

from pathlib import Path

import cv2
import numpy as np

METHODS = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC, "area": cv2.INTER_AREA}

picture = np.random.RandomState(0).randint(0, 256, (11, 17, 3)).astype(np.uint8)
results = {
    f"{name} {height} {width}": cv2.resize(picture, None, fx=width / 17, fy=height / 11, interpolation=method)
    for name, method in METHODS.items()
    for height, width in [(4, 7), (15, 20), (11 * 0.6, 17 * 0.6)]
}
np.savez_compressed(Path(__file__).parents[2] / "tests/data/opencv_resizes.npz", picture=picture, **results)
