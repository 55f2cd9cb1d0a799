"""Each source layer's shapes, weights and arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from oarlock import ops
from oarlock.compiler import optimize
from oarlock.compiler.partition import partition
from oarlock.frontends import ImportedModel, Port
from oarlock.frontends.selection import Sizes, as_shape, as_sizes
from oarlock.frontends.survey import SourceLayer, Survey
from oarlock.ir import Graph, Node, Origin, RegionOp, ShapeError, TensorType, Value, product, prune
from oarlock.ir.propagation import types_of_values


@dataclass(frozen=True)
class LayerFacts:
    name: str
    type: str
    shapes: list[Sizes | None]
    """Of its outputs. None is a shape whose very rank is open."""
    weights: int
    flops: int | None
    """None if it isn't known."""
    in_numpy: bool | None = None
    """Whether any part of it has no kernel. None if the model lacks a layer or its weights."""


def marked(type: str, in_numpy: bool | None) -> str:
    return f"{type} (NumPy)" if in_numpy else type


def describe_layers(model: ImportedModel, survey: Survey) -> tuple[list[LayerFacts], dict[str, Sizes]]:
    """Also gives the input shapes that they hold for. Layers that only make a constant out of nothing are left out."""
    shapes, types = _assumed_types(model)
    facts, seen, varying = [], set[Node](), set(model.graph.inputs)
    for layer in survey.layers:
        nodes = list(_new_nodes(layer, seen))
        operands = [value for node in nodes for value in node.inputs]
        weights = layer.weights or sum(_open_weight(x) for x in set(operands) - varying)
        outputs = layer.outputs or []
        if layer.outputs is None or weights or not varying.isdisjoint([*operands, *outputs]):
            varying.update(outputs, *(node.outputs for node in nodes))
            counts = [_flops(node, types) for node in nodes]
            flops = None if layer.outputs is None or None in counts else sum(filter(None, counts))
            found = [types.get(value, value.type).known_shape for value in outputs]
            sizes = [None if shape is None else as_sizes(shape) for shape in found]
            facts.append(LayerFacts(layer.origin.name, layer.origin.kind, sizes, weights, flops))
    if not lacks_weights(model, facts) and (origins := _layers_in_numpy(model.graph, survey)) is not None:
        facts = [replace(layer, in_numpy=Origin(layer.type, layer.name) in origins) for layer in facts]
    return facts, shapes


def lacks_weights(model: ImportedModel, layers: Sequence[LayerFacts]) -> bool:
    return not model.weight_bytes and any(layer.weights for layer in layers)


def _layers_in_numpy(graph: Graph, survey: Survey) -> set[Origin] | None:
    """The passes decide that, and they need the weights. A survey's graph has each layer's results as outputs too."""
    if any(layer.outputs is None for layer in survey.layers):
        return None
    outputs = graph.outputs[: len(graph.outputs) - len(survey.values())]
    with suppress(ShapeError), np.errstate(all="ignore"):
        parts = partition(optimize(prune(Graph(graph.inputs, graph.nodes, outputs))))
        return {part.origin for part in parts if isinstance(part, Node)}
    return None


def _assumed_types(model: ImportedModel) -> tuple[dict[str, Sizes], dict[Value, TensorType]]:
    """At the declared sizes, with a batch of one where that is free. Some models can't run at what they declare."""
    shapes = {port.name: _with_batch(port) for port in model.inputs if port.ranked}
    inputs = {x.name: x for x in reversed(model.graph.inputs)}
    assumed = {inputs[name]: TensorType(inputs[name].type.dtype, as_shape(shape)) for name, shape in shapes.items()}
    with suppress(ShapeError):
        return shapes, types_of_values(model.graph, [assumed.get(x, x.type) for x in model.graph.inputs])
    return {name: as_sizes(inputs[name].type.known_shape or ()) for name in shapes}, {}


def _with_batch(port: Port) -> Sizes:
    is_free = port.shape[:1] == (None,) and (port.lod_optional or not port.lod_levels)
    return (1, *port.shape[1:]) if is_free else port.shape


def _new_nodes(layer: SourceLayer, seen: set[Node]) -> Iterator[Node]:
    waiting = list(layer.outputs or [])
    while waiting:
        if (node := waiting.pop().producer) and node not in seen:
            seen.add(node)
            waiting += node.inputs
            yield node


def _open_weight(value: Value) -> int:
    """The size of a blob that a prototxt without weights only gives a shape."""
    size = 0 if value.is_computed or value.constant is not None else product(value.type.shape)
    return size if isinstance(size, int) else 0


def _flops(node: Node, types: Mapping[Value, TensorType]) -> int | None:
    if isinstance(node.op, RegionOp):
        return None
    if not isinstance(node.op, ops.Conv | ops.ConvTranspose | ops.MatMul):
        return 0
    inputs, outputs = ([types.get(x, x.type) for x in values] for values in (node.inputs, node.outputs))
    if any(type.known_shape is None for type in inputs + outputs):
        return None
    return 2 * ops.multiplications(node.op, inputs, outputs) or None
