"""Reads the JSON form of PIR, the program format of Paddle 3.

Its versions differ only in the widths of numbers, and in attributes that have defaults, so one reader serves all.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator
from typing import Any, TypeVar

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.diagnosis import Kind, bad_file
from oarlock.formats.files import File, decode, enforce_on, naming_error, read_file
from oarlock.formats.paddle_records import VariableKind
from oarlock.frozen import Frozen
from oarlock.limits import enforce_nesting

T = TypeVar("T")

NEWEST_VERSION = 4
PARAMETER = "builtin.parameter"
UNDEFINED_DTYPE = -1

_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf", "3": "custom_op", "4": "pd_dist"}
_KINDS = {"t_dtensor": VariableKind.TENSOR, "t_dense_tensor_array": VariableKind.TENSOR_ARRAY}
_NON_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}

# ProgramDesc's number for each dtype, by its spellings in an attribute and in a type.
_DTYPE_CODES = {
    spelling: code
    for code, spellings in {
        0: "bool t_bool",
        1: "int16 t_i16",
        2: "int32 t_i32",
        3: "int64 t_i64",
        4: "float16 t_f16",
        5: "float32 t_f32",
        6: "float64 t_f64",
        20: "uint8 t_ui8",
        21: "int8 t_i8",
        22: "bfloat16 t_bf16",
        23: "complex64 t_c64",
        24: "complex128 t_c128",
        32: "float8_e4m3fn t_f8e4m3fn",
        33: "float8_e5m2 t_f8e5m2",
    }.items()
    for spelling in spellings.split()
}


class PirValue(Frozen):
    id: int
    kind: VariableKind = VariableKind.OTHER
    dtype_code: int = UNDEFINED_DTYPE
    shape: tuple[int, ...] = ()
    items: tuple[PirValue, ...] | None = None
    """The members of a list of tensors. They share its `id`."""


class PirOperator(Frozen):
    name: str
    """With its dialect, as in `pd_op.conv2d`."""
    operands: tuple[int, ...]
    """The ids of values. An optional operand that is left out is 0."""
    results: tuple[PirValue, ...]
    attributes: dict[str, Any]
    """As ProgramDesc would hold them: lists are tuples, and dtypes are numbers."""
    blocks: tuple[PirBlock, ...] = ()
    persistable: bool = False
    """Whether its result is in the weights file."""


class PirBlock(Frozen):
    arguments: tuple[PirValue, ...]
    operators: tuple[PirOperator, ...]

    def walk(self) -> Iterator[PirOperator]:
        """Every operator, at any depth."""
        for operator in self.operators:
            yield operator
            for block in operator.blocks:
                yield from block.walk()

    def depth(self) -> int:
        """How many levels of blocks lie inside this one."""
        return max((block.depth() + 1 for operator in self.operators for block in operator.blocks), default=0)


class PirProgram(Frozen):
    version: int
    main: PirBlock


def read_pir(path: File) -> PirProgram:
    counter = itertools.count(1)

    def counted(node: dict[str, Any]) -> dict[str, Any]:
        if "O" in node:  # Only operators have outputs.
            enforce_on(path, "operators", next(counter), "it has at least {} operators")
        return node

    try:
        document = json.loads(decode(read_file(path, "program_bytes")), object_hook=counted)
    except ValueError:
        raise bad_file(path, Kind.PIR, "is not valid JSON: is it damaged, or cut short?") from None
    except RecursionError:
        raise ModelError(f"{path} is nested more deeply than Python's JSON reader can follow") from None
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise bad_file(path, Kind.PIR, "is JSON, but not a Paddle program")
    try:
        if (version := _checked(header["version"], int)) > NEWEST_VERSION:
            raise UnsupportedError(f"{path} is PIR version {version}; Oarlock reads up to {NEWEST_VERSION}")
        (block,) = _blocks(document["program"])
        enforce_nesting(block.depth(), "blocks", naming_error(path))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise ModelError(f"{path} is a damaged Paddle program") from None
    except RecursionError:
        raise ModelError(f"{path} is nested more deeply than Python's stack allows") from None
    return PirProgram(version, block)


def _checked(item: object, kind: type[T]) -> T:
    if not isinstance(item, kind) or (isinstance(item, int) and not -(2**63) <= item < 2**63):
        raise TypeError
    return item


def _tag(node: Any) -> str:
    """What a node is, without its dialect."""
    return _checked(node["#"], str).rpartition(".")[2]


def _blocks(owner: Any) -> tuple[PirBlock, ...]:
    return tuple(
        PirBlock(tuple(_value(arg["#"], arg["TT"]) for arg in block["args"]), tuple(map(_operator, block["ops"])))
        for region in owner.get("regions", [])
        for block in region["blocks"]
    )


def _operator(node: Any) -> PirOperator:
    if node["#"] == "p":  # Parameters are so many that they have a short form.
        result = _value(node["O"]["%"], node["O"]["TT"])
        name, persistable = _checked(node["A"][3], str), bool(node.get("OA", [True])[0])
        return PirOperator(PARAMETER, (), (result,), {"parameter_name": name}, (), persistable)
    dialect, _, name = node["#"].partition(".")
    name = f"{_DIALECTS.get(dialect, dialect)}.{name}"
    return PirOperator(
        name,
        tuple(_checked(operand["%"], int) for operand in node["I"]),
        tuple(_value(result["%"], result["TT"]) for result in node["O"]),
        _attributes(node["A"]),
        _blocks(node),
        _attributes(node.get("OA", [])).get("persistable", (name == PARAMETER,)) == (True,),
    )


def _value(id: int, type: Any) -> PirValue:
    _checked(id, int)
    if _tag(type) == "t_vec":
        return PirValue(id, items=tuple(_value(id, item) for item in type["D"]))
    if _tag(type) not in _KINDS:
        return PirValue(id)
    dtype, shape, *_ = type["D"]
    sizes = tuple(_checked(size, int) for size in shape)
    return PirValue(id, _KINDS[_tag(type)], _DTYPE_CODES.get(_tag(dtype), UNDEFINED_DTYPE), sizes)


def _attributes(nodes: Any) -> dict[str, Any]:
    return {_checked(node["N"], str): _attribute(node["AT"]) for node in nodes}


def _attribute(node: Any) -> Any:
    match _tag(node):
        case "a_bool":
            return _checked(node["D"], bool)
        case "a_i32" | "a_i64" | "a_index":
            return _checked(node["D"], int)
        case "a_f32" | "a_f64":
            return _NON_FINITE[node["VD"]] if "VD" in node else _number(node["D"])
        case "a_str" | "a_layout" | "a_tensorname":
            return _checked(node["D"], str)
        case "a_array":
            return tuple(map(_attribute, node["D"]))
        case "a_intarray":
            return tuple(_checked(item, int) for item in node["D"])
        case "a_scalar":
            return _number(node["D"][1]) if len(node["D"]) == 2 else complex(*map(_number, node["D"][1:]))
        case "a_c64" | "a_c128":
            return complex(*map(_number, node["D"]))
        case "a_dtype":
            return _DTYPE_CODES.get(node["D"], UNDEFINED_DTYPE)
    return None


def _number(item: object) -> float:
    return item if isinstance(item, float) else _checked(item, int)
