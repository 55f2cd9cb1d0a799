"""Settles a model's recipe: from the user's wishes, or else from its settings file, or else from the model itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.api.sample import fits
from oarlock.api.settings_files import FILE_NAMES
from oarlock.cli.pictures import data_layers, model_kind
from oarlock.cli.pictures.preprocessing import CropStep, Frame, NormalizeStep, PadStep, Placement, ResizeStep, Step
from oarlock.cli.pictures.recipe import Output, Recipe, has_channels_last, inputs_of, picture_port
from oarlock.cli.pictures.settings import read_settings, text_detection
from oarlock.cli.pictures.sizing import by_factor, in_multiples, to_size
from oarlock.errors import InputError
from oarlock.formats.files import read_file
from oarlock.frontends import ImportedModel, Port
from oarlock.frontends.imported import Transform
from oarlock.ir import Array
from oarlock.ops.pictures import Channels
from oarlock.ops.resampling import Method

USUAL_STRIDE = 32


@dataclass(frozen=True)
class PictureFlags:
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


class Choice(NamedTuple):
    recipe: Recipe
    basis: str | None = None
    """What it follows, in words. None for a guess."""
    config: str | None = None
    """The path of that, if it is a settings file."""


def choose_recipe(model: ImportedModel, flags: PictureFlags) -> Choice:
    port = picture_port(model.inputs)
    channel_count, *sides = _declared(port)
    channel_count = channel_count or _channel_count(model)
    choice = _with_flagged_levels(model, flags, channel_count, any(sides))
    recipe, steps = choice.recipe, list(choice.recipe.steps)
    if flags.size or not any(isinstance(step, ResizeStep | CropStep) for step in steps):
        if recipe.output == "picture" and model_kind.is_image_to_image(model, channel_count):
            sides = [None, None]  # The declared size would only distort the result.
        method: Method = next((step.method for step in steps if isinstance(step, ResizeStep)), "linear")
        resize = [replace(step, method=method) for step in _resize(model, channel_count, *(flags.size or sides))]
        steps = [*resize, *(step for step in steps if not (flags.size and _sets_size(step)))]
    channels: Channels = "grey" if channel_count == 1 else flags.channels or recipe.channels
    return choice._replace(recipe=replace(recipe, channels=channels, steps=tuple(steps)))


def _with_flagged_levels(model: ImportedModel, flags: PictureFlags, channel_count: int, has_size: bool) -> Choice:
    """The recipe of the first source that has one. Wishes for a size and for channels are still to be met."""
    path, stated = _stated(model, flags)
    output: Output | None = "picture" if not stated and model_kind.is_image_to_image(model, channel_count) else None
    if stated:
        choice = Choice(stated, path, path)
    elif (transform := picture_port(model.inputs).transform) and not flags.no_config:
        steps = data_layers.steps_of(transform, _data_layer_levels(transform, model, flags), has_size)
        return Choice(Recipe("BGR", steps, output=output), f"the layer {transform.layer}")
    elif model_kind.detects_text(model):
        choice = Choice(text_detection.usual_recipe(has_size), "PaddleOCR's usual settings for a text detector")
    elif model.format == "Caffe":
        choice = Choice(Recipe("BGR", (NormalizeStep(1 / 255 if output else 1),), output=output))
    else:
        choice = Choice(Recipe("RGB", (NormalizeStep(1 / 255),), output=output))
    if not flags.changes_levels:
        return choice
    return choice._replace(recipe=replace(choice.recipe, steps=_with_levels(choice.recipe.steps, flags)))


def _data_layer_levels(transform: Transform, model: ImportedModel, flags: PictureFlags) -> NormalizeStep:
    """`--std` takes the place of the layer's scale, as `--scale` does."""
    scale = flags.scale or (None if flags.std else transform.scale)
    if flags.mean is not None:
        return _levels(NormalizeStep(), replace(flags, scale=scale))
    return NormalizeStep(scale or 1, _scaled(data_layers.stated_mean(transform, model), scale or 1), flags.std or (1,))


def _channel_count(model: ImportedModel) -> int:
    """Where none is declared, the first filter tells."""
    for node in model.graph.nodes:
        if isinstance(node.op, ops.Conv) and node.inputs[0] in model.graph.inputs:
            return 1 if node.op.groups == 1 and (node.inputs[1].type.known_shape or ())[1:2] == (1,) else 3
    return 3


def _declared(port: Port) -> list[int | None]:
    """Channels, height and width."""
    return [port.shape[axis] if port.ranked else None for axis in ((3, 1, 2) if has_channels_last(port) else (1, 2, 3))]


def _stated(model: ImportedModel, flags: PictureFlags) -> tuple[str | None, Recipe | None]:
    if flags.no_config:
        return None, None
    if flags.config is None:
        found = model.read_beside(*FILE_NAMES)
        return (found[0], read_settings(*found)) if found else (None, None)
    if not (recipe := read_settings(str(flags.config), read_file(flags.config, "program_bytes"))):
        raise InputError(f"{flags.config} has none of the keys PreProcess, Preprocess and Deploy")
    return str(flags.config), recipe


def _sets_size(step: Step) -> bool:
    return isinstance(step, ResizeStep | CropStep) or (isinstance(step, PadStep) and any(step.size))


def _resize(model: ImportedModel, channels: int, height: int | None, width: int | None) -> list[ResizeStep]:
    if height and width:
        return [to_size((height, width))]
    goal = f"a height of {height}" if height else f"a width of {width}" if width else "its own size"
    resize = by_factor(goal, lambda down, across: height / down if height else width / across if width else 1)
    if _needs_multiples(model, channels, height, width):
        return [in_multiples(resize, USUAL_STRIDE)]
    return [resize] if height or width else []


def _needs_multiples(model: ImportedModel, channels: int, height: int | None, width: int | None) -> bool:
    """A feature pyramid's levels only fit together if each halving is exact."""

    def accepts(side: int) -> bool:
        size = height or side, width or side
        inputs = inputs_of(Frame(np.zeros((*size, channels), np.uint8), Placement.of(*size)), model.inputs)
        return fits(model, [x.shape for x in inputs.values()])

    return not accepts(10 * USUAL_STRIDE + 1) and accepts(10 * USUAL_STRIDE)


def _with_levels(steps: Sequence[Step], flags: PictureFlags) -> tuple[Step, ...]:
    place = next((index for index, step in enumerate(steps) if isinstance(step, NormalizeStep)), len(steps))
    old = next((step for step in steps if isinstance(step, NormalizeStep)), NormalizeStep())
    return *steps[:place], _levels(old, flags), *steps[place + 1 :]


def _levels(old: NormalizeStep, flags: PictureFlags) -> NormalizeStep:
    """A mean is written either in a picture's own levels, as for Caffe and OpenCV, or in fractions, as for Paddle."""
    mean, std = old.mean if flags.mean is None else flags.mean, flags.std or old.std
    in_levels = np.abs(mean).max() > 1
    if flags.scale:
        scale = flags.scale
    elif max(flags.std or (1,)) > 1 or (in_levels and min(std) >= 1):
        scale = 1
    elif (flags.mean is not None and np.any(mean)) or (min(flags.std or (1,)) < 1 and not in_levels):
        scale = 1 / 255
    else:
        scale = old.scale
    return NormalizeStep(scale, _scaled(mean, scale) if in_levels else mean, std)


def _scaled(mean: tuple[float, ...] | Array, scale: float) -> tuple[float, ...] | Array:
    return tuple(level * scale for level in mean) if isinstance(mean, tuple) else mean * scale
