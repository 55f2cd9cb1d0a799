"""The native back end: passes, kernels, and the split of a graph into segments and NumPy tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from oarlock import ops
from oarlock.ir import Graph, Node, Runner, ShapeError, Value
from oarlock.jit import Routine, Target, load_routines
from oarlock.kernels.lowering import Bind, is_fusable, lower
from oarlock.passes import Pass, pipeline, static_values
from oarlock.runtime.binder import Binder
from oarlock.runtime.cores import usable_cores
from oarlock.runtime.interpreter import NumpyTask, Schedule, Task, interpret
from oarlock.runtime.replayer import Replayer
from oarlock.runtime.segment import Segment

PASSES = pipeline(is_fusable)


class NativeBackend:
    def __init__(
        self, target: Target, threads: int, passes: Sequence[Pass] = PASSES, replayer: Replayer | None = None
    ) -> None:
        self._target, self._passes, self._replayer = target, passes, replayer or Replayer(target, threads)

    def prepare(self, graph: Graph) -> Runner:
        return self.schedule(graph).run

    def _prepare_region(self, region: Graph) -> Runner:
        try:
            return self.prepare(region)
        except ShapeError:  # A branch that can't run is no fault until it is taken.
            return interpret(region)

    @np.errstate(all="ignore")
    def schedule(self, graph: Graph) -> Schedule:
        for rewrite in self._passes:
            graph = rewrite(graph)
        static = static_values(graph)
        kernels: list[Routine] = [*self._replayer.routines]
        lowered = {node: lower(node, self._target, kernels) for node in graph.nodes if static.isdisjoint(node.outputs)}
        load_routines(kernels, usable_cores())
        return self._split(graph, {node: bind for node, bind in lowered.items() if bind})

    def _split(self, graph: Graph, binds: Mapping[Node, Bind]) -> Schedule:
        static = static_values(graph)
        stages = _stages(graph, binds, static)
        last_read = {value: stage for stage in sorted(stages) for node in stages[stage] for value in node.inputs}
        last_read |= dict.fromkeys(graph.outputs, max(stages, default=0) + 1)
        tasks: list[Task] = []
        for stage, nodes in sorted(stages.items()):
            if stage % 2 == 0:
                tasks += [NumpyTask(node, self._prepare_region) for node in nodes]
                continue
            made = dict.fromkeys(value for node in nodes for value in node.outputs)
            inputs = dict.fromkeys(x for node in nodes for x in node.inputs if x not in made and x.constant is None)
            part = Graph(tuple(inputs), nodes, tuple(value for value in made if last_read.get(value, 0) > stage))
            tasks.append(Segment(part, Binder(part, binds, static), self._replayer, partial(self._without, binds)))
        return Schedule(graph.inputs, tasks, graph.outputs)

    def _without(self, binds: Mapping[Node, Bind], graph: Graph, declined: set[Node]) -> Runner:
        kept = {node: binds[node] for node in graph.nodes if node in binds and node not in declined}
        return self._split(graph, kept).run


def _stages(graph: Graph, binds: Mapping[Node, Bind], static: set[Value]) -> dict[int, list[Node]]:
    """Odd stages are segments, and even ones run in NumPy. Each node takes the earliest that it can.

    A node starts a new segment if its sizes depend on data that the segment before it computes.
    """
    stage_of: dict[Value, int] = {}
    stages = defaultdict(list)
    for_kernels = {value for node in binds for value in node.inputs if value not in node.inputs[node.op.shape_operands]}
    for node in reversed(graph.nodes):
        if isinstance(node.op, ops.View) and node.outputs[0] in for_kernels:
            for_kernels.add(node.inputs[0])
    for node in graph.nodes:
        stage = max((stage_of.get(value, 0) for value in node.inputs), default=0)
        # A view is free in a segment, but mustn't start one that only holds up NumPy tasks.
        is_view = isinstance(node.op, ops.View) and (stage % 2 == 1 or node.outputs[0] in for_kernels)
        if node in binds or is_view or not static.isdisjoint(node.outputs):
            stage |= 1
            if any(stage_of.get(x) == stage and x not in static for x in node.inputs[node.op.shape_operands]):
                stage += 2
        else:
            stage += stage % 2
        stage_of.update(dict.fromkeys(node.outputs, stage))
        stages[stage].append(node)
    return stages
