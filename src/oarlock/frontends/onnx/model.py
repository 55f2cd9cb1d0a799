"""An ONNX model as a whole: its opsets, its inputs and outputs, and what it uses that Oarlock lacks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from oarlock.constant_budget import allow_constants
from oarlock.errors import InputError, ModelError, UnsupportedError
from oarlock.formats.files import File
from oarlock.formats.onnx import Declaration, ModelRecord, NodeRecord, TensorRecord, element_numbered, read_model
from oarlock.frontends.imported import ImportedModel, Port, naming, refuse_missing
from oarlock.frontends.onnx.node import OPERATORS, REGISTERED
from oarlock.frontends.onnx.ordering import all_nodes, needed_for, reads
from oarlock.frontends.onnx.scope import Scope
from oarlock.frontends.onnx.standard_functions import has_standard_body
from oarlock.frontends.onnx.tensor import Tensor
from oarlock.frontends.selection import Selection, Sizes, as_shape, as_sizes
from oarlock.ir import TensorType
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
        missing = {node.type for node in {x.type: x for x in used}.values() if not _is_known(node, model)}
    refuse_missing(path, "operators", missing, ADVICE, selection.survey)

    stored = [tensor for name, tensor in graph.initializers.items() if name in read]
    weight_bytes = sum(x.array.nbytes for x in (*stored, *_inner_tensors(used)) if x.array is not None)
    allow_constants(weight_bytes)
    scope = Scope(Emitter(), model.opsets, model.functions)
    scope.names.update(graph.initializers)
    with naming(path):
        inputs = [_feed(scope, x, shapes.get(x.name)) for x in declared if x.name in read or not selection.outputs]
        for node in nodes:
            scope.run(node)
        results = list(map(scope.result, names))
        stated = {} if shapes else {port.name: port for port in graph.outputs}
        outputs = [_output_port(name, tensor, stated.get(name)) for name, tensor in zip(names, results, strict=True)]
    counts = Counter(node.type for node in all_nodes(nodes))
    finished = scope.g.finish([tensor.value for tensor in results])
    return ImportedModel(str(path), "ONNX", finished, tuple(inputs), tuple(outputs), counts, weight_bytes)


def _check_opset(opsets: Mapping[str, int]) -> None:
    if not OLDEST_OPSET <= (version := opsets.get("", NEWEST_OPSET)) <= NEWEST_OPSET:
        advice = ". onnx.version_converter can bring it there" if version < OLDEST_OPSET else ""
        raise UnsupportedError(f"it has opset {version}, and Oarlock reads {OLDEST_OPSET} to {NEWEST_OPSET}{advice}")


def _with_their_functions(nodes: Sequence[NodeRecord], model: ModelRecord) -> Iterator[NodeRecord]:
    pending, uncalled = [nodes], dict(model.functions)
    while pending:
        for node in all_nodes(pending.pop()):
            yield node
            if node.type not in REGISTERED and (function := uncalled.pop(node.type, None)):
                pending.append(function.body.nodes)


def _is_known(node: NodeRecord, model: ModelRecord) -> bool:
    if any(node.type in table for table in (OPERATORS, REGISTERED, model.functions)) or node.bare_type in REGISTERED:
        return True
    return has_standard_body(node, model.opsets.get(node.domain, 1))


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
    if port.name in scope.names:
        raise ModelError(f"two inputs are named {port.name!r}")
    if fixed is not None and port.shape is not None and len(fixed) != len(port.shape):
        raise InputError(f"the input {port.name!r} has {len(port.shape)} axes, but is given the shape {list(fixed)}")
    with naming(f"the input {port.name!r}"):
        element, sizes = element_numbered(port.code), _sizes(port) if fixed is None else fixed
        type = TensorType(element.dtype, None if sizes is None else as_shape(sizes))
        type.check_possible()
    scope.names[port.name] = Tensor.of(scope.g.input(type, port.name), element)
    return Port(port.name, element.dtype, sizes or (), ranked=sizes is not None)


def _output_port(name: str, tensor: Tensor, stated: Declaration | None) -> Port:
    if tensor.is_sequence or tensor.present:
        raise UnsupportedError(f"the output {name!r} is not a tensor")
    shape = tensor.value.type.known_shape
    sizes = _sizes(stated) if stated else None
    if shape is not None and (sizes is None or len(sizes) != len(shape)):
        sizes = as_sizes(shape)
    return Port(name, tensor.value.type.dtype, sizes or (), ranked=sizes is not None)
