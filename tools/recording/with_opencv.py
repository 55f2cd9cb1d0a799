"""Records a case with OpenCV 4, which runs the layers of several Caffe forks."""

from __future__ import annotations

import cv2
import numpy as np
from cases import CaffeCase, Recording


def as_in_caffe(table: np.ndarray) -> np.ndarray:
    """OpenCV pads detections with zeros and orders them by score. Caffe orders them by image and label first."""
    rows = table[0, 0][table[0, 0, :, 2] > 0]
    return rows[np.lexsort((-rows[:, 2], rows[:, 1], rows[:, 0]))][None, None]


def record(case: CaffeCase) -> Recording:
    prototxt, runs = case.declared(case.like or case.prototxt).encode(), []
    for inputs in case.runs:
        net = cv2.dnn.readNetFromCaffe(np.frombuffer(prototxt, np.uint8))
        for name, x in zip("xyz", inputs):
            net.setInput(x, name)
        result = net.forward()
        runs.append((inputs, [as_in_caffe(result) if "DetectionOutput" in case.prototxt else result]))
    return Recording({"model.prototxt": case.declared(case.prototxt).encode()}, runs)
