"""Graph to `Program`: runs the passes, sets apart what only NumPy can do, and lowers the rest to segments."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oarlock.collector import collector_paused
from oarlock.compiler.partition import partition
from oarlock.compiler.segments import compile_segment
from oarlock.ir import Graph, Node, RegionOp, ShapeError, TensorType, Value, regions_of
from oarlock.ir.weightless import hollow
from oarlock.jit import Target
from oarlock.kernels.fusion import is_fusable
from oarlock.passes import Pass, pipeline
from oarlock.program import HostStep, NativeStep, Precision, Program
from oarlock.program.storage import detached

PASSES = pipeline(is_fusable)


@np.errstate(all="ignore")
def compile_graph(
    graph: Graph, target: Target, passes: Sequence[Pass] = PASSES, precision: Precision = "float32"
) -> Program:
    with collector_paused():
        return _program(optimize(graph, passes), target, precision)


def optimize(graph: Graph, passes: Sequence[Pass] = PASSES) -> Graph:
    """Regions too."""
    for rewrite in passes:
        graph = rewrite(graph)
    for node in graph.nodes:
        if isinstance(node.op, RegionOp):
            node.op = replace(node.op, regions=tuple(_optimized_region(region, passes) for region in node.op.regions))
    return graph


def _optimized_region(region: Graph, passes: Sequence[Pass]) -> Graph:
    with contextlib.suppress(ShapeError):  # A branch that can't run is no fault until it is taken.
        return optimize(region, passes)
    return region


def _program(graph: Graph, target: Target, precision: Precision) -> Program:
    steps: list[NativeStep | HostStep] = []
    for part in partition(graph):
        if isinstance(part, Graph):
            steps.append(NativeStep(part.inputs, part.outputs, compile_segment(part, target, precision)))
        else:
            node = Node(hollow(part.op), tuple(map(_kept, part.inputs)), part.outputs, part.origin)
            steps.append(HostStep(node, tuple(_program(region, target, precision) for region in regions_of(part.op))))
    return Program(target, graph.inputs, tuple(steps), tuple(map(_kept, graph.outputs)))


def _kept(value: Value) -> Value:
    """A constant that keeps no more memory alive than its own."""
    if value.constant is None or value.constant.dtype.hasobject:
        return value
    contents = detached(value.constant).view()
    contents.flags.writeable = False
    return Value(TensorType.of(contents), value.name)
