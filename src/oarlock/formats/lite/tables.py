"""The tables that Lite stores, and the records that they stand for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oarlock.formats.paddle_records import Block, OperatorRecord, ProgramRecord, Variable, VariableKind, attribute_kind
from oarlock.formats.program_desc import VARIABLE_KIND_CODES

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
    "Program": {"blocks": "Block[]", "version": "Version"},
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


def program_of(table: Any, type_codes: dict[int, int]) -> ProgramRecord:
    """The file doesn't say which release of Paddle exported the model."""
    return ProgramRecord(0, [_block(block, type_codes) for block in table["blocks"]])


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


def table_of(program: ProgramRecord) -> dict[str, Any]:
    """Lite 2.10 refuses a program without the table for a version."""
    return {"blocks": [_block_table(index, block) for index, block in enumerate(program.blocks)], "version": {}}


def _block_table(index: int, block: Block) -> dict[str, Any]:
    variables, operators = map(_variable_table, block.variables.values()), map(_operator_table, block.operators)
    return {"index": index, "parent": block.parent, "variables": _by_name(variables), "operators": list(operators)}


def _variable_table(variable: Variable) -> dict[str, Any]:
    type: dict[str, Any] = {"kind": VARIABLE_KIND_CODES[variable.kind]}
    if variable.kind is VariableKind.TENSOR:
        layout = {"dtype": variable.dtype_code, "shape": variable.shape}
        type["tensor"] = {"layout": layout, "lod_levels": variable.lod_levels}
    return {"name": variable.name, "type": type, "persistable": variable.persistable}


def _operator_table(record: OperatorRecord) -> dict[str, Any]:
    inputs, outputs = (
        _by_name({"name": slot, "variables": names} for slot, names in slots.items())
        for slots in (record.inputs, record.outputs)
    )
    attributes = _by_name(
        {"name": name, "kind": (kind := attribute_kind(value)), _ATTRIBUTE_FIELDS[kind]: value}
        for name, value in record.attributes.items()
    )
    return {"type": record.type, "inputs": inputs, "outputs": outputs, "attributes": attributes}


def _by_name(tables: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Lite finds them by bisection."""
    return sorted(tables, key=lambda table: table["name"])
