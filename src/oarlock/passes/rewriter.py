"""Rebuilds a graph node by node. Types are inferred anew, so they gain from whatever a pass has found out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oarlock.ir import Graph, Node, ShapeError, Value
from oarlock.ops import Emitter


class Rewriter:
    """Copies a graph. A pass overrides `rewrite`."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.g = graph, Emitter()
        self._new = {value: self.g.input(value.type, value.name) for value in graph.inputs}

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        """What stands for the node's outputs in the new graph, given what stands for its inputs."""
        return self.g.apply_all(node.op, *inputs)

    def new(self, value: Value) -> Value:
        return self._new.get(value, value)

    def substitute(self, replacements: Mapping[Value, Value]) -> None:
        """For values that the graph reads and doesn't define."""
        self._new.update(replacements)

    def output(self, value: Value) -> Value:
        return self.new(value)

    def run(self) -> Graph:
        for node in self.graph.nodes:
            self.g.origin = node.origin
            try:
                results = self.rewrite(node, list(map(self.new, node.inputs)))
            except ShapeError as error:
                raise node.blame(error) from None
            self._new.update(zip(node.outputs, results, strict=False))
        return self.g.finish(list(map(self.output, self.graph.outputs)))
