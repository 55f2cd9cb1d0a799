"""The bodies that the standard gives some operators, which the `onnx` package holds."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from google.protobuf.message import DecodeError

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.onnx import Attribute, FunctionRecord, NodeRecord, read_function
from oarlock.formats.onnx.library import onnx_package
from oarlock.frontends.onnx.node import Node
from oarlock.frontends.onnx.tensor import Tensor

_STANDARD_DOMAINS = ("", "ai.onnx.preview")


def has_standard_body(record: NodeRecord, opset: int) -> bool:
    schema = record.domain in _STANDARD_DOMAINS and _schema(record, opset)
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def standard_body(node: Node) -> FunctionRecord:
    if not has_standard_body(node.record, node.opset):
        raise UnsupportedError("Oarlock doesn't have it in this form")
    onnx, schema = onnx_package(node.type), _schema(node.record, node.opset)
    if not node.record.domain and node.opset > onnx.defs.onnx_opset_version():
        raise UnsupportedError(f"its body in opset {node.opset} needs a newer onnx package: pip install -U onnx")
    try:
        message = _message(onnx, node)
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = onnx.IR_VERSION, dict(node.scope.opsets)
        onnx.checker.check_node(message, context)
        serialized = _serialized_body(onnx, schema, node, message)
    except (
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
        ValueError,
        RuntimeError,
        DecodeError,
    ) as error:
        raise ModelError(str(error).partition("\n")[0]) from None
    if not serialized:
        raise UnsupportedError("the standard gives it no body for these inputs and attributes")
    try:
        function = read_function(serialized)
    except ModelError:  # The data of a large tensor isn't in its message.
        raise UnsupportedError("its attributes hold weights") from None
    defaults = [x.default_value for x in schema.attributes.values() if x.default_value.type]
    declared = read_function(onnx.FunctionProto(attribute_proto=defaults).SerializeToString()).attributes
    attributes: dict[str, Attribute | None] = {**dict.fromkeys(schema.attributes), **declared}
    return replace(function, attributes=attributes, opsets={**node.scope.opsets, **function.opsets})


def _schema(record: NodeRecord, opset: int) -> Any:
    onnx = onnx_package(f"the operator {record.type!r}, if the standard defines it by others,")
    try:
        return onnx.defs.get_schema(record.bare_type, opset, record.domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def _serialized_body(onnx: Any, schema: Any, node: Node, message: Any) -> bytes:
    """A body is written for some opsets, which may all be later than the operator's."""

    def nearest(versions: list[int]) -> int:
        return max((version for version in versions if version <= node.opset), default=min(versions))

    if not schema.has_context_dependent_function:
        return bytes(schema.get_function_with_opset_version(nearest(schema.function_opset_versions)))
    version = nearest(schema.context_dependent_function_opset_versions)
    types = [_type(onnx, operand).SerializeToString() for operand in node.operands]
    return bytes(schema.get_context_dependent_function_with_opset_version(version, message.SerializeToString(), types))


def _message(onnx: Any, node: Node) -> Any:
    inputs = [f"input{index}" if operand else "" for index, operand in enumerate(node.operands)]
    outputs = [f"output{index}" if name else "" for index, name in enumerate(node.record.outputs)]
    message = onnx.NodeProto(op_type=node.record.bare_type, domain=node.record.domain, input=inputs, output=outputs)
    for name, attribute in node.attributes.items():
        message.attribute.add().ParseFromString(attribute.message.SerializeToString())
        message.attribute[-1].name = name
    return message


def _type(onnx: Any, operand: Tensor | None) -> Any:
    if operand is None:
        return onnx.TypeProto()
    shape = (operand.value.type.element or operand.value.type).known_shape
    sizes = None if shape is None else [size if isinstance(size, int) else None for size in shape]
    type = onnx.helper.make_tensor_type_proto(operand.element.code, sizes)
    return onnx.helper.make_sequence_type_proto(type) if operand.is_sequence else type
