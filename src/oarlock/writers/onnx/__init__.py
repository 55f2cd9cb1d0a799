"""Writes one ONNX file. `rules/` rewrites each core operator as ONNX's, and `assembly` puts those into protobuf."""

from __future__ import annotations

from pathlib import Path

from oarlock.errors import InputError
from oarlock.frontends import ImportedModel
from oarlock.writers.common import without_lod
from oarlock.writers.common.int8_layers import with_int8_layers
from oarlock.writers.onnx import rules
from oarlock.writers.onnx.assembly import assemble
from oarlock.writers.onnx.edge_cases import mark_edge_cases
from oarlock.writers.onnx.float_pools import keep_pools_in_floats
from oarlock.writers.onnx.fusion import fuse
from oarlock.writers.onnx.loops import trim_loops
from oarlock.writers.onnx.translator import Translator

__all__ = ["rules", "write_onnx"]

OPSETS = range(11, 22)
"""ONNX Runtime has no RoiAlign or MaxRoiPool for later ones."""
DEFAULT_OPSET = 18


def write_onnx(model: ImportedModel, path: Path, opset: int = DEFAULT_OPSET) -> None:
    if not isinstance(opset, int) or opset not in OPSETS:
        raise InputError(f"opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset!r}")
    graph = with_int8_layers(mark_edge_cases(model, without_lod(model, "onnx")))
    ranks_vary = any(output.type.known_shape is None for output in graph.outputs)
    graph = keep_pools_in_floats(fuse(trim_loops(Translator(opset, ranks_vary).run(graph, "onnx"))))
    path.write_bytes(assemble(model, graph, opset).SerializeToString())
