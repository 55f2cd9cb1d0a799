"""Builds a graph node by node, typing each result as it goes."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from oarlock.ir.graph import Graph, Node, Op, Origin, RegionOp, Value, prune
from oarlock.ir.types import Array, TensorType


class Builder:
    def __init__(self) -> None:
        self.origin = Origin("graph", "")
        """Given to each node that is added."""
        self._inputs: list[Value] = []
        self._nodes: list[Node] = []

    def input(self, type: TensorType, name: str = "") -> Value:
        self._inputs.append(Value(type, name))
        return self._inputs[-1]

    def constant(self, contents: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Value:
        array = np.asarray(contents, dtype).view()
        array.flags.writeable = False
        return Value(TensorType.of(array), name)

    def apply_all(self, op: Op, *inputs: Value) -> tuple[Value, ...]:
        node = Node(op, inputs, (), self.origin)
        node.outputs = tuple(Value(type, producer=node) for type in op.result_types([x.type for x in inputs]))
        self._nodes.append(node)
        return node.outputs

    def apply(self, op: Op, *inputs: Value) -> Value:
        """Add an operator that has one result."""
        (result,) = self.apply_all(op, *inputs)
        return result

    def evaluate_now(self, value: Value) -> Array | None:
        """A value's contents, unless they depend on the graph's inputs."""
        if value.type.value is not None or value.producer is None or isinstance(value.producer.op, RegionOp):
            return value.type.value
        operands = []
        for operand in value.producer.inputs:
            if (array := self.evaluate_now(operand)) is None:
                return None
            operands.append(array)
        return value.producer.op.results(operands)[value.producer.outputs.index(value)]

    def finish(self, outputs: Iterable[Value]) -> Graph:
        return prune(Graph(tuple(self._inputs), self._nodes, tuple(outputs)))
