"""Opens a picture as a viewer shows it."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from oarlock.errors import InputError

LEVELS_PER_BYTE = 257
"""Of a 16-bit picture, for each level of an 8-bit one."""


def read_picture(path: Path) -> Image.Image:
    """Upright 8-bit RGB, on white where it is transparent."""
    try:
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return _on_white(_in_bytes(image))
    except UnidentifiedImageError:
        raise InputError("it is no picture in a format that Pillow reads") from None
    except Exception as error:  # Pillow's decoders raise errors of any kind.
        raise InputError(getattr(error, "strerror", None) or f"the picture can't be read: {error}") from None


def _in_bytes(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep pictures, and takes no notice of what a CMYK picture's inks are."""
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        screen = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile), screen, "CMYK", "RGB").apply(image)
    if image.mode[0] not in "IF":
        return image
    stored = np.asarray(image)
    levels = stored * 255 if image.mode == "F" else stored / LEVELS_PER_BYTE
    if not 0 <= levels.min() <= levels.max() <= 255:
        raise ValueError(f"its levels, from {stored.min()} to {stored.max()}, are neither 16-bit nor from 0 to 1")
    levels[stored == image.info.get("transparency")] = 255
    return Image.fromarray(levels.round().astype(np.uint8))


def _on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
