"""A Paddle program as plain records, whichever file format it came from."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np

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
    }.items()
}


class VariableKind(enum.Enum):
    TENSOR = enum.auto()
    TENSOR_ARRAY = enum.auto()
    OTHER = enum.auto()


@dataclass(frozen=True)
class Variable:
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


@dataclass(frozen=True)
class VariableReference:
    """An attribute that holds a variable's name in place of a number."""

    name: str


@dataclass(frozen=True)
class OperatorRecord:
    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attributes: dict[str, Any]
    source_type: str = ""
    """What the file calls the operator, if an adapter has renamed it."""


@dataclass(frozen=True)
class Block:
    variables: dict[str, Variable]
    operators: list[OperatorRecord]


@dataclass(frozen=True)
class Program:
    version: int
    """The release that wrote it: 2006002 for 2.6.2, and 0 if it doesn't say."""
    blocks: list[Block]

    def weights(self) -> list[Variable]:
        """The stored tensors, in the order of a combined weights file."""
        stored = {
            variable.name: variable
            for block in self.blocks
            for variable in block.variables.values()
            if variable.persistable and variable.kind is VariableKind.TENSOR
        }
        return [stored[name] for name in sorted(stored)]
