"""Converting a model to another format."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from oarlock.api.arguments import select
from oarlock.frontends import Source, import_model
from oarlock.frontends.imported import naming
from oarlock.limits import USUAL_LIMITS, Limits, under


@dataclass(frozen=True)
class Conversion:
    """What `oarlock.convert` has done."""

    path: Path
    difference: float | None
    """The largest between the source's outputs and the result's, on a sample input. None if they weren't compared."""
    note: str
    """How the result was checked, or why it wasn't."""


def convert(
    path: Source,
    output: str | os.PathLike[str],
    *,
    to: Literal["paddle", "paddle-code", "onnx", "nb"],
    weights: Source | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    outputs: Sequence[str] | None = None,
    opset: int | None = None,
    target: Literal["x86", "arm"] | None = None,
    force: bool = False,
    limits: Limits = USUAL_LIMITS,
) -> Conversion:
    """Convert any model that `oarlock.load` reads, and check the result. A failure leaves nothing behind.

    Args:
        path: The model, in any form that `oarlock.load` takes.
        output: A file for "onnx" and "nb", and a folder for "paddle" and "paddle-code".
        to: The format to write.
        weights: The weights file. By default, the one beside the program.
        shapes: Sizes to fix, by input name. None leaves a size free.
        outputs: The tensors to give in place of the model's outputs. What they don't need is left out.
        opset: For "onnx", the version of its operators.
        target: For "nb", the kind of CPU: "x86" by default, or "arm".
        force: Whether to replace an existing output.
        limits: How much the model may ask of the process.
    """
    from oarlock.api.output_formats import choose_format
    from oarlock.api.staging import staged
    from oarlock.api.verification import check
    from oarlock.writers.common.ports import refuse_complex_ports, with_forced_sizes

    format, options = choose_format(to, opset=opset, target=target)
    with under(limits), staged(Path(output), format.files, force, path, weights) as stage:
        model = import_model(path, weights, select(shapes, outputs))
        with naming(model.path):
            refuse_complex_ports(model, to)
            model = with_forced_sizes(model)
            format.write(model, stage, **options)
            difference, note = check(model, to, stage)
    return Conversion(Path(output), difference, note)
