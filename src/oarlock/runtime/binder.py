"""Binds a run of nodes to sizes. It checks every size, and so is what keeps the kernels inside their buffers."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.ir import Array, DType, Graph, Node, ShapeError, TensorType, Value, all_known
from oarlock.kernels.binding import DeclinedError
from oarlock.kernels.kernel import ARENA
from oarlock.kernels.lowering import Bind
from oarlock.runtime.plan import Buffers, Constant, Machine, Plan, PlanBuilder, Tensor, array_tensor


class InArray(NamedTuple):
    number: int
    """Among the call's arrays, which are its inputs and then those that it allocates."""
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Binding:
    plan: Plan
    fresh: list[tuple[tuple[int, ...], DType]]
    """The arrays that each call allocates."""
    results: list[InArray | Array]
    """For each output, where it is, or its contents."""
    needed_bytes: int
    """For each call."""
    held_bytes: int
    """Of what was computed from shapes, such as anchors."""


class NodesDeclinedError(Exception):
    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes


def memory_owners(graph: Graph) -> list[Value]:
    """For each output, the value whose memory it shares."""
    viewed: dict[Value, Value] = {}
    for node in graph.nodes:
        if isinstance(node.op, ops.View):
            viewed[node.outputs[0]] = viewed.get(node.inputs[0], node.inputs[0])
    return [viewed.get(value, value) for value in graph.outputs]


class Binder:
    """Each node is a view, has a bind function, or is static: computed at bind, from shapes and constants."""

    def __init__(self, graph: Graph, binds: Mapping[Node, Bind], static: set[Value]) -> None:
        self._graph, self._binds, self._static, self._owners = graph, binds, static, memory_owners(graph)
        read = {value for node in graph.nodes for value in node.inputs[node.op.shape_operands]}
        read.update(value for node in graph.nodes if self._is_computed_now(node) for value in node.inputs)
        self.contents_matter = [value in read for value in graph.inputs]
        """For each input, whether `bind` reads more than its shape."""
        owners = set(self._owners)
        self._leaving = [x for node in graph.nodes if node in binds for x in node.outputs if x in owners]
        self._numbers = {value: number for number, value in enumerate([*graph.inputs, *self._leaving])}
        self._shared = Buffers(ARENA + 1 + len(self._numbers))
        constants = dict.fromkeys(x for node in graph.nodes for x in node.inputs if x.constant is not None)
        self._constants: dict[Value, Tensor] = {x: Constant(x.type, self._shared) for x in constants}

    def _is_computed_now(self, node: Node) -> bool:
        return node.outputs[0] in self._static and not isinstance(node.op, ops.ShapeOf)

    @np.errstate(all="ignore")
    def bind(self, inputs: Sequence[TensorType], machine: Machine) -> Binding:
        builder, tensors, declined = PlanBuilder(machine, self._shared), self._constants.copy(), []
        tensors.update(zip(self._graph.inputs, itertools.starmap(array_tensor, enumerate(inputs)), strict=True))
        for node in self._graph.nodes:
            try:
                self._bind_node(builder, node, tensors)
            except ShapeError as error:
                raise node.blame(error) from None
            except DeclinedError:
                declined.append(node)
        if declined:
            raise NodesDeclinedError(declined)

        def result(value: Value, owner: Value) -> InArray | Array:
            number, tensor = self._numbers.get(owner), tensors[value]
            return tensor.value if number is None or value in self._static else InArray(number, tensor.shape)

        plan, leaving = builder.finish(), [tensors[value] for value in self._leaving]
        made = itertools.islice(tensors.values(), len(self._constants), None)
        return Binding(
            plan,
            [(x.shape, x.type.dtype) for x in leaving],
            list(map(result, self._graph.outputs, self._owners)),
            plan.arena_bytes + plan.scratch_bytes * machine.threads + sum(x.type.claimed_bytes for x in leaving),
            sum(x.type.value.nbytes for x in made if x.type.value is not None),
        )

    def _bind_node(self, plan: PlanBuilder, node: Node, tensors: dict[Value, Tensor]) -> None:
        inputs, op = [tensors[value] for value in node.inputs], node.op
        if self._is_computed_now(node):
            for value, array in zip(node.outputs, op.results([x.value for x in inputs]), strict=True):
                tensors[value] = plan.constant(_read_only(array))
            return
        types = op.result_types([x.type for x in inputs])
        assert all(all_known(type.shape) for type in types), f"the shape rule of {op} has left a size open"
        if isinstance(op, ops.View):
            tensors[node.outputs[0]] = plan.view(inputs[0], types[0])
        elif isinstance(op, ops.ShapeOf):
            tensors[node.outputs[0]] = plan.constant(_read_only(Tensor(types[0], 0).value))
        else:
            outputs = [
                plan.result(self._numbers[value], type) if value in self._numbers else plan.allocate(type)
                for value, type in zip(node.outputs, types, strict=True)
            ]
            tensors.update(zip(node.outputs, outputs, strict=True))
            if any(0 not in y.shape for y in outputs):
                plan.node = node
                self._binds[node](plan, *inputs, *outputs)
            elif isinstance(op, ops.Gather) and 0 not in inputs[1].shape:  # Its indices must still be checked.
                raise DeclinedError


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
