"""PaddleDetection's `infer_cfg.yml`, of Paddle 1 and later, and the `inference.yml` of PaddleX's detectors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from oarlock.cli.pictures.preprocessing import NormalizeStep, PadStep, ResizeStep, Step
from oarlock.cli.pictures.recipe import Recipe
from oarlock.cli.pictures.settings import fields
from oarlock.cli.pictures.settings.fields import IMAGENET_MEAN, IMAGENET_STD, Steps
from oarlock.cli.pictures.sizing import by_factor, to_fit, to_size
from oarlock.errors import UnsupportedError
from oarlock.ir.reals import Real, choose, larger, smaller
from oarlock.ops.pictures import Channels
from oarlock.ops.resampling import Method, PillowFilter


def read(settings: Mapping[str, Any]) -> Recipe:
    for key in ("layout_nms", "layout_unclip_ratio", "layout_merge_bboxes_mode"):
        if settings.get(key):
            raise UnsupportedError(f"Oarlock doesn't know the setting {key!r}")
    table = _PADDLEX_STEPS if fields.model_name(settings) else _STEPS
    channels: Channels = "RGB"
    steps: Steps = []
    for entry in settings["Preprocess"]:
        stated = {key: value for key, value in entry.items() if key != "type"}
        steps += fields.build(_PADDLE1_STEPS if "max_size" in stated else table, entry["type"], stated)
        if stated.get("to_bgr"):
            channels, steps = "BGR", list(map(_for_reversed_channels, steps))
    labels, threshold = fields.names(settings.get("label_list")), float(settings.get("draw_threshold", 0.5))
    return Recipe(channels, tuple(steps), labels, threshold)


def _for_reversed_channels(step: Step) -> Step:
    if isinstance(step, NormalizeStep):
        return replace(step, mean=step.mean[::-1], std=step.std[::-1])
    return replace(step, fill=step.fill[::-1]) if isinstance(step, PadStep) else step


def _within(short: int, long: int, method: Method) -> ResizeStep:
    def factor(*sides: Real) -> Real:
        wanted = short / smaller(*sides)
        return choose((wanted * larger(*sides)).round() <= long, wanted, long / larger(*sides))

    return by_factor(f"a short side of {short}, or a long one of {long}", factor, method, rounding=Real.of)


def _resize(target_size: Any, keep_ratio: bool = True, interp: Any = 1) -> Steps:
    size, method = fields.height_first(target_size), fields.opencv_method(interp)
    return [_within(min(size), max(size), method) if keep_ratio else to_size(size, method)]


def _paddlex_resize(target_size: Any, keep_ratio: bool = False, interp: Any = 2) -> Steps:
    return [(to_fit if keep_ratio else to_size)(fields.height_first(target_size), fields.opencv_method(interp))]


def _paddlex_normalize(
    mean: Any = IMAGENET_MEAN, std: Any = IMAGENET_STD, is_scale: bool = True, norm_type: Any = None
) -> Steps:
    """Unlike PaddleDetection, it applies the mean and the std whatever `norm_type` says."""
    return _normalize(mean, std, is_scale)


def _paddle1_resize(
    target_size: Any,
    max_size: int,
    use_cv2: bool = True,
    image_shape: Any = None,
    interp: Any = 1,
    resize_box: bool = False,
) -> Steps:
    method = fields.opencv_method(interp) if use_cv2 else PillowFilter(interp)
    if not max_size:
        return [to_size(fields.height_first(target_size), method)]
    resize = _within(fields.length(target_size), fields.length(max_size), method)
    return [resize, PadStep(fields.height_first(max_size))] if image_shape else [resize]


def _normalize(
    mean: Any, std: Any, is_scale: bool = True, norm_type: Any = "mean_std", is_channel_first: bool = False
) -> Steps:
    centres = fields.one_of({"mean_std": True, "none": False, None: False}, norm_type, "norm_type")
    return [fields.normalize(1 / 255 if is_scale else 1, mean if centres else 0, std if centres else 1)]


def _permute(to_bgr: bool = False, channel_first: bool = True) -> Steps:
    if not channel_first:
        raise UnsupportedError("Oarlock doesn't know the step 'Permute' without channel_first")
    return []


def _pad(size: Any, fill_value: Any = 114) -> Steps:
    return [PadStep(fields.height_first(size), fill=fields.numbers(fill_value))]


def _pad_stride(stride: int = 0) -> Steps:
    return [PadStep(multiple=fields.length(stride))] if stride > 0 else []


_STEPS: dict[str, Callable[..., Steps]] = {
    "Normalize": _normalize,
    "NormalizeImage": _normalize,
    "Pad": _pad,
    "PadStride": _pad_stride,
    "Permute": _permute,
    "Resize": _resize,
}
_PADDLE1_STEPS = _STEPS | {"Resize": _paddle1_resize}
_PADDLEX_STEPS: dict[str, Callable[..., Steps]] = {
    **_STEPS,
    "NormalizeImage": _paddlex_normalize,
    "Pad": partial(_pad, fill_value=127.5),
    "PadStride": partial(_pad_stride, stride=32),
    "Resize": _paddlex_resize,
}
