"""The `inference.yml` of PaddleClas and PaddleOCR, as PaddleX reads it."""

from __future__ import annotations

import string
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from oarlock.cli.pictures.preprocessing import CropStep, NormalizeStep, PadStep, ResizeStep
from oarlock.cli.pictures.recipe import Recipe
from oarlock.cli.pictures.settings import fields, text_detection
from oarlock.cli.pictures.settings.fields import IMAGENET_MEAN, IMAGENET_STD, Steps
from oarlock.cli.pictures.sizing import to_long_side, to_short_side, to_size
from oarlock.ir import Dim, maximum, minimum
from oarlock.ir.reals import Real
from oarlock.ops.pictures import Channels
from oarlock.ops.resampling import Method, PillowFilter

LONGEST_LINE = 3200
RIGHT_TO_LEFT_MODELS = ("arabic_PP-OCRv3_mobile_rec", "arabic_PP-OCRv5_mobile_rec")

_ORDERS: dict[str, Channels] = {"rgb": "RGB", "bgr": "BGR", "gray": "grey"}
_PILLOW_METHODS = {method.name.lower(): method for method in PillowFilter}
_PILLOW_METHODS |= {"linear": PillowFilter.BILINEAR, "lanczos4": PillowFilter.LANCZOS}
_ON_LABELS = ("LabelEncode", "TableBoxEncode", "KeepKeys")
"""How the names end of the steps that prepare training labels, and leave the picture alone."""


def read(settings: Mapping[str, Any]) -> Recipe:
    model, after = fields.model_name(settings), settings.get("PostProcess") or {}
    table = _STEPS | {"DetResizeForTest": partial(text_detection.resize_page, model)}
    if model and "NormalizeFeatures" in after:
        table |= {"ResizeImage": lambda **stated: _resize(stated.get("size"), stated.get("resize_short"))}
    if model and "MultiLabelThreshOutput" in after:
        table |= {"CropImage": lambda size=None: []}
    channels: Channels = "RGB"
    steps: Steps = []
    for entry in settings["PreProcess"]["transform_ops"]:
        ((name, stated),) = entry.items()
        if not name.endswith(_ON_LABELS):
            steps += fields.build(table, name, stated or {})
        if name == "DecodeImage" and stated:
            order = stated.get("img_mode", "RGB" if stated.get("to_rgb", True) else "BGR")
            channels = fields.one_of(_ORDERS, order, "img_mode")
    return _with_results(Recipe(channels, tuple(steps)), after, model)


def _with_results(recipe: Recipe, after: Mapping[str, Any], model: str | None) -> Recipe:
    match after:
        case {"name": "DBPostProcess"}:
            threshold = float(after.get("box_thresh", text_detection.BOX_THRESHOLD))
            return replace(recipe, threshold=threshold, lines=text_detection.line_finder(after))
        case {"name": "CTCLabelDecode"}:
            characters = fields.names(after.get("character_dict") or string.digits + string.ascii_lowercase)
            is_reversed = model in RIGHT_TO_LEFT_MODELS
            return replace(recipe, labels=characters, output="right-to-left text" if is_reversed else None)
        case {"MultiLabelThreshOutput": stated}:
            labels = fields.names(stated.get("label_list"))
            return replace(recipe, labels=labels, threshold=float(stated.get("threshold", 0.5)), output="labels")
        case {"NormalizeFeatures": _}:
            return replace(recipe, output="features")
    labels = fields.names((after.get("Topk") or {}).get("label_list"))
    return replace(recipe, labels=labels, threshold=float(after.get("thresh", 0.5)))


def _resize(
    size: Any = None,
    resize_short: Any = None,
    interpolation: Any = None,
    backend: str = "cv2",
    return_numpy: bool = True,
) -> Steps:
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


def _resize_line(image_shape: Any, widest: int | None) -> Steps:
    size = fields.height_first(image_shape[1:])

    def rule(height: Real, width: Real) -> tuple[Dim, Dim]:
        wanted = width / height * size[0]
        return size[0], minimum(minimum(wanted.ceil(), maximum(size[1], wanted.floor())), widest or size[1])

    return [ResizeStep(f"a height of {size[0]}", rule), NormalizeStep(1 / 255, (0.5,), (0.5,)), PadStep(size)]


_STEPS: dict[str, Callable[..., Steps]] = {
    "ClsResizeImg": lambda image_shape: _resize_line(image_shape, None),
    "CropImage": lambda size=224: [CropStep(fields.width_first(size))],
    "DecodeImage": lambda img_mode="RGB", to_rgb=True, channel_first=False, backend="cv2": [],
    "NormalizeImage": _normalize,
    "PaddingTableImage": lambda size=488, pad_value=0: [
        PadStep(fields.height_first(size), fill=fields.numbers(pad_value))
    ],
    "RecResizeImg": lambda image_shape, eval_mode=True, infer_mode=True: _resize_line(image_shape, LONGEST_LINE),
    "ResizeImage": _resize,
    "ResizeTableImage": lambda max_len=488, resize_bboxes=True, infer_mode=True: [to_long_side(fields.length(max_len))],
    "ToCHWImage": list,
}
