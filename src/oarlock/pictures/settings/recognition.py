"""The `inference.yml` of PaddleClas and PaddleOCR, as PaddleX reads it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from PIL import Image

from oarlock.pictures.recipe import Channels, Recipe
from oarlock.pictures.resampling import Method
from oarlock.pictures.settings import fields
from oarlock.pictures.settings.fields import IMAGENET_MEAN, IMAGENET_STD, Steps
from oarlock.pictures.sizing import by_factor, in_multiples, to_long_side, to_short_side, to_size
from oarlock.pictures.steps import Crop, Normalize, Pad, Resize

PAGE_STRIDE = 32
LONGEST_PAGE = 4000
LONGEST_LINE = 3200

_ORDERS: dict[str, Channels] = {"rgb": "RGB", "bgr": "BGR", "gray": "grey"}
_PILLOW_METHODS = {method.name.lower(): method for method in Image.Resampling} | {"linear": Image.Resampling.BILINEAR}
_ON_LABELS = ("LabelEncode", "TableBoxEncode", "KeepKeys")
"""How the names end of the steps that prepare training labels, and leave the picture alone."""


def read(settings: Mapping[str, Any]) -> Recipe:
    channels: Channels = "RGB"
    steps: Steps = []
    for entry in settings["PreProcess"]["transform_ops"]:
        ((name, stated),) = entry.items()
        if not name.endswith(_ON_LABELS):
            steps += fields.build(_STEPS, name, stated or {})
        if name == "DecodeImage" and stated:
            order = stated.get("img_mode", "RGB" if stated.get("to_rgb", True) else "BGR")
            channels = fields.one_of(_ORDERS, order, "img_mode")
    after = settings.get("PostProcess") or {}
    characters = after.get("character_dict") if after.get("name") == "CTCLabelDecode" else None
    labels = fields.names(characters or (after.get("Topk") or {}).get("label_list"))
    return Recipe(channels, tuple(steps), labels, float(after.get("thresh", 0.5)))


def _resize(size: Any = None, resize_short: Any = None, interpolation: Any = None, backend: str = "cv2") -> Steps:
    methods: Mapping[Any, Method] = fields.one_of(
        {"cv2": fields.OPENCV_METHODS, "pil": _PILLOW_METHODS}, backend, "backend"
    )
    method = fields.one_of(methods, "linear" if interpolation is None else interpolation, "interpolation")
    if resize_short:
        return [to_short_side(fields.length(resize_short), method)]
    return [to_size(fields.width_first(size), method)]


def _normalize(
    scale: Any = 1 / 255, mean: Any = IMAGENET_MEAN, std: Any = IMAGENET_STD, order: str = "", channel_num: int = 3
) -> Steps:
    return [fields.normalize(scale, mean, std)]


def _resize_page(
    image_shape: Any = None, limit_side_len: Any = None, limit_type: Any = None, resize_long: Any = None
) -> Steps:
    if image_shape:
        return [to_size(fields.height_first(image_shape))]
    limit = fields.length(limit_side_len or resize_long or 736)
    factors: dict[str, tuple[str, Callable[..., float]]] = {
        "max": ("a long side of at most", lambda *sides: min(1, limit / max(sides))),
        "min": ("a short side of at least", lambda *sides: max(1, limit / min(sides))),
        "resize_long": ("a long side of", lambda *sides: limit / max(sides)),
    }
    goal, factor = fields.one_of(factors, limit_type or ("max" if resize_long else "min"), "limit_type")
    resize = by_factor(f"{goal} {limit}", lambda *x: min(factor(*x), LONGEST_PAGE / max(x)), rounding=int)
    return [in_multiples(resize, PAGE_STRIDE)]


def _resize_line(image_shape: Any, widest: int | None) -> Steps:
    size = fields.height_first(image_shape[1:])

    def rule(height: int, width: int) -> tuple[int, int]:
        wanted = size[0] * (width / height)
        return size[0], min(math.ceil(wanted), max(size[1], int(wanted)), widest or size[1])

    return [Resize(f"a height of {size[0]}", rule), Normalize(1 / 255, (0.5,), (0.5,)), Pad(size)]


_STEPS: dict[str, Callable[..., Steps]] = {
    "ClsResizeImg": lambda image_shape: _resize_line(image_shape, None),
    "CropImage": lambda size=224: [Crop(fields.width_first(size))],
    "DecodeImage": lambda img_mode="RGB", to_rgb=True, channel_first=False, backend="cv2": [],
    "DetResizeForTest": _resize_page,
    "NormalizeImage": _normalize,
    "PaddingTableImage": lambda size, pad_value=0: [Pad(fields.height_first(size), fill=fields.numbers(pad_value))],
    "RecResizeImg": lambda image_shape, eval_mode=True: _resize_line(image_shape, LONGEST_LINE),
    "ResizeImage": _resize,
    "ResizeTableImage": lambda max_len=488, resize_bboxes=True: [to_long_side(fields.length(max_len))],
    "ToCHWImage": list,
}
