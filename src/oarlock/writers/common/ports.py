"""A model's inputs and outputs, as a written file can declare them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oarlock.frontends import ImportedModel, Port
from oarlock.frontends.selection import as_shape
from oarlock.ir import INT64, UNKNOWN, Graph, Origin, ShapeError, TensorType, Value, prune
from oarlock.ir.propagation import types_of_values
from oarlock.passes.rewriter import Rewriter
from oarlock.writers.common.refusal import Refusals


def port_values(ports: Sequence[Port], values: Sequence[Value]) -> Iterator[tuple[Port, Value, list[Value]]]:
    """Each port with its tensor and its vectors of offsets, given the graph's inputs or outputs."""
    remaining = iter(values)
    for port in ports:
        yield port, next(remaining), [next(remaining) for _ in range(port.lod_levels)]


def varying_values(graph: Graph) -> set[Value]:
    """The values that depend on the inputs."""
    varying = set(graph.inputs)
    for node in graph.nodes:
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
    return varying


def declared_type(port: Port) -> TensorType:
    return TensorType(port.dtype, as_shape(port.shape) if port.ranked else None)


def without_lod(model: ImportedModel, format: str) -> Graph:
    """The graph with one value for each port. Outputs lose their LoD; an input whose LoD matters is refused."""
    outputs = tuple(tensor for _, tensor, _ in port_values(model.outputs, model.graph.outputs))
    graph = prune(replace(model.graph, outputs=outputs))
    uses, refusals = graph.use_counts(), Refusals(format)
    inputs: dict[Value, Value] = {}
    for port, tensor, lod in port_values(model.inputs, graph.inputs):
        inputs[tensor] = Value(tensor.type, port.name)
        inputs |= {offsets: Value(TensorType.of(np.empty(0, INT64))) for offsets in lod}
        if not port.lod_optional and any(uses[offsets] for offsets in lod):
            readers = [node.origin for node in graph.nodes if not set(lod).isdisjoint(node.inputs)]
            for origin in readers or [Origin("input", port.name)]:
                refusals.add(origin, f"it reads the LoD of the input {port.name!r}")
    refusals.raise_any()
    return _WithInputs(graph, inputs).run()


def refuse_complex_ports(model: ImportedModel, format: str) -> None:
    refusals = Refusals(format)
    for kind, ports in (("input", model.inputs), ("output", model.outputs)):
        for port in ports:
            if port.dtype.kind == "c":
                refusals.add(Origin(kind, port.name), "it is complex: export its two parts, as `paddle.as_real` gives")
    refusals.raise_any()


def with_forced_sizes(model: ImportedModel) -> ImportedModel:
    """Fixes each declared input size that is the only one the model accepts, such as the number of channels.

    Also those that a rank depends on: the length of a fed shape, or the number of coordinates in fed indices.
    """
    inputs = {value: Value(value.type, value.name) for value in model.graph.inputs}

    def open_ranks(tensor: Value, type: TensorType) -> int:
        """How many values have no known rank, if one input has this type."""
        types = types_of_values(model.graph, [type if old is tensor else new.type for old, new in inputs.items()])
        return sum(found.known_shape is None for found in types.values())

    def accepts(tensor: Value, type: TensorType) -> bool:
        try:
            open_ranks(tensor, type)
        except ShapeError:
            return False
        return True

    for port, tensor, _ in port_values(model.inputs, model.graph.inputs):
        for axis, size in enumerate(port.shape if port.ranked else ()):
            type = inputs[tensor].type
            if size and type.shape[axis] is UNKNOWN:
                others = (other for other in (2 * size, size + 1, size - 1, size + 32) if other)
                if not any(accepts(tensor, _resized(type, axis, other)) for other in others) and accepts(
                    tensor, _resized(type, axis, size)
                ):
                    inputs[tensor].type = _resized(type, axis, size)
        type = inputs[tensor].type
        if type.dtype.kind == "i" and port.shape and port.shape[-1] is not None and type.shape[-1] is UNKNOWN:
            fixed = _resized(type, type.rank - 1, port.shape[-1])
            if accepts(tensor, fixed) and open_ranks(tensor, fixed) < open_ranks(tensor, type):
                inputs[tensor].type = fixed
    return replace(model, graph=_WithInputs(model.graph, inputs).run())


def _resized(type: TensorType, axis: int, size: int) -> TensorType:
    return TensorType(type.dtype, (*type.shape[:axis], size, *type.shape[axis + 1 :]))


class _WithInputs(Rewriter):
    """Copies a graph, names included, with other inputs or constants in place of its inputs."""

    def __init__(self, graph: Graph, inputs: dict[Value, Value]) -> None:
        super().__init__(Graph((), graph.nodes, graph.outputs))
        for old, new in inputs.items():
            self._new[old] = new if new.constant is not None else self.g.input(new.type, new.name)

    def run(self) -> Graph:
        graph = super().run()
        for old, new in self._new.items():
            new.name = new.name or old.name
        return graph
