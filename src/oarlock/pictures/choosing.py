"""Settles a model's recipe: from the user's wishes, or else from its settings file, or else from the model itself."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oarlock.api.sample import fits
from oarlock.errors import InputError
from oarlock.formats.files import read_file
from oarlock.frontends import ImportedModel, Port
from oarlock.ir import Array
from oarlock.pictures.recipe import Channels, Recipe, has_channels_last, inputs_of, picture_port
from oarlock.pictures.resampling import Method
from oarlock.pictures.settings import FILE_NAMES, read_settings
from oarlock.pictures.sizing import by_factor, in_multiples, to_size
from oarlock.pictures.steps import Crop, Frame, Normalize, Pad, Resize, Step

USUAL_STRIDE = 32


@dataclass(frozen=True)
class Wishes:
    """None leaves a choice open."""

    size: tuple[int | None, int | None] | None = None
    """A side that is None keeps the proportions."""
    channels: Channels | None = None
    scale: float | None = None
    mean: tuple[float, ...] | Array | None = None
    std: tuple[float, ...] | None = None
    config: Path | None = None
    no_config: bool = False

    @property
    def changes_pixels(self) -> bool:
        return bool(self.size or self.channels) or self.changes_levels

    @property
    def changes_levels(self) -> bool:
        return any(wish is not None for wish in (self.scale, self.mean, self.std))


def choose_recipe(model: ImportedModel, wishes: Wishes) -> tuple[Recipe, str | None]:
    """Also gives the path of the settings file that it follows."""
    port, is_caffe = picture_port(model.inputs), model.format == "Caffe"
    channel_count, *sides = _declared(port)
    path, stated = _stated(model, wishes)
    recipe = stated or Recipe("BGR" if is_caffe else "RGB", (Normalize(1 if is_caffe else 1 / 255),))
    steps = _with_levels(list(recipe.steps), wishes) if wishes.changes_levels else list(recipe.steps)
    if wishes.size or not any(isinstance(step, Resize | Crop) for step in steps):
        method: Method = next((step.method for step in steps if isinstance(step, Resize)), "linear")
        resize = [replace(step, method=method) for step in _resize(model, *(wishes.size or sides))]
        steps = [*resize, *(step for step in steps if not (wishes.size and _sets_size(step)))]
    channels: Channels = "grey" if channel_count == 1 else wishes.channels or recipe.channels
    return replace(recipe, channels=channels, steps=tuple(steps)), path if stated else None


def _declared(port: Port) -> list[int | None]:
    """Channels, height and width."""
    return [port.shape[axis] if port.ranked else None for axis in ((3, 1, 2) if has_channels_last(port) else (1, 2, 3))]


def _stated(model: ImportedModel, wishes: Wishes) -> tuple[str | None, Recipe | None]:
    if wishes.no_config:
        return None, None
    if wishes.config is None:
        found = model.read_beside(*FILE_NAMES)
        return (found[0], read_settings(*found)) if found else (None, None)
    if not (recipe := read_settings(str(wishes.config), read_file(wishes.config, "program_bytes"))):
        raise InputError(f"{wishes.config} has none of the keys PreProcess, Preprocess and Deploy")
    return str(wishes.config), recipe


def _sets_size(step: Step) -> bool:
    return isinstance(step, Resize | Crop) or (isinstance(step, Pad) and any(step.size))


def _resize(model: ImportedModel, height: int | None, width: int | None) -> list[Resize]:
    if height and width:
        return [to_size((height, width))]
    goal = f"a height of {height}" if height else f"a width of {width}" if width else "its own size"
    resize = by_factor(goal, lambda down, across: height / down if height else width / across if width else 1)
    if _needs_multiples(model, height, width):
        return [in_multiples(resize, USUAL_STRIDE)]
    return [resize] if height or width else []


def _needs_multiples(model: ImportedModel, height: int | None, width: int | None) -> bool:
    """A feature pyramid's levels only fit together if each halving is exact."""

    def accepts(side: int) -> bool:
        size, channels = (height or side, width or side), _declared(picture_port(model.inputs))[0] or 3
        inputs = inputs_of(Frame(np.zeros((*size, channels), np.uint8), size, size), model.inputs)
        return fits(model, [x.shape for x in inputs.values()])

    return not accepts(10 * USUAL_STRIDE + 1) and accepts(10 * USUAL_STRIDE)


def _with_levels(steps: list[Step], wishes: Wishes) -> list[Step]:
    """A mean is written either in a picture's own levels, as for Caffe and OpenCV, or in fractions, as for Paddle."""
    place = next((index for index, step in enumerate(steps) if isinstance(step, Normalize)), len(steps))
    old = next((step for step in steps if isinstance(step, Normalize)), Normalize())
    mean, std = old.mean if wishes.mean is None else wishes.mean, wishes.std or old.std
    in_levels = np.abs(mean).max() > 1
    if wishes.scale:
        scale = wishes.scale
    elif max(wishes.std or (1,)) > 1 or (in_levels and min(std) >= 1):
        scale = 1
    elif (wishes.mean is not None and np.any(mean)) or (min(wishes.std or (1,)) < 1 and not in_levels):
        scale = 1 / 255
    else:
        scale = old.scale
    if in_levels:
        mean = tuple(level * scale for level in mean) if isinstance(mean, tuple) else mean * scale
    return [*steps[:place], Normalize(scale, mean, std), *steps[place + 1 :]]
