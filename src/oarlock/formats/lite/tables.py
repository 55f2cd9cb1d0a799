"""The tables that Lite stores, and the records that they stand for."""

from __future__ import annotations

from typing import Any

from oarlock.formats.paddle_records import Block, OperatorRecord, Program, Variable, VariableKind

_ATTRIBUTE = {
    "name": "text",
    "kind": "i",
    "int": "i",
    "float": "f",
    "text": "text",
    "ints": "i[]",
    "floats": "f[]",
    "texts": "text[]",
    "flag": "?",
    "flags": "?[]",
    "block": "i",
    "long": "q",
    "blocks": "i[]",
    "longs": "q[]",
}
_SHARED = {
    "Block": {"index": "i", "parent": "i", "variables": "Variable[]", "operators": "Operator[]", "forward": "i"},
    "Variable": {"name": "text", "type": "VariableType", "persistable": "?"},
    "LoDTensor": {"layout": "Layout", "lod_levels": "i"},
    "Layout": {"dtype": "i", "shape": "q[]"},
    "Operator": {"type": "text", "inputs": "Slot[]", "outputs": "Slot[]", "attributes": "Attribute[]", "target": "?"},
    "Slot": {"name": "text", "variables": "text[]"},
}
_VARIABLE_TYPE = {"kind": "i", "rows": "Layout", "tensor": "LoDTensor", "array": "LoDTensor"}

PLAIN = _SHARED | {
    "Program": {"blocks": "Block[]", "version": "q"},
    "VariableType": _VARIABLE_TYPE | {"readers": "LoDTensor[]", "tuple": "i[]"},
    "Attribute": _ATTRIBUTE,
    "Weight": {
        "name": "text",
        "version": "I",
        "lod_levels": "Q",
        "lod": "Q[][]",
        "tensor_version": "I",
        "layout": "Layout",
        "data": "bytes",
    },
}
FLAT = _SHARED | {
    "Program": {"blocks": "Block[]"},
    "VariableType": _VARIABLE_TYPE,
    "Attribute": _ATTRIBUTE | {"double": "d", "doubles": "d[]"},
    "Weights": {"weights": "Weight[]"},
    "Weight": {"version": "Version", "name": "text", "union": "B", "tensor": "Tensor"},
    "Version": {},
    "Tensor": {"lod_levels": "i", "lod": "q[]", "shape": "q[]", "dtype": "i", "data": "bytes"},
}

PLAIN_TYPE_CODES = {7: 19, 8: 20, 9: 21, 10: 7, 16: 13, 13: 10, 20: 18}
"""Lite's own serialisation numbers some types differently from Paddle, whose numbers flatbuffers keep."""

_KINDS = {7: VariableKind.TENSOR, 13: VariableKind.TENSOR_ARRAY}
_ATTRIBUTE_FIELDS = dict(enumerate(list(_ATTRIBUTE)[2:])) | {12: "doubles", 15: "double"}


def program_of(table: Any, type_codes: dict[int, int]) -> Program:
    """The file doesn't say which release of Paddle exported the model."""
    return Program(0, [_block(block, type_codes) for block in table["blocks"]])


def _block(table: Any, type_codes: dict[int, int]) -> Block:
    variables = [_variable(variable, type_codes) for variable in table["variables"]]
    return Block({variable.name: variable for variable in variables}, list(map(_operator, table["operators"])))


def _variable(table: Any, type_codes: dict[int, int]) -> Variable:
    type = table["type"]
    kind = _KINDS.get(type_codes.get(type["kind"], type["kind"]), VariableKind.OTHER)
    tensor = type["array" if kind is VariableKind.TENSOR_ARRAY else "tensor"]
    dtype, shape = tensor["layout"]["dtype"], tensor["layout"]["shape"]
    return Variable(
        table["name"], kind, type_codes.get(dtype, dtype), shape, tensor["lod_levels"], table["persistable"]
    )


def _operator(table: Any) -> OperatorRecord:
    attributes = {
        name: attribute[_ATTRIBUTE_FIELDS[attribute["kind"]]]
        for attribute in table["attributes"]
        if (name := attribute["name"]) != "op_callstack"
    }
    return OperatorRecord(table["type"], _slots(table["inputs"]), _slots(table["outputs"]), attributes)


def _slots(tables: Any) -> dict[str, list[str]]:
    return {slot["name"]: list(variables) for slot in tables if (variables := slot["variables"])}
