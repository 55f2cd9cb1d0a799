"""Tells what a model's outputs stand for, by their form, and puts that in the picture's own coordinates."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from oarlock.frontends import ImportedModel
from oarlock.ir import Array
from oarlock.pictures.recipe import SIZE_INPUTS, Recipe
from oarlock.pictures.steps import Frame

LARGEST_FRACTION = 2
"""Corners that mostly stay below this are fractions of the input's size, and not pixels."""


class Score(NamedTuple):
    item: int
    """Its place in the batch."""
    id: int
    label: str | None
    score: float


class Box(NamedTuple):
    id: int
    label: str | None
    score: float
    corners: list[float]
    """Left, top, right and bottom."""


class Region(NamedTuple):
    id: int
    label: str | None
    share: float
    """Of the picture's pixels."""


@dataclass
class Findings:
    """None is what the model doesn't look for."""

    classes: list[Score] | None = None
    text: list[str] | None = None
    boxes: list[Box] | None = None
    regions: list[Region] | None = None
    mask: Array | None = None
    """A class for each of the picture's pixels, with 0 for the background."""


@dataclass(frozen=True)
class Interpreter:
    model: ImportedModel
    recipe: Recipe
    top: int

    def interpret(self, outputs: Sequence[Array], frame: Frame | None) -> Findings:
        """Boxes and masks need the picture's frame."""
        for x in outputs:
            if frame and (rows := self._box_rows(x)) is not None:
                return self._detections(rows, outputs, frame)
        for x in outputs:
            if self._is_text(x):
                return Findings(text=[self._spell(line) for line in x.argmax(axis=-1)])
            if self._is_scores(x, len(outputs) == 1) and (len(x) == 1 or not frame):
                return Findings(classes=self._best(x.reshape(len(x), -1)))
            if frame and self._is_map(x, len(outputs) == 1):
                mask = self._mask(x.reshape(-1, *x.shape[-2:]), frame)
                shares = enumerate(np.bincount(mask.ravel()) / mask.size)
                return Findings(regions=[Region(id, self._label(id), x) for id, x in shares if x], mask=mask)
        return Findings()

    def _label(self, id: int) -> str | None:
        return self.recipe.labels[id] if 0 <= id < len(self.recipe.labels) else None

    def _uses(self, kind: str) -> bool:
        return any(kind in name.lower() for name in self.model.operator_counts)

    @property
    def _takes_sizes(self) -> bool:
        return any(port.name in SIZE_INPUTS for port in self.model.inputs)

    @property
    def _detects(self) -> bool:
        return self._takes_sizes or self._uses("nms")

    def _box_rows(self, x: Array) -> Array | None:
        """Rows of a class, a score and four corners."""
        if x.dtype.kind != "f":
            return None
        if x.ndim == 4 and x.shape[-1] == 7 and self._uses("detectionoutput"):
            return x.reshape(-1, 7)[:, 1:]
        if x.ndim != 2 or not self._detects:
            return None
        if x.shape == (1, 1) and x.item() == -1:  # What the first NMS gives for nothing.
            return np.empty((0, 6))
        return x if x.shape[1] == 6 else None

    def _detections(self, rows: Array, outputs: Sequence[Array], frame: Frame) -> Findings:
        found = (rows[:, 0] >= 0) & np.isfinite(rows).all(axis=1)
        passes = found & (rows[:, 1] >= self.recipe.threshold)
        kept = [row for row in np.argsort(-rows[:, 1], kind="stable") if passes[row]]
        corners = rows[kept, 2:].reshape(-1, 2, 2).astype(np.float64)
        if kept and not self._takes_sizes:
            if np.median(np.abs(rows[found, 4:])) < LARGEST_FRACTION:
                corners *= frame.size[::-1]
            corners = (corners + frame.offset[::-1]) / frame.scale[::-1]
        inside = corners.clip(0, frame.original[::-1]).reshape(-1, 4).tolist()
        ids = rows[kept, 0].astype(int).tolist()
        boxes = list(map(Box, ids, map(self._label, ids), rows[kept, 1].tolist(), inside))
        if (instances := next((x for x in outputs if x.shape == (len(rows), *frame.original)), None)) is None:
            return Findings(boxes=boxes)
        mask = np.zeros(frame.original, np.int32)
        for row in reversed(kept):
            mask[instances[row] > 0.5] = rows[row, 0] + 1
        return Findings(boxes=boxes, mask=mask)

    def _is_text(self, x: Array) -> bool:
        """A recogniser has a class for the blank, one for each character, and maybe one for a space."""
        return bool(self.recipe.labels) and x.ndim == 3 and x.shape[2] - len(self.recipe.labels) in (1, 2)

    def _spell(self, line: Array) -> str:
        characters = ["", *self.recipe.labels, " "]
        return "".join(characters[id] for id, _ in itertools.groupby(line))

    def _is_scores(self, x: Array, is_alone: bool) -> bool:
        if x.dtype.kind != "f" or x.ndim < 2 or x.shape[1] < 2 or set(x.shape[2:]) - {1} or not x.size:
            return False
        return (is_alone and not self._detects) or x.shape[1] == len(self.recipe.labels) or _are_probabilities(x)

    def _best(self, scores: Array) -> list[Score]:
        if len(self.recipe.labels) not in (0, count := scores.shape[1]):
            warnings.warn(
                f"the model has {count} classes, but there are {len(self.recipe.labels)} labels", stacklevel=1
            )
        best = np.argsort(-scores, axis=1, kind="stable")[:, : self.top].tolist()
        return [
            Score(item, id, self._label(id), float(scores[item, id])) for item, ids in enumerate(best) for id in ids
        ]

    def _is_map(self, x: Array, is_alone: bool) -> bool:
        """One or three channels of plain numbers are more likely a picture."""
        if x.ndim not in (3, 4) or len(x) != 1 or min(x.shape[-2:]) < 2:
            return False
        if x.dtype.kind != "f":
            return x.shape[:-2] in ((1,), (1, 1)) and 0 <= x.min() <= x.max() < 2**16
        if x.ndim == 3 or self.recipe.segments:
            return self.recipe.segments
        if x.shape[1] == 1:
            return self._uses("sigmoid") and 0 <= x.min() <= x.max() <= 1
        return _are_probabilities(x) or (is_alone and x.shape[1] != 3)

    def _mask(self, planes: Array, frame: Frame) -> Array:
        if planes.dtype.kind != "f":
            return _over_picture(planes[0], frame, Image.Resampling.NEAREST, 0).astype(np.int32)
        if len(planes) == 1:
            return (_over_picture(planes[0], frame) > self.recipe.threshold).astype(np.int32)
        mask, best = np.zeros(frame.original, np.int32), np.full(frame.original, -np.inf, np.float32)
        for id in np.unique(planes.argmax(axis=0)):
            scores = _over_picture(planes[id], frame)
            mask[scores > best], best = id, np.maximum(best, scores)
        return mask


def _are_probabilities(x: Array) -> bool:
    return bool(x.min() >= 0) and np.allclose(x.sum(axis=1), 1, atol=0.01)


def _over_picture(
    plane: Array, frame: Frame, method: Image.Resampling = Image.Resampling.BILINEAR, outside: float = -np.inf
) -> Array:
    """A map of the model's input, resampled at the picture's own pixels."""
    cells = np.divide(plane.shape, frame.size)
    (down, across), (top, left) = cells * frame.scale, cells * frame.offset
    rows, columns = np.ceil(cells * frame.resized).astype(int)  # What was padding mustn't bleed into the edges.
    image, placement = Image.fromarray(plane[:rows, :columns].astype(np.float32)), (across, 0, -left, 0, down, -top)
    return np.asarray(
        image.transform(frame.original[::-1], Image.Transform.AFFINE, placement, method, fillcolor=outside)
    )
