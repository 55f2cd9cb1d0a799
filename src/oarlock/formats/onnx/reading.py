"""Turns ONNX's messages into records."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError

from oarlock.errors import Error, ModelError
from oarlock.formats.diagnosis import Kind, bad_file
from oarlock.formats.files import File, decode
from oarlock.formats.onnx.external import ExternalData
from oarlock.formats.onnx.lifting import read_apart
from oarlock.formats.onnx.messages import MESSAGES
from oarlock.formats.onnx.records import (
    Attribute,
    Declaration,
    FunctionRecord,
    GraphRecord,
    ModelRecord,
    NodeRecord,
    Reference,
)
from oarlock.formats.onnx.tensors import TensorReader
from oarlock.limits import enforce, enforce_nesting

_TENSORS_PER_OPERATOR = 8
_ATTRIBUTE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings"}
_ATTRIBUTE_FIELDS |= {11: "sparse_tensor", 13: "tp"}


def read_model(path: File, weights: File | None = None, needs_weights: bool = True) -> ModelRecord:
    """`weights` takes the place of the file that external data names."""
    try:
        program, lifted = read_apart(path)
        model = MESSAGES["Model"].FromString(program)
    except DecodeError:
        raise bad_file(path, Kind.ONNX) from None
    # The opsets follow the graph, so a file that is cut between the two has none.
    if not model.HasField("graph") or not model.opset_import:
        raise bad_file(path, Kind.ONNX)
    try:
        with ExternalData(path, weights, needs_weights) as external:
            reader = _Reader(TensorReader(lifted, external.read))
            graph = reader.graph(model.graph, 0)
            functions = {_type(x.domain, x.name, x.overload): reader.function(x) for x in model.functions}
        external.check_weights_used()
        external.record_reads()
    except Error as error:
        raise type(error)(f"{path}: {error}") from None
    return ModelRecord(graph, _opsets(model.opset_import), functions, _metadata(model))


def read_function(serialized: bytes) -> FunctionRecord:
    """For the bodies that the `onnx` package gives."""
    return _Reader(TensorReader([], lambda *_: None)).function(MESSAGES["Function"].FromString(serialized))


class _Reader:
    def __init__(self, tensors: TensorReader) -> None:
        self._tensors, self._node_count = tensors, 0

    def graph(self, graph: Any, depth: int) -> GraphRecord:
        enforce_nesting(depth, "graphs", ModelError)
        stored = len(graph.initializer) + len(graph.sparse_initializer) + len(graph.input) + len(graph.output)
        self._count(stored // _TENSORS_PER_OPERATOR)
        initializers = {decode(x.name): self._tensors.dense(x) for x in graph.initializer}
        initializers |= {decode(x.values.name): self._tensors.sparse(x) for x in graph.sparse_initializer}
        inputs, outputs = (tuple(_declaration(x.name, x.type) for x in ports) for ports in (graph.input, graph.output))
        return GraphRecord(self._nodes(graph.node, depth), inputs, outputs, initializers)

    def function(self, function: Any) -> FunctionRecord:
        inputs, outputs = (tuple(Declaration(decode(x), 0, None) for x in y) for y in (function.input, function.output))
        body = GraphRecord(self._nodes(function.node, 0), inputs, outputs, {})
        attributes = dict.fromkeys(map(decode, function.attribute)) | self._attributes(function.attribute_proto, 0)
        return FunctionRecord(body, _opsets(function.opset_import), attributes)

    def _count(self, nodes: int) -> None:
        self._node_count += nodes
        enforce("operators", self._node_count, "it has at least {} operators", ModelError)

    def _nodes(self, nodes: Any, depth: int) -> tuple[NodeRecord, ...]:
        self._count(len(nodes))
        return tuple(
            NodeRecord(
                _type(node.domain, node.op_type, node.overload),
                _domain(node.domain),
                decode(node.name),
                tuple(map(decode, node.input)),
                tuple(map(decode, node.output)),
                self._attributes(node.attribute, depth),
            )
            for node in nodes
        )

    def _attributes(self, attributes: Iterable[Any], depth: int) -> dict[str, Attribute]:
        return {decode(x.name): Attribute(self._value(x, depth), x) for x in attributes}

    def _value(self, attribute: Any, depth: int) -> Any:
        if attribute.ref_attr_name:
            return Reference(decode(attribute.ref_attr_name))
        match field := _ATTRIBUTE_FIELDS.get(attribute.type):
            case "f" | "i":
                return getattr(attribute, field)
            case "floats" | "ints":
                return tuple(getattr(attribute, field))
            case "s":
                return decode(attribute.s)
            case "strings":
                return tuple(map(decode, attribute.strings))
            case "t":
                return self._tensors.dense(attribute.t)
            case "sparse_tensor":
                return self._tensors.sparse(attribute.sparse_tensor)
            case "g":
                return self.graph(attribute.g, depth + 1)
            case "tp":
                return _declaration(b"", attribute.tp)
        return None


def _declaration(name: bytes, type: Any) -> Declaration:
    if is_optional := type.HasField("optional_type"):
        type = type.optional_type.elem_type
    if is_sequence := type.HasField("sequence_type"):
        type = type.sequence_type.elem_type
    tensor = type.tensor_type
    shape = tuple(map(_size, tensor.shape.dim)) if tensor.HasField("shape") else None
    return Declaration(decode(name), tensor.elem_type, shape, is_sequence, is_optional)


def _size(size: Any) -> int | str | None:
    return size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else decode(size.dim_param) or None


def _domain(domain: bytes) -> str:
    return "" if domain == b"ai.onnx" else decode(domain)


def _type(domain: bytes, name: bytes, overload: bytes) -> str:
    return ".".join(filter(None, (_domain(domain), decode(name)))) + (f":{decode(overload)}" if overload else "")


def _opsets(opsets: Iterable[Any]) -> dict[str, int]:
    return {_domain(opset.domain): opset.version for opset in opsets}


def _metadata(model: Any) -> dict[str, Any]:
    return {
        "ir_version": model.ir_version,
        "producer_name": decode(model.producer_name),
        "domain": decode(model.domain),
        "model_version": model.model_version,
        "doc_string": decode(model.doc_string),
        "graph_name": decode(model.graph.name),
        "graph_doc_string": decode(model.graph.doc_string),
        "metadata_props": {decode(entry.key): decode(entry.value) for entry in model.metadata_props},
    }
