"""Compares the native back end with the reference, and finds the layer where they part."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from oarlock.api.model import make_runner
from oarlock.cli.analysis.differences import CheckReport, TensorDiff, first_fault, layer_of, measure
from oarlock.frontends import ImportedModel
from oarlock.ir import Array, Graph, Node, Value
from oarlock.ops.random import seeded
from oarlock.program import Precision
from oarlock.reference import interpret

SEED = 0
"""Every run that is compared draws the same random numbers."""
NUDGES = {"float32": 1e-5, "fast": 1e-3}
FUSED_ONLY = "By itself each layer agrees. The difference shows only when this one is fused with those before it."
ROUNDING = (
    "By itself each layer agrees, and the least rounding moves these outputs past the tolerance. "
    "That happens in quantised models, and where near ties are ranked."
)


def compare_backends(
    model: ImportedModel, inputs: Sequence[Array], tolerance: float, threads: int | None, precision: Precision
) -> CheckReport:
    comparison, graph = _Comparison(model, inputs, tolerance, threads, precision), model.graph
    wanted, fused = (comparison.run(backend, graph.nodes, graph.outputs) for backend in ("reference", "native"))
    names = [f"{port.name}{' (LoD)' * (level > 0)}" for port in model.outputs for level in range(port.lod_levels + 1)]
    pairs = zip(graph.outputs, names, strict=True)
    outputs = [measure(layer_of(x), name, fused[x], wanted[x], tolerance) for x, name in pairs]
    layers, unfused = comparison.each_layer()
    if (first := first_fault(layers)) or not first_fault(outputs):
        return CheckReport(layers, outputs, first)
    first, is_unsteady = comparison.first_divergence()
    note = ROUNDING if is_unsteady or first_fault(comparison.diffs(unfused, wanted)) else FUSED_ONLY
    return CheckReport(layers, outputs, first or first_fault(outputs), note)


class _Comparison:
    def __init__(
        self, model: ImportedModel, inputs: Sequence[Array], tolerance: float, threads: int | None, precision: Precision
    ) -> None:
        self._graph = graph = model.graph
        self._precision = precision
        self._model, self._inputs, self._tolerance, self._threads = model, inputs, tolerance, threads
        self._layers = [list(nodes) for _, nodes in itertools.groupby(graph.nodes, lambda node: node.origin)]
        self._last_reader = {x: place for place, nodes in enumerate(self._layers) for y in nodes for x in y.inputs}
        self._last_reader |= dict.fromkeys(graph.outputs, len(self._layers))
        self._results = [self._live_after(nodes, place) for place, nodes in enumerate(self._layers)]
        self._every_result = dict.fromkeys(itertools.chain(*self._results, graph.outputs))

    def run(self, backend: str, nodes: Sequence[Node], outputs: Collection[Value]) -> dict[Value, Array]:
        graph = Graph(self._graph.inputs, list(nodes), tuple(outputs))
        runner = make_runner(replace(self._model, graph=graph), backend, self._threads, self._precision, SEED)
        return dict(zip(outputs, runner(self._inputs), strict=True))

    def diffs(self, got: Mapping[Value, Array], wanted: Mapping[Value, Array]) -> list[TensorDiff]:
        """Tensor arrays are judged by what is read from them."""
        return [
            measure(layer_of(x), x.name or layer_of(x).name, got[x], want, self._tolerance)
            for x, want in wanted.items()
            if not want.dtype.hasobject
        ]

    def each_layer(self) -> tuple[list[TensorDiff], dict[Value, Array]]:
        """Asks for every layer's results, which keeps layers from fusing. Gives each one's worst gap, and the arrays.

        The reference takes each layer's inputs from the native run, so that no layer is blamed for an earlier one.
        """
        native = self.run("native", self._graph.nodes, self._every_result)
        native |= zip(self._graph.inputs, self._inputs, strict=True)
        worst = []
        for place in range(len(self._layers)):
            if diffs := self.diffs(native, self._run_layer(place, native)):
                worst.append(max(diffs, key=lambda diff: (bool(diff.fault), diff.difference)))
        return worst, native

    def first_divergence(self) -> tuple[TensorDiff | None, bool]:
        """Bisects for the layer up to which the model, cut off there and fused as usual, first differs.

        Also tells whether the least change of that layer's inputs has the same effect.
        """
        wanted = self.run("reference", self._graph.nodes, self._every_result)
        wanted |= zip(self._graph.inputs, self._inputs, strict=True)
        faults: dict[int, TensorDiff | None] = {}

        def differs(last: int) -> bool:
            nodes = list(itertools.chain(*self._layers[: last + 1]))
            got = self.run("native", nodes, self._live_after(nodes, last))
            faults[last] = first_fault(self.diffs(got, {value: wanted[value] for value in got}))
            return bool(faults[last])

        place = bisect.bisect_left(range(len(self._layers)), True, key=differs)
        if place == len(self._layers):
            return None, False
        return faults[place], bool(first_fault(self.diffs(wanted, self._run_layer(place, wanted, self._nudged))))

    def _nudged(self, x: Array) -> Array:
        """Changed by little more than rounding."""
        if x.dtype.kind not in "fc":
            return x
        return np.asarray(x * np.random.default_rng(0).normal(1, NUDGES[self._precision], x.shape), x.dtype)

    def _run_layer(
        self, place: int, arrays: Mapping[Value, Array], change: Callable[[Array], Array] = np.asarray
    ) -> dict[Value, Array]:
        """The reference's results of one layer, which takes its inputs from `arrays`."""
        nodes, results = self._layers[place], tuple(self._results[place])
        operands = tuple(dict.fromkeys(x for node in nodes for x in node.inputs if x in arrays and x not in results))
        run = seeded(interpret(Graph(operands, nodes, results)), SEED)
        return dict(zip(results, run([change(arrays[x]) for x in operands]), strict=True))

    def _live_after(self, nodes: Sequence[Node], last: int) -> list[Value]:
        """The nodes' results that are read after the layer numbered `last`."""
        return [value for node in nodes for value in node.outputs if self._last_reader.get(value, 0) > last]
