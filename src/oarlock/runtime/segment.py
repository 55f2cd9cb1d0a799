"""A run of nodes that one native call replays, with a plan for each set of sizes that it has lately met."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np

from oarlock.ir import Array, Graph, Node, Runner, TensorType, Value, claim_memory
from oarlock.runtime.binder import Binder, Binding, InArray, NodesDeclinedError
from oarlock.runtime.interpreter import interpret
from oarlock.runtime.replayer import Replayer

MOST_PLANS = 64
MOST_CACHED_BYTES = 2**25
"""Of what bind computes from shapes."""


class Segment:
    def __init__(
        self, graph: Graph, binder: Binder, replayer: Replayer, without: Callable[[Graph, set[Node]], Runner]
    ) -> None:
        """`without` prepares the graph to run with some nodes in NumPy."""
        self.inputs: Sequence[Value] = graph.inputs
        self.outputs: Sequence[Value] = graph.outputs
        self.graph, self._binder, self._replayer, self._without = graph, binder, replayer, without
        self._runners: dict[Hashable, tuple[Runner, int]] = {}

    def run(self, operands: Sequence[Array]) -> list[Array]:
        signature = tuple(
            (x.shape, x.tobytes()) if matters else x.shape
            for x, matters in zip(operands, self._binder.contents_matter, strict=True)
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

    def _bind(self, operands: Sequence[Array]) -> tuple[Runner, int]:
        """Gives the bytes that it holds, too."""
        types = []
        for value, x, matters in zip(self.inputs, operands, self._binder.contents_matter, strict=True):
            assert value.type.admits(x), f"kernels that were compiled for {value.type} have met {TensorType.of(x)}"
            types.append(TensorType(x.dtype, x.shape, x.copy() if matters else None))
        try:
            binding = self._binder.bind(types, self._replayer.machine)
        except NodesDeclinedError as error:
            return self._without(self.graph, set(error.nodes)), 0
        return partial(_replay, self.graph, self._replayer, binding), binding.held_bytes


def _replay(graph: Graph, replayer: Replayer, binding: Binding, operands: Sequence[Array]) -> list[Array]:
    claim_memory(binding.needed_bytes)
    arrays = [x if x.flags.c_contiguous and x.flags.aligned else x.copy() for x in operands]
    arrays += [np.empty(shape, dtype) for shape, dtype in binding.fresh]
    if binding.plan.nodes and not replayer.run(binding.plan, arrays):
        return interpret(graph)(operands)
    return [_shaped(arrays[x.number], x.shape) if isinstance(x, InArray) else x for x in binding.results]


def _shaped(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else array.reshape(shape)
