"""Model files to the graph. The source formats' vocabulary stops here. Each is imported when a model needs it."""

from __future__ import annotations

from pathlib import Path

from oarlock.errors import ModelError
from oarlock.frontends import locate
from oarlock.frontends.imported import ImportedModel, Port
from oarlock.frontends.selection import EVERYTHING, Selection

__all__ = ["ImportedModel", "Port", "Selection", "import_model"]


def import_model(
    path: Path, weights: Path | None, selection: Selection = EVERYTHING, *, needs_weights: bool = True
) -> ImportedModel:
    """Without `needs_weights`, a prototxt that has none gives a graph that can only be inspected."""
    program = locate.find_program(path)
    if weights is not None and not weights.exists():
        raise ModelError(f"{weights}: no such file or folder")
    if locate.matches(program, locate.CAFFE_PROGRAMS) or (weights and locate.matches(weights, locate.CAFFE_WEIGHTS)):
        from oarlock.frontends.caffe import import_caffe

        return import_caffe(program, weights, selection, needs_weights)
    if locate.matches(program, locate.PIR_PROGRAMS):
        from oarlock.frontends.paddle.pir import import_pir

        return import_pir(program, weights, selection)
    if locate.matches(program, locate.LITE_PROGRAMS):
        from oarlock.frontends.paddle.lite import import_lite

        return import_lite(program, weights, selection)
    from oarlock.frontends.paddle import import_paddle

    return import_paddle(program, weights, selection)
