"""Reads and writes Paddle's ProgramDesc: `__model__` and `.pdmodel` files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError

from oarlock.errors import ModelError
from oarlock.formats.diagnosis import Kind, bad_file
from oarlock.formats.files import File, decode, enforce_on, read_file
from oarlock.formats.paddle_records import (
    Block,
    OperatorRecord,
    ProgramRecord,
    Variable,
    VariableKind,
    VariableReference,
    attribute_kind,
)
from oarlock.formats.schema import message_classes

MESSAGES = message_classes(
    {
        "Program": {"blocks": (1, "Block[]"), "version": (4, "Version"), "revisions": (5, "Revisions")},
        # Enough to count the operators, in a fraction of the memory.
        "Outline": {"blocks": (1, "BlockOutline[]")},
        "BlockOutline": {"operators": (4, "bytes[]")},
        "Version": {"number": (1, "int64")},
        "Revisions": {"operators": (1, "Revision[]")},
        "Revision": {"name": (1, "bytes"), "version": (2, "Version")},
        "Block": {
            "number": (1, "int32"),
            "parent": (2, "int32"),
            "variables": (3, "Variable[]"),
            "operators": (4, "Operator[]"),
        },
        "Variable": {
            "name": (1, "bytes"),
            "type": (2, "VariableType"),
            "persistable": (3, "bool"),
            "checks_feed": (4, "bool"),
        },
        "VariableType": {"kind": (1, "int32"), "tensor": (3, "LoDTensor"), "element": (4, "LoDTensor")},
        "LoDTensor": {"layout": (1, "Tensor"), "lod_levels": (2, "int32")},
        "Tensor": {"dtype": (1, "int32"), "shape": (2, "int64[]")},
        "Operator": {
            "inputs": (1, "Slot[]"),
            "outputs": (2, "Slot[]"),
            "type": (3, "bytes"),
            "attributes": (4, "Attribute[]"),
        },
        "Slot": {"name": (1, "bytes"), "variables": (2, "bytes[]")},
        "Scalar": {
            "kind": (1, "int32"),
            "flag": (2, "bool"),
            "integer": (3, "int64"),
            "real": (4, "double"),
            "complex": (5, "Complex"),
        },
        "Complex": {"real": (1, "double"), "imaginary": (2, "double")},
        "Attribute": {
            "name": (1, "bytes"),
            "kind": (2, "int32"),
            "int": (3, "int32"),
            "float": (4, "float"),
            "text": (5, "bytes"),
            "ints": (6, "int32[]"),
            "floats": (7, "float[]"),
            "texts": (8, "bytes[]"),
            "flag": (10, "bool"),
            "flags": (11, "bool[]"),
            "block": (12, "int32"),
            "long": (13, "int64"),
            "blocks": (14, "int32[]"),
            "longs": (15, "int64[]"),
            "doubles": (16, "double[]"),
            "variable": (17, "bytes"),
            "variables": (18, "bytes[]"),
            "double": (19, "double"),
            "scalar": (20, "Scalar"),
            "scalars": (21, "Scalar[]"),
        },
    }
)
VARIABLE_KINDS = {
    7: VariableKind.TENSOR,
    9: VariableKind.FEED,
    10: VariableKind.FETCH,
    11: VariableKind.SCOPES,
    13: VariableKind.TENSOR_ARRAY,
}
VARIABLE_KIND_CODES = {kind: code for code, kind in VARIABLE_KINDS.items()}
_LATER_ATTRIBUTES = {b"op_device", b"with_quant_attr"}
_ATTRIBUTE_FIELDS = {
    0: "int",
    1: "float",
    2: "text",
    3: "ints",
    4: "floats",
    5: "texts",
    6: "flag",
    7: "flags",
    8: "block",
    9: "long",
    11: "longs",
}


def _scalar(message: Any) -> Any:
    if message.kind == 4:
        return complex(message.complex.real, message.complex.imaginary)
    return {1: message.flag, 2: message.integer, 3: message.real}.get(message.kind)


_ATTRIBUTE_READERS: dict[int, Callable[[Any], Any]] = {
    0: lambda attribute: attribute.int,
    1: lambda attribute: attribute.float,
    2: lambda attribute: decode(attribute.text),
    3: lambda attribute: tuple(attribute.ints),
    4: lambda attribute: tuple(attribute.floats),
    5: lambda attribute: tuple(map(decode, attribute.texts)),
    6: lambda attribute: attribute.flag,
    7: lambda attribute: tuple(attribute.flags),
    8: lambda attribute: attribute.block,
    9: lambda attribute: attribute.long,
    10: lambda attribute: tuple(attribute.blocks),
    11: lambda attribute: tuple(attribute.longs),
    12: lambda attribute: tuple(attribute.doubles),
    13: lambda attribute: VariableReference(decode(attribute.variable)),
    14: lambda attribute: tuple(VariableReference(decode(name)) for name in attribute.variables),
    15: lambda attribute: attribute.double,
    16: lambda attribute: _scalar(attribute.scalar),
    17: lambda attribute: tuple(map(_scalar, attribute.scalars)),
}


def read_program(path: File) -> ProgramRecord:
    data = read_file(path, "program_bytes")
    try:
        count = sum(len(block.operators) for block in MESSAGES["Outline"].FromString(data).blocks)
        enforce_on(path, "operators", count, "it has {} operators")
        message = MESSAGES["Program"].FromString(data)
    except DecodeError:
        raise bad_file(path, Kind.PROGRAM_DESC) from None
    if not any(block.operators for block in message.blocks):
        raise bad_file(path, Kind.PROGRAM_DESC)
    if not message.HasField("version") and _is_from_a_versioned_release(message.blocks[0]):
        # The version decides what operators mean, and is the first thing after the blocks.
        raise ModelError(f"{path} is cut short: it ends before the version of Paddle that wrote it")
    revisions = {decode(operator.name): operator.version.number for operator in message.revisions.operators}
    return ProgramRecord(message.version.number, [_block(block) for block in message.blocks], revisions)


def _is_from_a_versioned_release(block: Any) -> bool:
    """Only releases before 1.0 state no version."""
    attributes = (attribute.name for operator in block.operators for attribute in operator.attributes)
    has_later_fields = any(variable.HasField("checks_feed") for variable in block.variables)
    return has_later_fields or not _LATER_ATTRIBUTES.isdisjoint(attributes)


def _block(message: Any) -> Block:
    variables = map(_variable, message.variables)
    return Block({variable.name: variable for variable in variables}, list(map(_operator, message.operators)))


def _variable(message: Any) -> Variable:
    kind = VARIABLE_KINDS.get(message.type.kind, VariableKind.OTHER)
    tensor = message.type.element if kind is VariableKind.TENSOR_ARRAY else message.type.tensor
    shape = tuple(tensor.layout.shape)
    return Variable(decode(message.name), kind, tensor.layout.dtype, shape, tensor.lod_levels, message.persistable)


def _operator(message: Any) -> OperatorRecord:
    attributes = {
        decode(attribute.name): _ATTRIBUTE_READERS[attribute.kind](attribute)
        if attribute.kind in _ATTRIBUTE_READERS
        else None
        for attribute in message.attributes
        if attribute.name != b"op_callstack"  # Most of a file's bytes, and of no use.
    }
    return OperatorRecord(decode(message.type), _slots(message.inputs), _slots(message.outputs), attributes)


def _slots(messages: Any) -> dict[str, list[str]]:
    return {decode(slot.name): list(map(decode, slot.variables)) for slot in messages if slot.variables}


def program_bytes(program: ProgramRecord) -> bytes:
    blocks = [
        {
            "number": number,
            "parent": block.parent,
            "variables": list(map(_variable_fields, block.variables.values())),
            "operators": list(map(_operator_fields, block.operators)),
        }
        for number, block in enumerate(program.blocks)
    ]
    return bytes(MESSAGES["Program"](blocks=blocks, version={"number": program.version}).SerializeToString())


def _variable_fields(variable: Variable) -> dict[str, Any]:
    type: dict[str, Any] = {"kind": VARIABLE_KIND_CODES[variable.kind]}
    if field := {VariableKind.TENSOR: "tensor", VariableKind.TENSOR_ARRAY: "element"}.get(variable.kind):
        layout = {"dtype": variable.dtype_code, "shape": variable.shape}
        type[field] = {"layout": layout, "lod_levels": variable.lod_levels}
    return {"name": variable.name.encode(), "type": type, "persistable": variable.persistable}


def _operator_fields(record: OperatorRecord) -> dict[str, Any]:
    inputs, outputs = (
        [{"name": slot.encode(), "variables": _encoded(tuple(names))} for slot, names in slots.items()]
        for slots in (record.inputs, record.outputs)
    )
    attributes = [
        {"name": name.encode(), "kind": (kind := attribute_kind(value)), _ATTRIBUTE_FIELDS[kind]: _encoded(value)}
        for name, value in record.attributes.items()
    ]
    return {"type": record.type.encode(), "inputs": inputs, "outputs": outputs, "attributes": attributes}


def _encoded(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_encoded, value))
    return value.encode() if isinstance(value, str) else value
