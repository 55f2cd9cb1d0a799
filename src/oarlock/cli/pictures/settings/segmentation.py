"""PaddleSeg's `deploy.yaml`, and the `inference.yml` of PaddleX's segmenters."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from oarlock.cli.pictures.preprocessing import PadStep
from oarlock.cli.pictures.recipe import Recipe
from oarlock.cli.pictures.settings import fields
from oarlock.cli.pictures.settings.fields import Steps
from oarlock.cli.pictures.sizing import by_factor, in_multiples, to_fit, to_long_side, to_short_side, to_size
from oarlock.ir.reals import Real, larger, smaller

ANOMALY_MODEL, ANOMALY_THRESHOLD = "STFPM", 0.01


def read(settings: Mapping[str, Any]) -> Recipe:
    model = fields.model_name(settings)
    table = _STEPS if model in (None, ANOMALY_MODEL) else _PADDLEX_STEPS
    steps: Steps = []
    for entry in settings["Deploy"]["transforms"]:
        steps += fields.build(table, entry["type"], {key: value for key, value in entry.items() if key != "type"})
    return Recipe("RGB", tuple(steps), threshold=ANOMALY_THRESHOLD if model == ANOMALY_MODEL else 0.5, output="mask")


def _resize(target_size: Any = 512, keep_ratio: bool = False, size_divisor: Any = None, interp: Any = 1) -> Steps:
    if target_size in (-1, [-1, -1]):
        return []
    resize = (to_fit if keep_ratio else to_size)(fields.width_first(target_size), fields.opencv_method(interp))
    return [in_multiples(resize, fields.length(size_divisor), Real.ceil) if size_divisor else resize]


def _limit_long(max_long: Any = None, min_long: Any = None) -> Steps:
    least, most = fields.length(min_long or 1), fields.length(max_long) if max_long else math.inf
    goal = f"a long side from {least} to {most}"
    return [by_factor(goal, lambda *sides: smaller(larger(larger(*sides), least), most) / larger(*sides))]


def _padding(target_size: Any, im_padding_value: Any = 127.5, label_padding_value: int = 255) -> Steps:
    return [PadStep(fields.width_first(target_size), fill=fields.numbers(im_padding_value))]


_STEPS: dict[str, Callable[..., Steps]] = {
    "LimitLong": _limit_long,
    "Normalize": lambda mean=0.5, std=0.5: [fields.normalize(1 / 255, mean, std)],
    "Padding": _padding,
    "Resize": _resize,
    "ResizeByLong": lambda long_size: [to_long_side(fields.length(long_size))],
    "ResizeByShort": lambda short_size: [to_short_side(fields.length(short_size))],
}
_PADDLEX_STEPS = _STEPS | {"Resize": partial(_resize, target_size=-1, keep_ratio=True, size_divisor=32)}
