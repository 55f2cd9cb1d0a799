"""A model at one set of input shapes, as a segment that needs nothing but native code."""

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
from oarlock.constant_budget import allow_constants
from oarlock.errors import UnsupportedError
from oarlock.export.measuring import Needs, largest, measure
from oarlock.export.platforms import Platform
from oarlock.frontends import ImportedModel
from oarlock.ir import INT64, UNKNOWN, DType, Graph, Origin, Shape, Value, prune, regions_of
from oarlock.ir.patterns import made_by
from oarlock.jit import TARGETS
from oarlock.passes.folding import fold_constants
from oarlock.passes.quantization import use_levels
from oarlock.passes.rewriter import Rewriter
from oarlock.passes.specializing import specialize
from oarlock.program import Precision, Segment

MOST_NAMED = 8
DTYPES = ("float32", "int64", "int32", "uint8", "bool")
FREE = -1
BETTER_TARGETS = {TARGETS["neon"]: TARGETS["neon-dot"]}
"""An export that has narrow products carries kernels for both, and a session takes those that its CPU can run."""


@dataclass(frozen=True)
class Description:
    """An input or an output, as the header describes it."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    """An input's size may be `FREE`, and so is an output's that only a session can tell."""
    varying_axis: int = -1
    """The one whose size is only a maximum."""
    lod_of: int = -1
    """The number of the tensor that it has offsets for."""

    @property
    def bytes(self) -> int:
        return 0 if FREE in self.shape else math.prod(self.shape) * self.dtype.itemsize

    def __post_init__(self) -> None:
        if self.dtype.name not in DTYPES:
            raise UnsupportedError(f"{self.name!r} is {self.dtype}, and an export only has {', '.join(DTYPES)}")


@dataclass(frozen=True)
class Variant:
    inputs: list[Description]
    outputs: list[Description]
    segments: list[Segment]
    """For the platform's target, and perhaps for a better one."""
    needs: Needs
    """Nothing, unless the inputs' sizes are fixed."""


_Named = tuple[str, Value, int]
"""A port's name, its value, and its `lod_of`."""


@np.errstate(all="ignore")
def compile_variant(model: ImportedModel, platform: Platform, precision: Precision, with_offsets: bool) -> Variant:
    allow_constants(model.weight_bytes)
    given, graph = _named_inputs(model)
    inputs = [Description(name, x.type.dtype, _sizes(x.type.shape), lod_of=owner) for name, x, owner in given]
    results, graph = _optimized(model, graph, with_offsets)
    segments = [compile_segment(graph, platform.target, precision, packs=False)]
    is_narrow = precision == "fast" or any(source.arithmetic for source in segments[0].sources.values())
    if is_narrow and (better := BETTER_TARGETS.get(platform.target)):
        segments.append(compile_segment(graph, better, precision, packs=False))

    is_fixed = all(FREE not in x.shape for x in inputs)
    measured = [measure(segment, platform.cache_bytes) for segment in segments if is_fixed]
    outputs = []
    for index, ((name, _, owner), y) in enumerate(zip(results, graph.outputs, strict=True)):
        shape, axis = _sizes(y.type.shape), -1
        if measured and (most := measured[0][1]):
            shape, axis = most[index], y.type.shape.index(UNKNOWN) if FREE in shape else -1
        outputs.append(Description(name, y.type.dtype, shape, axis, owner))
    return Variant(inputs, outputs, segments, largest(needs for needs, _ in measured))


def _optimized(model: ImportedModel, given: Graph, with_offsets: bool) -> tuple[list[_Named], Graph]:
    """Prior boxes can outweigh a small detector's weights, so a run computes them, unless that needs NumPy."""
    for spared in ((ops.Priors,), ()):
        folding = partial(fold_constants, spared=spared)
        graph = folding(use_levels(specialize(given)))
        results = list(_named_outputs(model, graph, with_offsets))
        graph = prune(replace(graph, outputs=tuple(y for _, y, _ in results)))
        graph = optimize(graph, [folding if x is fold_constants else x for x in PASSES])
        if not (refused := list(_refused(graph))):
            return results, graph
    raise _refusal(refused)


def _sizes(shape: Shape) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else FREE for size in shape)


def _named_inputs(model: ImportedModel) -> tuple[list[_Named], Graph]:
    """And the graph that takes them in that order. Offsets follow the model's inputs. Optional ones are left empty."""
    if not model.inputs:
        raise UnsupportedError("it has no input, so there is nothing to export")
    values, tensors, levels, empty = iter(model.graph.inputs), list[_Named](), list[_Named](), list[Value]()
    for index, port in enumerate(model.inputs):
        tensors.append((port.name, next(values), -1))
        offsets = [next(values) for _ in range(port.lod_levels)]
        if port.lod_optional:
            empty += offsets
        else:
            levels += [(f"{port.name}.lod{level}", x, index) for level, x in enumerate(offsets)]
    rewriter = Rewriter(replace(model.graph, inputs=tuple(x for _, x, _ in tensors + levels)))
    rewriter.substitute(dict.fromkeys(empty, rewriter.g.constant([], INT64)))
    return tensors + levels, rewriter.run()


def _named_outputs(model: ImportedModel, graph: Graph, with_offsets: bool) -> Iterator[_Named]:
    """Offsets become outputs of their own, after the model's. A detector's have one for each image, and one more."""
    values, levels = iter(graph.outputs), []
    for index, port in enumerate(model.outputs):
        yield port.name, _of_fixed_rank(next(values)), -1
        levels += [(f"{port.name}.lod{level}", next(values), index) for level in range(port.lod_levels)]
    for name, offsets, index in levels if with_offsets else ():
        if trimmed := made_by(offsets, ops.TrimRows):
            yield name, trimmed[1][1], index
        elif not offsets.type.dims(1)[0] < 1:
            yield name, offsets, index


def _of_fixed_rank(y: Value) -> Value:
    """Axes that are only dropped at the sizes where they are 1 stay, which leaves the items as they are."""
    squeezed = made_by(y, ops.Squeeze) if y.type.known_shape is None else None
    return _of_fixed_rank(squeezed[1][0]) if squeezed else y


def _refused(graph: Graph) -> Iterator[Origin]:
    """A loop or a branch is only blamed if nothing in it is, and a node only if it knows its operands' ranks."""
    unranked = set[Value]()
    for node in graph.nodes:
        if unranked.isdisjoint(node.inputs):
            if runs_natively(node):
                continue
            yield from [origin for region in regions_of(node.op) for origin in _refused(region)] or [node.origin]
        unranked.update(y for y in node.outputs if y.type.known_shape is None)


def _refusal(origins: Sequence[Origin]) -> UnsupportedError:
    kinds = {origin.kind: origin for origin in reversed(origins)}
    names = ", ".join(map(str, [*reversed(kinds.values())][:MOST_NAMED]))
    more = f" and {len(kinds) - MOST_NAMED} more" if len(kinds) > MOST_NAMED else ""
    return UnsupportedError(
        f"no kernel computes {names}{more}, so it can't be exported. --outputs cuts a model off before that"
    )
