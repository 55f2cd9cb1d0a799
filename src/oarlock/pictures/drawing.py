"""Draws boxes and masks on the picture that they were found in."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from oarlock.pictures.findings import Findings

MASK_OPACITY = 130
GOLDEN_ANGLE = 137.5
"""Between the hues of classes that follow one another, so that no two are alike."""


def draw(picture: Image.Image, findings: Findings) -> Image.Image:
    drawn = picture.copy()
    if findings.mask is not None:
        tints = [(0, 0, 0, 0), *((*_colour(id), MASK_OPACITY) for id in range(findings.mask.max()))]
        overlay = Image.fromarray(np.array(tints, np.uint8)[findings.mask])
        drawn.paste(overlay, mask=overlay)
    pen, stroke = ImageDraw.Draw(drawn), max(1, round(max(picture.size) / 400))
    font = ImageFont.load_default(8 + 5 * stroke)
    for box in reversed(findings.boxes or []):
        (left, right), (top, bottom) = sorted(box.corners[::2]), sorted(box.corners[1::2])
        pen.rectangle((left, top, right, bottom), outline=_colour(box.id), width=stroke + 1)
        # Pillow's font has only Latin letters.
        name = box.label if box.label and box.label.isascii() and box.label.isprintable() else f"#{box.id}"
        caption = f" {name} {box.score:.0%} "
        *_, width, height = pen.textbbox((0, stroke + 1), caption, font)
        x, y = max(0, min(left, picture.width - width)), max(0, top - height)
        pen.rectangle((x, y, x + width, y + height), _colour(box.id))
        pen.text((x, y), caption, "white", font)
    return drawn


def _colour(id: int) -> tuple[int, ...]:
    return ImageColor.getrgb(f"hsl({(215 + id * GOLDEN_ANGLE) % 360}, 85%, 40%)")
