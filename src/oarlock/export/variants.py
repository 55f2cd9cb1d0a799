"""A model at one set of input sizes, as a segment that needs nothing but native code."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oarlock import ops
from oarlock.compiler import PASSES, optimize
from oarlock.compiler.partition import runs_natively
from oarlock.compiler.segments import compile_segment
from oarlock.errors import UnsupportedError
from oarlock.export.measuring import Needs, measure, unbounded_reads
from oarlock.export.platforms import Platform
from oarlock.frontends import ImportedModel
from oarlock.ir import INT64, UNKNOWN, DType, Graph, Origin, RegionOp, Value, all_known, prune
from oarlock.ir.patterns import made_by
from oarlock.passes.folding import fold_constants
from oarlock.passes.quantization import use_levels
from oarlock.passes.regrouping import regroup_heads
from oarlock.passes.rewriter import Rewriter
from oarlock.passes.specializing import specialize
from oarlock.program import Precision, Segment

MOST_NAMED = 8
DTYPES = ("float32", "int64", "int32", "uint8", "bool")
WITHOUT_BRANCHES = [partial(regroup_heads, may_branch=False) if x is regroup_heads else x for x in PASSES]


@dataclass(frozen=True)
class Description:
    """An input or an output, as the header describes it."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    varying_axis: int = -1
    """The one whose size is only a maximum."""

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __post_init__(self) -> None:
        if self.dtype.name not in DTYPES:
            raise UnsupportedError(f"{self.name!r} is {self.dtype}, and an export only has {', '.join(DTYPES)}")


@dataclass(frozen=True)
class Variant:
    inputs: list[Description]
    outputs: list[Description]
    segment: Segment
    needs: Needs


@np.errstate(all="ignore")
def compile_variant(model: ImportedModel, platform: Platform, precision: Precision, with_offsets: bool) -> Variant:
    """The model's inputs have fixed shapes."""
    graph = fold_constants(use_levels(specialize(_without_lod(model))))
    names, values = zip(*_named_outputs(model, graph, with_offsets), strict=True)
    graph = optimize(prune(replace(graph, outputs=values)), WITHOUT_BRANCHES)
    if refused := _refused(graph):
        raise _refusal(refused)
    segment = compile_segment(graph, platform.target, precision)
    if refused := unbounded_reads(segment):
        raise _refusal(refused)
    needs = measure(segment, platform.cache_bytes)
    inputs = [
        Description(port.name, port.dtype, tuple(segment.registers[list(slot.shape)].tolist()))
        for port, slot in zip(model.inputs, segment.inputs, strict=True)
    ]
    outputs = [
        Description(name, y.type.dtype, shape, y.type.shape.index(UNKNOWN) if UNKNOWN in y.type.shape else -1)
        for name, y, shape in zip(names, graph.outputs, needs.output_shapes, strict=True)
    ]
    return Variant(inputs, outputs, segment, needs)


def _without_lod(model: ImportedModel) -> Graph:
    """An input that needn't have offsets gets none."""
    if not model.inputs:
        raise UnsupportedError("it has no input, so there is nothing to export")
    values, empty = iter(model.graph.inputs), []
    for port in model.inputs:
        if port.lod_levels and not port.lod_optional:
            raise UnsupportedError(f"the input {port.name!r} takes sequences with LoD, and so can't be exported")
        _, *offsets = (next(values) for _ in range(1 + port.lod_levels))
        empty += offsets
    kept = tuple(x for x in model.graph.inputs if x not in empty)
    rewriter = Rewriter(replace(model.graph, inputs=kept))
    rewriter.substitute(dict.fromkeys(empty, rewriter.g.constant([], INT64)))
    return rewriter.run()


def _named_outputs(model: ImportedModel, graph: Graph, with_offsets: bool) -> Iterator[tuple[str, Value]]:
    """Offsets become outputs of their own, after the model's. They always have an item for each image, and one more."""
    values, levels = iter(graph.outputs), []
    for port in model.outputs:
        yield port.name, next(values)
        levels += [(f"{port.name}.lod{level}", next(values)) for level in range(port.lod_levels)]
    for name, offsets in levels if with_offsets else ():
        if trimmed := made_by(offsets, ops.TrimRows):
            yield name, trimmed[1][1]
        elif not offsets.type.dims(1)[0] < 1:
            yield name, offsets


def _refused(graph: Graph) -> list[Origin]:
    """A loop could need any amount of memory. What follows a refused node that leaves sizes open isn't to blame."""
    refused, unsized = [], set[Value]()
    for node in graph.nodes:
        if not unsized.isdisjoint(node.inputs):
            unsized.update(node.outputs)
        elif isinstance(node.op, RegionOp) or not runs_natively(node):
            refused.append(node.origin)
            unsized.update(y for y in node.outputs if y.type.known_shape is None or not all_known(y.type.shape))
    return refused


def _refusal(origins: Sequence[Origin]) -> UnsupportedError:
    kinds = {origin.kind: origin for origin in reversed(origins)}
    names = ", ".join(map(str, [*reversed(kinds.values())][:MOST_NAMED]))
    more = f" and {len(kinds) - MOST_NAMED} more" if len(kinds) > MOST_NAMED else ""
    return UnsupportedError(
        f"no kernel of a fixed size computes {names}{more}, so it can't be exported. "
        "--outputs cuts a model off before that"
    )
