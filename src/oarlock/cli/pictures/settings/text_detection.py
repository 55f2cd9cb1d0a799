"""How PaddleX sizes a page for a text detector, and finds the lines in its map."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from oarlock.cli.pictures.preprocessing import NormalizeStep, ResizeStep
from oarlock.cli.pictures.recipe import Recipe
from oarlock.cli.pictures.settings import fields
from oarlock.cli.pictures.settings.fields import IMAGENET_MEAN, IMAGENET_STD, Steps
from oarlock.cli.pictures.sizing import by_factor, in_multiples, to_size
from oarlock.cli.pictures.text_lines import LineFinder
from oarlock.ir.reals import Real, larger, smaller

STRIDE = 32
LONGEST_PAGE = 4000
BOX_THRESHOLD = 0.6

_LIMITS = {
    **{f"PP-OCRv{n}_{size}_det": (960, "max") for n in (3, 4, 5) for size in ("mobile", "server")},
    **{f"PP-OCRv6_{size}_det": (960, "max") for size in ("tiny", "small", "medium")},
    **{f"PP-OCRv4_{size}_seal_det": (736, "min") for size in ("mobile", "server")},
}
"""By the model's name. For these, PaddleX takes no notice of the file's `limit_side_len` and `limit_type`."""


def resize_page(
    model: str | None,
    /,
    image_shape: Any = None,
    keep_ratio: bool = False,
    limit_side_len: Any = None,
    limit_type: Any = None,
    resize_long: Any = None,
) -> Steps:
    if image_shape:
        size = fields.height_first(image_shape)
        resize = _to_height(size[0]) if keep_ratio else to_size(size)
    elif model in _LIMITS:
        limit, kind = _LIMITS[model]
        resize = _to_limit(fields.length(resize_long or limit), kind)
    else:
        kind = limit_type or ("max" if resize_long else "min")
        resize = _to_limit(fields.length(limit_side_len or resize_long or 736), kind)
    return [replace(resize, tiny=STRIDE)]


def _to_height(size: int) -> ResizeStep:
    goal = f"a height of {size}"
    return ResizeStep(goal, lambda height, width: (size, (width * size / height / STRIDE).ceil() * STRIDE))


def _to_limit(limit: int, kind: Any) -> ResizeStep:
    factors: dict[str, tuple[str, Callable[..., Real]]] = {
        "max": ("a long side of at most", lambda *sides: smaller(1, limit / larger(*sides))),
        "min": ("a short side of at least", lambda *sides: larger(1, limit / smaller(*sides))),
        "resize_long": ("a long side of", lambda *sides: limit / larger(*sides)),
    }
    goal, factor = fields.one_of(factors, kind, "limit_type")
    wanted = by_factor(goal, factor, rounding=Real.floor)
    capped = by_factor(goal, lambda *sides: LONGEST_PAGE / larger(larger(*sides), LONGEST_PAGE), rounding=Real.floor)
    return in_multiples(ResizeStep(f"{goal} {limit}", lambda *x: capped.rule(*map(Real.of, wanted.rule(*x)))), STRIDE)


def line_finder(stated: Mapping[str, Any]) -> LineFinder:
    return LineFinder(
        float(stated.get("thresh", 0.3)),
        float(stated.get("unclip_ratio", 2)),
        fields.length(stated.get("max_candidates", 1000)),
        bool(stated.get("use_dilation")),
        fields.one_of({"fast": False, "slow": True}, stated.get("score_mode", "fast"), "score_mode"),
        fields.one_of({"quad": False, "poly": True}, stated.get("box_type", "quad"), "box_type"),
    )


def usual_recipe(has_size: bool) -> Recipe:
    """PaddleOCR's, for the detectors that it published without a settings file."""
    steps = (
        *([] if has_size else resize_page(None, resize_long=960)),
        NormalizeStep(1 / 255, IMAGENET_MEAN, IMAGENET_STD),
    )
    return Recipe("BGR", steps, threshold=BOX_THRESHOLD, lines=LineFinder())
