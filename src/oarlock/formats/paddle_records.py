"""A Paddle program as plain records, whichever file format it came from."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np

from oarlock.frozen import Frozen

DTYPES: dict[int, np.dtype[Any]] = {
    code: np.dtype(name)
    for code, name in {
        0: "bool",
        1: "int16",
        2: "int32",
        3: "int64",
        4: "float16",
        5: "float32",
        6: "float64",
        20: "uint8",
        21: "int8",
        23: "complex64",
        24: "complex128",
    }.items()
}
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
BFLOAT16_CODE = 22
"""NumPy lacks this dtype."""
MOST_LOD_LEVELS = 16


class VariableKind(enum.Enum):
    TENSOR = enum.auto()
    TENSOR_ARRAY = enum.auto()
    FEED = enum.auto()
    FETCH = enum.auto()
    SCOPES = enum.auto()
    OTHER = enum.auto()


class Variable(Frozen):
    name: str
    kind: VariableKind
    dtype_code: int
    shape: tuple[int, ...]
    """A free size is -1."""
    lod_levels: int
    persistable: bool
    ranked: bool = True
    """False where the file doesn't even state the rank."""
    lod_optional: bool = False
    one_item: bool = False
    """Whether the file leaves open if it is 0-D or [1]."""


class VariableReference(Frozen):
    """An attribute that holds a variable's name in place of a number."""

    name: str


class Longs(tuple[int, ...]):
    """An attribute that is written as 64-bit integers."""


class Long(int):
    """An attribute that is written as a 64-bit integer."""


class Floats(tuple[float, ...]):
    """An attribute that is written as floats, even if it is empty."""


class BlockNumber(int):
    """An attribute that names a block."""


_ATTRIBUTE_KINDS: dict[type, int] = {int: 0, float: 1, str: 2, Floats: 4, bool: 6, BlockNumber: 8, Long: 9, Longs: 11}
_LIST_KINDS: dict[type, int] = {int: 3, float: 4, str: 5, bool: 7}


def attribute_kind(value: Any) -> int:
    """Paddle's number for the type that an attribute is written as. An empty tuple holds integers."""
    if type(value) is tuple:
        return _LIST_KINDS[type(value[0]) if value else int]
    return _ATTRIBUTE_KINDS[type(value)]


class OperatorRecord(Frozen):
    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attributes: dict[str, Any]
    source_type: str = ""
    """What the file calls the operator, if an adapter has renamed it."""
    lite_target: str = ""
    """`x86` or `opencl`, if Paddle Lite chose such a kernel for it."""


class Block(Frozen):
    variables: dict[str, Variable]
    operators: list[OperatorRecord]
    parent: int = -1
    """The block whose variables this one sees too. Only writers state it."""


class ProgramRecord(Frozen):
    version: int
    """The release that wrote it: 2006002 for 2.6.2, and 0 if it doesn't say."""
    blocks: list[Block]
    operator_versions: Mapping[str, int] = field(default_factory=dict)
    """How often that release had revised each of its operators, if it says."""
    lite_version: int | None = None
    """The release of Paddle Lite that optimised it, as in `version`, if that is known."""

    def weights(self) -> list[Variable]:
        """The stored tensors, in the order of a combined weights file."""
        stored = {
            variable.name: variable
            for block in self.blocks
            for variable in block.variables.values()
            if variable.persistable and variable.kind is VariableKind.TENSOR
        }
        return [stored[name] for name in sorted(stored)]
