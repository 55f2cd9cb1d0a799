"""PaddleSeg's `deploy.yaml`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from oarlock.pictures.recipe import Recipe
from oarlock.pictures.settings import fields
from oarlock.pictures.settings.fields import Steps
from oarlock.pictures.sizing import by_factor, in_multiples, to_long_side, to_short_side, to_size
from oarlock.pictures.steps import Pad


def read(settings: Mapping[str, Any]) -> Recipe:
    steps: Steps = []
    for entry in settings["transforms"]:
        steps += fields.build(_STEPS, entry["type"], {key: value for key, value in entry.items() if key != "type"})
    return Recipe("RGB", tuple(steps), segments=True)


def _resize(target_size: Any = 512, keep_ratio: bool = False, size_divisor: Any = None, interp: Any = 1) -> Steps:
    size, method = fields.width_first(target_size), fields.opencv_method(interp)
    resize = to_size(size, method)
    if keep_ratio:
        goal = f"fit in {resize.goal} either way up"
        resize = by_factor(goal, lambda *sides: min(max(size) / max(sides), min(size) / min(sides)), method)
    return [in_multiples(resize, fields.length(size_divisor), math.ceil) if size_divisor else resize]


def _limit_long(max_long: Any = None, min_long: Any = None) -> Steps:
    least, most = fields.length(min_long or 1), fields.length(max_long) if max_long else math.inf
    return [by_factor(f"a long side from {least} to {most}", lambda *x: min(max(*x, least), most) / max(x))]


def _padding(target_size: Any, im_padding_value: Any = 127.5, label_padding_value: int = 255) -> Steps:
    return [Pad(fields.width_first(target_size), fill=fields.numbers(im_padding_value))]


_STEPS: dict[str, Callable[..., Steps]] = {
    "LimitLong": _limit_long,
    "Normalize": lambda mean=0.5, std=0.5: [fields.normalize(1 / 255, mean, std)],
    "Padding": _padding,
    "Resize": _resize,
    "ResizeByLong": lambda long_size: [to_long_side(fields.length(long_size))],
    "ResizeByShort": lambda short_size: [to_short_side(fields.length(short_size))],
}
