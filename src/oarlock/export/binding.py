"""A model at one set of input sizes, as plans that need nothing but native code."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.export.bounding import Bounder, is_fixed, sizes_of
from oarlock.export.platforms import Platform
from oarlock.frontends import ImportedModel
from oarlock.ir import INT64, UNKNOWN, DType, Graph, Node, Origin, TensorType, Value, prune
from oarlock.jit import Routine
from oarlock.kernels.kernel import Kernel
from oarlock.kernels.lowering import Bind, lower
from oarlock.kernels.scalars import lower_without_numpy
from oarlock.passes import static_values
from oarlock.passes.folding import fold_constants
from oarlock.passes.rewriter import Rewriter
from oarlock.runtime.bands import run_bands
from oarlock.runtime.binder import Binder, InArray, NodesDeclinedError, memory_owners
from oarlock.runtime.native import PASSES
from oarlock.runtime.plan import Machine, Plan

THREAD_COUNTS = (1, 2, 4, 8)
"""A plan is cut for each. Any number of threads can replay any of them."""
MOST_NAMED = 8
DTYPES = ("float32", "int64", "int32", "uint8", "bool")


@dataclass(frozen=True)
class Tensor:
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
class Size:
    inputs: list[Tensor]
    outputs: list[Tensor]
    plans: list[Plan]
    """For each of `THREAD_COUNTS`."""
    arrays: list[int]
    """For each of the plans' arrays, its position among the inputs, the outputs and then the outputs' counts."""


def bind_size(model: ImportedModel, platform: Platform, with_offsets: bool) -> Size:
    """The model's inputs have fixed shapes."""
    graph, described = _with_counts(model, fold_constants(_without_lod(model)), with_offsets)
    for rewrite in PASSES:
        graph = rewrite(graph)
    static = static_values(graph)
    graph = _with_own_outputs(graph, static)
    binder = Binder(graph, _lowered(graph, static, platform), static)
    banded, types = Routine(platform.target, Kernel, run_bands), [x.type for x in graph.inputs]
    try:
        bound = [binder.bind(types, Machine(threads, platform.cache_bytes, banded)) for threads in THREAD_COUNTS]
    except NodesDeclinedError as error:
        raise _refusal(error.nodes) from None

    results = cast("list[InArray]", bound[0].results)
    inputs = [Tensor(port.name, port.dtype, sizes_of(x)) for port, x in zip(model.inputs, graph.inputs, strict=True)]
    outputs = [
        Tensor(name, value.type.dtype, result.shape, varying_axis)
        for (name, varying_axis), value, result in zip(described, graph.outputs, results, strict=False)
    ]
    positions = {result.number: position for position, result in enumerate(results, len(inputs))}
    arrays = [positions.get(number, number) for number in range(len(inputs) + len(results))]
    return Size(inputs, outputs, [each.plan for each in bound], arrays)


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


def _with_counts(model: ImportedModel, graph: Graph, with_offsets: bool) -> tuple[Graph, list[tuple[str, int]]]:
    """The graph with a last output that counts each other's items, and the name and varying axis of those.

    Offsets become outputs of their own, after the model's.
    """
    bounder = Bounder(graph)
    bounder.run()
    values, named, offsets = iter(graph.outputs), [], []
    for port in model.outputs:
        named.append((port.name, next(values)))
        offsets += [(f"{port.name}.lod{level}", next(values)) for level in range(port.lod_levels)]
    named += [(name, x) for name, x in offsets if with_offsets and not bounder.new(x).type.dims(1)[0] < 1]
    g = bounder.g

    def count(old: Value) -> Value:
        return bounder.counts.get(old) or g.integers([g.apply(ops.Reduce("prod"), g.shape(bounder.new(old)))])

    def varying_axis(old: Value) -> int:
        return old.type.shape.index(UNKNOWN) if old in bounder.counts else -1

    counts = g.apply(ops.Concat(0), *(count(old) for _, old in named))
    return g.finish([*(bounder.new(old) for _, old in named), counts]), [(name, varying_axis(x)) for name, x in named]


def _with_own_outputs(graph: Graph, static: set[Value]) -> Graph:
    """Copies each output that no kernel writes, or that shares its memory with another."""
    nodes, results, taken = list(graph.nodes), [], {*graph.inputs, *static}
    for value, owner in zip(graph.outputs, memory_owners(graph), strict=True):
        if owner in taken or not owner.is_computed:
            nodes.append(copy := Node(ops.Cast(value.type.dtype), (value,), (), Origin("output", value.name)))
            value = Value(TensorType(value.type.dtype, value.type.known_shape), producer=copy)
            copy.outputs = (value,)
        taken.add(owner)
        results.append(value)
    return prune(Graph(graph.inputs, nodes, tuple(results)))


def _lowered(graph: Graph, static: set[Value], platform: Platform) -> dict[Node, Bind]:
    def is_static(value: Value) -> bool:
        return value in static or value.constant is not None

    binds, refused, unsized = {}, [], set[Value]()
    for node in graph.nodes:
        if not unsized.isdisjoint(node.inputs):  # The node that has left their size open is the one to name.
            unsized.update(node.outputs)
        elif not static.isdisjoint(node.outputs):
            continue
        elif node.op.sized_by_data or not all(map(is_static, node.inputs[node.op.shape_operands])):
            refused.append(node)
            unsized.update(node.outputs)
        elif bind := lower(node, platform.target, []) or lower_without_numpy(node, platform.target, []):
            binds[node] = bind
        elif not isinstance(node.op, ops.View):
            refused.append(node)
            unsized.update(x for x in node.outputs if not is_fixed(x))
    if refused:
        raise _refusal(refused)
    return binds


def _refusal(nodes: Sequence[Node]) -> UnsupportedError:
    kinds = {node.origin.kind: node.origin for node in reversed(nodes)}
    names = ", ".join(map(str, [*reversed(kinds.values())][:MOST_NAMED]))
    more = f" and {len(kinds) - MOST_NAMED} more" if len(kinds) > MOST_NAMED else ""
    return UnsupportedError(
        f"no kernel of a fixed size computes {names}{more}, so it can't be exported. "
        "--outputs cuts a model off before that"
    )
