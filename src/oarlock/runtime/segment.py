"""A run of nodes that one native call replays, and its binding to sizes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oarlock import ops
from oarlock.ir import Array, DType, Graph, Node, Runner, ShapeError, TensorType, Value, all_known, claim_memory
from oarlock.kernels.binding import DeclinedError
from oarlock.kernels.kernel import ARENA
from oarlock.kernels.lowering import Bind
from oarlock.runtime.interpreter import interpret
from oarlock.runtime.plan import Buffers, Constant, Plan, PlanBuilder, Tensor, array_tensor
from oarlock.runtime.replayer import Replayer

MOST_PLANS = 64
MOST_CACHED_BYTES = 2**25
"""Of what bind computes from shapes, such as anchors."""


@dataclass(frozen=True)
class _Bound:
    graph: Graph
    plan: Plan
    replayer: Replayer
    fresh: list[tuple[tuple[int, ...], DType]]
    """The arrays that each call allocates."""
    results: list[tuple[int, tuple[int, ...]] | Array]
    """For each output, which of the call's arrays it is and its shape, or its contents."""
    needed_bytes: int

    def __call__(self, operands: Sequence[Array]) -> list[Array]:
        claim_memory(self.needed_bytes)
        arrays = [x if x.flags.c_contiguous and x.flags.aligned else x.copy() for x in operands]
        arrays += [np.empty(shape, dtype) for shape, dtype in self.fresh]
        if self.plan.nodes and not self.replayer.run(self.plan, arrays):
            return interpret(self.graph)(operands)
        return [_shaped(arrays[x[0]], x[1]) if isinstance(x, tuple) else x for x in self.results]


def _shaped(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else array.reshape(shape)


class Segment:
    """Each node is a view, has a bind function, or is static: computed at bind, from shapes and constants."""

    def __init__(
        self,
        graph: Graph,
        binds: Mapping[Node, Bind],
        static: set[Value],
        replayer: Replayer,
        without: Callable[[Graph, set[Node]], Runner],
    ) -> None:
        """`without` prepares the graph to run with some nodes in NumPy."""
        self.inputs: Sequence[Value] = graph.inputs
        self.outputs: Sequence[Value] = graph.outputs
        self.graph = graph
        self._binds, self._static, self._replayer, self._without = binds, static, replayer, without
        read = {value for node in graph.nodes for value in node.inputs[node.op.shape_operands]}
        computed = [node for node in graph.nodes if self._is_static(node) and not isinstance(node.op, ops.ShapeOf)]
        read.update(value for node in computed for value in node.inputs)
        self._contents_matter = [value in read for value in graph.inputs]
        self._viewed: dict[Value, Value] = {}
        """For a view, the value whose memory it shares."""
        for node in graph.nodes:
            if isinstance(node.op, ops.View):
                self._viewed[node.outputs[0]] = self._viewed.get(node.inputs[0], node.inputs[0])
        owners = {self._viewed.get(value, value) for value in graph.outputs}
        self._leaving = [x for node in graph.nodes if node in binds for x in node.outputs if x in owners]
        self._numbers = {value: number for number, value in enumerate([*self.inputs, *self._leaving])}
        """Of the arrays that each call brings."""
        self._shared = Buffers(ARENA + 1 + len(self._numbers))
        constants = dict.fromkeys(x for node in graph.nodes for x in node.inputs if x.constant is not None)
        self._constants: dict[Value, Tensor] = {x: Constant(x.type, self._shared) for x in constants}
        self._runners: dict[Hashable, tuple[Runner, int]] = {}

    def run(self, operands: Sequence[Array]) -> list[Array]:
        signature = tuple(
            (x.shape, x.tobytes()) if matters else x.shape
            for x, matters in zip(operands, self._contents_matter, strict=True)
        )
        runner, _ = self._runners.get(signature) or self._remember(signature, self._bind(operands))
        return runner(operands)

    def _remember(self, signature: Hashable, entry: tuple[Runner, int]) -> tuple[Runner, int]:
        """The dictionary is replaced, never changed, so that concurrent calls need no lock."""
        kept = [*self._runners.items()][1 - MOST_PLANS :]
        while kept and entry[1] + sum(size for _, (_, size) in kept) > MOST_CACHED_BYTES:
            del kept[0]
        self._runners = dict([*kept, (signature, entry)])
        return entry

    def _is_static(self, node: Node) -> bool:
        return node.outputs[0] in self._static

    @np.errstate(all="ignore")
    def _bind(self, operands: Sequence[Array]) -> tuple[Runner, int]:
        """Checks every size, and so is what keeps the kernels inside their buffers. Gives the bytes it holds, too."""
        for value, x in zip(self.inputs, operands, strict=True):
            assert value.type.admits(x), f"kernels that were compiled for {value.type} have met {TensorType.of(x)}"
        plan, tensors = PlanBuilder(self._replayer.machine, self._shared), self._constants.copy()
        for number, (value, x, matters) in enumerate(zip(self.inputs, operands, self._contents_matter, strict=True)):
            tensors[value] = array_tensor(number, TensorType(x.dtype, x.shape, x.copy() if matters else None))
        declined = set()
        for node in self.graph.nodes:
            try:
                self._bind_node(plan, node, tensors)
            except ShapeError as error:
                raise node.blame(error) from None
            except DeclinedError:
                declined.add(node)
        if declined:
            return self._without(self.graph, declined), 0

        def result(value: Value) -> tuple[int, tuple[int, ...]] | Array:
            number = self._numbers.get(self._viewed.get(value, value))
            return tensors[value].value if number is None or value in self._static else (number, tensors[value].shape)

        fresh = [(tensors[value].shape, value.type.dtype) for value in self._leaving]
        made = itertools.islice(tensors.values(), len(self._constants), None)
        held = sum(x.type.value.nbytes for x in made if x.type.value is not None)
        finished = plan.finish()
        needed = finished.arena_bytes + finished.scratch_bytes * plan.threads
        needed += sum(tensors[value].type.claimed_bytes for value in self._leaving)
        return _Bound(self.graph, finished, self._replayer, fresh, list(map(result, self.outputs)), needed), held

    def _bind_node(self, plan: PlanBuilder, node: Node, tensors: dict[Value, Tensor]) -> None:
        inputs, op = [tensors[value] for value in node.inputs], node.op
        if node.outputs[0] in self._static and not isinstance(op, ops.ShapeOf):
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


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
