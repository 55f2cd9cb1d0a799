"""Writes a plain recipe as an `inference.yml`."""

from __future__ import annotations

from typing import Any

import yaml

from oarlock.cli.pictures.preprocessing import CropStep, NormalizeStep, Placement, ResizeStep, Step
from oarlock.cli.pictures.recipe import Recipe


def settings_text(recipe: Recipe) -> bytes | None:
    """None if the file has no words for it, as for a mean picture."""
    entries = list(map(_entry, recipe.steps))
    if None in entries or recipe.lines or recipe.output:
        return None
    decode = {"DecodeImage": {"img_mode": "GRAY" if recipe.channels == "grey" else recipe.channels}}
    settings = {"PreProcess": {"transform_ops": [decode, *entries, {"ToCHWImage": None}]}}
    return yaml.safe_dump(settings, encoding="utf-8", default_flow_style=None)


def _entry(step: Step) -> dict[str, Any] | None:
    match step:
        case ResizeStep(method="linear"):
            size, other = (step.place(Placement.of(*given)).size for given in ((100, 300), (500, 200)))
            return {"ResizeImage": {"size": list(size[::-1])}} if size == other else None
        case CropStep(size=size):
            return {"CropImage": {"size": list(size[::-1])}}
        case NormalizeStep(scale=scale, mean=tuple(mean), std=std):
            return {"NormalizeImage": {"scale": float(scale), "mean": [*map(float, mean)], "std": [*map(float, std)]}}
    return None
