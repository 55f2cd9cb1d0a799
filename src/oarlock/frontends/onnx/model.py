"""An ONNX model as a whole: its opsets, its inputs and outputs, and what it uses that Oarlock lacks."""

from __future__ import annotations

import math
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, Sequence

from oarlock.constant_budget import allow_constants
from oarlock.errors import InputError, ModelError, UnsupportedError
from oarlock.formats.files import File
from oarlock.formats.onnx import Declaration, ModelRecord, NodeRecord, TensorRecord, element_numbered, read_model
from oarlock.frontends.imported import ImportedModel, Port, naming, refuse_missing
from oarlock.frontends.onnx.lookup import find_meaning
from oarlock.frontends.onnx.node import REGISTERED
from oarlock.frontends.onnx.ordering import all_nodes, needed_for, reads
from oarlock.frontends.onnx.scope import Scope, origin_of
from oarlock.frontends.onnx.tensor import Tensor
from oarlock.frontends.selection import Selection, Sizes, as_shape, as_sizes
from oarlock.frontends.survey import Survey
from oarlock.ir import FLOAT32, TensorType, Value
from oarlock.ops import Emitter

OLDEST_OPSET, NEWEST_OPSET = 7, 29
ADVICE = "Register your own with oarlock.register_operator: see docs/plugins.md"


def import_onnx(path: File, weights: File | None, selection: Selection, needs_weights: bool) -> ImportedModel:
    model = read_model(path, weights, needs_weights)
    graph = model.graph
    with naming(path):
        # Old files list their weights among the inputs too.
        declared = [port for port in graph.inputs if port.name not in graph.initializers]
        shapes = selection.shapes_of([port.name for port in declared])
        selection.check_outputs({*(x.name for x in declared), *(x for y in graph.nodes for x in y.outputs if x)})
        names = selection.outputs or [port.name for port in graph.outputs]
        if not names:
            raise ModelError("its graph has no outputs")
        nodes = needed_for(names, graph)
        read = {*names, *(name for node in nodes for name in reads(node))}
        used = list(_with_their_functions(nodes, model))
        for opsets in (model.opsets, *(function.opsets for function in model.functions.values())):
            _check_opset(opsets)
        missing = _missing_types(used, model)
    refuse_missing(path, "operators", missing, ADVICE, selection.survey)

    stored = [tensor for name, tensor in graph.initializers.items() if name in read]
    weight_bytes = sum(x.array.nbytes for x in (*stored, *_inner_tensors(used)) if x.array is not None)
    allow_constants(weight_bytes)
    scope = Scope(Emitter(), model.opsets, model.functions)
    scope.names.update(graph.initializers)
    with naming(path):
        inputs = [_feed(scope, x, shapes.get(x.name)) for x in declared if x.name in read or not selection.outputs]
        for node in nodes:
            if selection.survey:
                _survey(scope, node, model, selection.survey)
            else:
                scope.run(node)
        results = list(map(scope.result, names))
        stated = {} if shapes else {port.name: port for port in graph.outputs}
        outputs = [_output_port(name, tensor, stated.get(name)) for name, tensor in zip(names, results, strict=True)]
    counts = Counter(node.type for node in all_nodes(nodes))
    surveyed = selection.survey.values() if selection.survey else []
    finished = scope.g.finish([*(tensor.value for tensor in results), *surveyed])
    return ImportedModel(str(path), "ONNX", finished, tuple(inputs), tuple(outputs), counts, weight_bytes)


def _check_opset(opsets: Mapping[str, int]) -> None:
    if not OLDEST_OPSET <= (version := opsets.get("", NEWEST_OPSET)) <= NEWEST_OPSET:
        advice = ". onnx.version_converter can bring it there" if version < OLDEST_OPSET else ""
        raise UnsupportedError(f"it has opset {version}, and Oarlock reads {OLDEST_OPSET} to {NEWEST_OPSET}{advice}")


def _with_their_functions(nodes: Sequence[NodeRecord], model: ModelRecord) -> Iterator[NodeRecord]:
    pending, called = [nodes], set()
    while pending:
        for node in all_nodes(pending.pop()):
            yield node
            if node.type in model.functions and node.type not in called and node.type not in REGISTERED:
                called.add(node.type)
                pending.append(model.functions[node.type].body.nodes)


def _missing_types(nodes: Sequence[NodeRecord], model: ModelRecord) -> set[str]:
    opsets = ChainMap(dict(model.opsets), *(dict(function.opsets) for function in model.functions.values()))
    if unlisted := {node.domain for node in nodes}.difference(opsets):
        raise ModelError(f"it has no opset for the domain {min(unlisted)!r}. Is it cut short?")
    kinds = {node.type: node for node in nodes}
    return {type for type, node in kinds.items() if not find_meaning(node, opsets, model.functions)}


def _survey(scope: Scope, node: NodeRecord, model: ModelRecord, survey: Survey) -> None:
    """A loop, a branch or the call of a function counts as one layer."""
    read, written = reads(node), [name for name in node.outputs if name]

    def apply() -> list[Value]:
        scope.run(node)
        return [scope.result(name).value for name in written]

    used = list(_with_their_functions([node], model))
    is_known = survey.missing.isdisjoint(x.type for x in used)
    layer = survey.visit(origin_of(node), read, written, apply if is_known else None)
    stored = [model.graph.initializers[name] for name in read if name in model.graph.initializers]
    layer.weights = sum(math.prod(tensor.shape) for tensor in (*stored, *_inner_tensors(used)))
    if layer.outputs is None:
        scope.names.update({name: Tensor(scope.g.input(TensorType(FLOAT32, None))) for name in written})


def _inner_tensors(nodes: Sequence[NodeRecord]) -> Iterator[TensorRecord]:
    for node in nodes:
        yield from (value for value, _ in node.attributes.values() if isinstance(value, TensorRecord))
        yield from (tensor for graph in node.graphs() for tensor in graph.initializers.values())


def _sizes(port: Declaration) -> Sizes | None:
    return None if port.shape is None else tuple(size if isinstance(size, int) else None for size in port.shape)


def _feed(scope: Scope, port: Declaration, fixed: Sizes | None) -> Port:
    """A declared size binds, as it does in ONNX Runtime: exporters bake such sizes into the graph."""
    if port.is_sequence or port.is_optional or not port.code:
        raise UnsupportedError(f"the input {port.name!r} is not a tensor")
    if not port.name or port.name in scope.names:
        raise ModelError(f"each input needs a name of its own, and {port.name!r} is none")
    if fixed is not None and port.shape is not None and len(fixed) != len(port.shape):
        raise InputError(f"the input {port.name!r} has {len(port.shape)} axes, but is given the shape {list(fixed)}")
    with naming(f"the input {port.name!r}"):
        element, sizes = element_numbered(port.code), _sizes(port) if fixed is None else fixed
        type = TensorType(element.dtype, None if sizes is None else as_shape(sizes))
        type.check_possible()
    scope.names[port.name] = Tensor.of(scope.g.input(type, port.name), element)
    return Port(port.name, element.dtype, sizes or (), ranked=sizes is not None, sizes_bind=True)


def _output_port(name: str, tensor: Tensor, stated: Declaration | None) -> Port:
    if tensor.is_sequence or tensor.present:
        raise UnsupportedError(f"the output {name!r} is not a tensor")
    shape = tensor.value.type.known_shape
    sizes = _sizes(stated) if stated else None
    if shape is not None and (sizes is None or len(sizes) != len(shape)):
        sizes = as_sizes(shape)
    return Port(name, tensor.value.type.dtype, sizes or (), ranked=sizes is not None)
