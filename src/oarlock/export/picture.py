"""The ports of a model that prepares its own picture, and the part of the header that is only for such a one."""

from __future__ import annotations

from importlib import resources
from string import Template

import numpy as np

from oarlock.export.variants import Variant
from oarlock.frontends import Port
from oarlock.ir import FLOAT32
from oarlock.ops.pictures import PixelFormat

PIXELS = Port("picture.pixels", np.dtype(np.uint8), (None,))
LAYOUT = Port("picture.layout", np.dtype(np.uint8), (0, None, None, None, None))
"""It is empty. Its other sizes are a `PixelLayout`, so that shapes alone tell the memory that a run needs."""
PLACEMENT = Port("picture.placement", FLOAT32, (6,))
"""The scale, the offset and the size without padding, each across and then down."""


def picture_interface(variant: Variant) -> str:
    outputs = [y.name for y in variant.outputs]
    if [x.name for x in variant.inputs] != [PIXELS.name, LAYOUT.name] or PLACEMENT.name not in outputs:
        return ""
    return Template(resources.files(__package__).joinpath("picture.h").read_text("ascii")).substitute(
        formats=", ".join(f"MODEL_{format.name}" for format in PixelFormat), placement=outputs.index(PLACEMENT.name)
    )
