"""SSD's default boxes. They depend on shapes alone."""

from __future__ import annotations

import itertools
import math

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.caffe.layer import Layer, imports
from oarlock.frontends.caffe.message import Message
from oarlock.ir import FLOAT32, Value
from oarlock.ops import Emitter, PriorShape

_SAME_RATIO = 1e-6
_MOST_DENSE_BOXES = 2**16


def positive_numbers(parameters: Message, name: str) -> list[float]:
    numbers = parameters.all(name, float)
    if not all(0 < np.float32(number) < math.inf for number in numbers):
        raise ModelError(f"{name} must be positive and fit a float, but is {numbers}")
    return numbers


def _pair(parameters: Message, both: str, stem: str) -> tuple[float, float] | None:
    """A setting across and down, which is given for both or for each."""
    numbers = positive_numbers(parameters, both) * 2
    numbers += positive_numbers(parameters, f"{stem}_w") + positive_numbers(parameters, f"{stem}_h")
    if len(numbers) not in (0, 2):
        raise ModelError(f"it takes either {both}, or {stem}_h and {stem}_w")
    return (numbers[0], numbers[1]) if numbers else None


def _ratios(parameters: Message) -> list[float]:
    ratios, flip = [1.0], parameters.get("flip", True)
    for ratio in positive_numbers(parameters, "aspect_ratio"):
        if all(abs(ratio - known) >= _SAME_RATIO for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    return ratios


def _stretched(size: float, ratio: float) -> PriorShape:
    return PriorShape(size * math.sqrt(ratio), size / math.sqrt(ratio))


def _shapes(parameters: Message) -> list[PriorShape]:
    ratios = _ratios(parameters)
    least, most = positive_numbers(parameters, "min_size"), positive_numbers(parameters, "max_size")
    if not least:  # OpenCV's form lists the boxes.
        widths, heights = positive_numbers(parameters, "width"), positive_numbers(parameters, "height")
        if not (widths or "fixed_size" in parameters) or len(widths) != len(heights):
            raise ModelError("it needs a min_size, or a height for each width")
        return list(map(PriorShape, widths, heights))
    if most and (len(most) != len(least) or any(a >= b for a, b in zip(least, most, strict=True))):
        raise ModelError(f"max_size {most} must have a larger size for each min_size of {least}")
    shapes = []
    for index, size in enumerate(least):
        squares = [size, math.sqrt(size * most[index])] if most else [size]
        shapes += [PriorShape(side, side) for side in squares]
        shapes += [_stretched(size, ratio) for ratio in ratios[1:]]
    return shapes


def _dense_corners(parameters: Message) -> list[tuple[float, float, float, float]]:
    """FaceBoxes tiles a square of each fixed size with boxes, whole pixels apart. These lie around the origin."""
    sizes, densities = ([int(x) for x in positive_numbers(parameters, name)] for name in ("fixed_size", "density"))
    if len(sizes) != len(densities) or 0 in sizes + densities:
        raise ModelError("it takes a density for each fixed_size, and both must be 1 or more")
    ratios, corners = positive_numbers(parameters, "fixed_ratio") or _ratios(parameters), []
    if len(ratios) * sum(density**2 for density in densities) > _MOST_DENSE_BOXES:
        raise UnsupportedError(f"its densities give a cell more than {_MOST_DENSE_BOXES} boxes")
    for (size, density), ratio in itertools.product(zip(sizes, densities, strict=True), ratios):
        width, height, _ = _stretched(size, ratio)
        shifts = [(index + 0.5) * (size // density) - size // 2 for index in range(density)]
        corners += [(x - width / 2, y - height / 2, x + width / 2, y + height / 2) for y in shifts for x in shifts]
    return corners


def _centres(parameters: Message) -> list[tuple[float, float]]:
    """TextBoxes repeats each box at several places in its cell."""
    across, down = parameters.all("offset_w", float), parameters.all("offset_h", float)
    if len(across) != len(down) or (across and "offset" in parameters):
        raise ModelError("it takes either offset, or an offset_h for each offset_w")
    return list(zip(across, down, strict=True)) or [(parameters.get("offset", 0.5),) * 2]


@imports("PriorBox")
def prior_box(g: Emitter, layer: Layer) -> Value:
    """[1, 2, 4 * boxes]: the corners in fractions of the image, and their variances."""
    parameters = layer.parameters("prior_box_param")
    stated = _pair(parameters, "img_size", "img")
    x, image = layer.exactly(1, 2)[0] if stated else layer.exactly(2)[0], layer.bottoms[-1]
    image_size = g.integers([int(side) for side in stated[::-1]]) if stated else g.sizes(image, 2)
    steps, centres, extents = _pair(parameters, "step", "step"), _centres(parameters), g.take(image_size, [1, 0, 1, 0])

    def placed(*shapes: PriorShape) -> Value:
        each = [g.apply(ops.Priors(shapes, steps, at, FLOAT32), g.sizes(x, 2), image_size) for at in centres]
        return g.concat(3, *each) if len(each) > 1 else each[0]

    parts = [placed(*shapes)] if (shapes := _shapes(parameters)) else []
    if corners := _dense_corners(parameters):
        if len(centres) > 1:
            raise ModelError("it takes either fixed_size, or several offsets")
        dense = g.add(placed(PriorShape(0, 0)), g.constant(corners, FLOAT32))
        # Even without `clip`, none of these reaches past the image.
        lowest, beyond = (g.constant(ends, FLOAT32) for ends in ([0, 0, -math.inf, -math.inf], [math.inf] * 2 + [0, 0]))
        parts.insert(0, g.clip(dense, lowest, g.add(g.cast(extents, FLOAT32), beyond)))
    boxes = g.reshape(g.concat(2, *parts) if len(parts) > 1 else parts[0], [1, 1, -1, 4])
    boxes = g.divide(boxes, g.cast(extents, FLOAT32))
    boxes = g.clip(boxes, 0, 1) if parameters.get("clip", False) else boxes
    if len(variances := positive_numbers(parameters, "variance") or [0.1]) not in (1, 4):
        raise ModelError(f"it takes 1 or 4 variances, but has {variances}")
    spread = g.expand(g.constant(variances, FLOAT32), g.shape(boxes))
    return g.apply(ops.Flatten(2), g.concat(1, boxes, spread))
