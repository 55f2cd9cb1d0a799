"""Model files to the graph. The source formats' vocabulary stops here. Each is imported when a model needs it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock.collector import collector_paused
from oarlock.constant_budget import allow_constants
from oarlock.formats.files import File
from oarlock.formats.fingerprints import recording_reads
from oarlock.frontends import locate
from oarlock.frontends.imported import ImportedModel, Port, naming
from oarlock.frontends.provenance import Provenance
from oarlock.frontends.selection import EVERYTHING, Selection, Sizes, as_shape, as_sizes
from oarlock.frontends.sources import Source, as_file, existing_file, is_in_memory

__all__ = [
    "ImportedModel",
    "Port",
    "Selection",
    "Sizes",
    "Source",
    "as_shape",
    "as_sizes",
    "existing_file",
    "import_files",
    "import_model",
    "naming",
]


def import_model(
    source: Source, weights: Source | None, selection: Selection = EVERYTHING, *, needs_weights: bool = True
) -> ImportedModel:
    """Without `needs_weights`, a program that has none gives a graph that can only be inspected."""
    program = locate.find_program(as_file(source, "program"))
    weights_file = None if weights is None else existing_file(weights, "weights")
    model = import_files(program, weights_file, selection, needs_weights)
    return model if is_in_memory(source) else replace(model, source=source)


@np.errstate(all="ignore")  # As in a run, a number that overflows just becomes infinite.
def import_files(
    program: File, weights: File | None, selection: Selection, needs_weights: bool = True
) -> ImportedModel:
    with collector_paused(), recording_reads() as reads:
        model = _import_format(program, weights, selection, needs_weights)
    allow_constants(model.weight_bytes)
    return replace(model, provenance=Provenance.of(program, weights, reads, selection))


def _import_format(program: File, weights: File | None, selection: Selection, needs_weights: bool) -> ImportedModel:
    match locate.format_of(program, weights):
        case "caffe":
            from oarlock.frontends.caffe import import_caffe

            return import_caffe(program, weights, selection, needs_weights)
        case "pir":
            from oarlock.frontends.paddle.pir import import_pir

            return import_pir(program, weights, selection, needs_weights)
        case "lite":
            from oarlock.frontends.paddle.lite import import_lite

            return import_lite(program, weights, selection)
        case "onnx":
            from oarlock.frontends.onnx import import_onnx

            return import_onnx(program, weights, selection, needs_weights)
        case "paddle":
            from oarlock.frontends.paddle import import_paddle

            return import_paddle(program, weights, selection, needs_weights)
