"""What an ONNX file says, in plain Python."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from oarlock.frozen import Frozen


class TensorRecord(Frozen, eq=False):
    code: int
    """Of its element type."""
    array: NDArray[Any] | None
    """None if Oarlock lacks that type, or the data's file wasn't needed."""
    shape: tuple[int, ...]


class Declaration(Frozen):
    """The type of a graph's input or output."""

    name: str
    code: int
    """Of the element type, or 0 if none is stated."""
    shape: tuple[int | str | None, ...] | None
    """A free size may have a name. None if not even the rank is stated."""
    is_sequence: bool = False
    is_optional: bool = False


class Reference(Frozen):
    """In a function's body, stands for an attribute of the call."""

    name: str


class Attribute(NamedTuple):
    value: Any
    """A number, text, a tuple of those, one of these records, or None for a kind that no operator has."""
    message: Any


class NodeRecord(Frozen, eq=False):
    type: str
    """Outside the standard domain, it starts with the domain and a dot."""
    domain: str
    name: str
    inputs: tuple[str, ...]
    """An empty name stands for one that is left out, here and among the outputs."""
    outputs: tuple[str, ...]
    attributes: Mapping[str, Attribute]

    @property
    def bare_type(self) -> str:
        return self.type.removeprefix(f"{self.domain}.")

    def graphs(self) -> Iterator[GraphRecord]:
        return (value for value, _ in self.attributes.values() if isinstance(value, GraphRecord))


class GraphRecord(Frozen, eq=False):
    nodes: tuple[NodeRecord, ...]
    inputs: tuple[Declaration, ...]
    outputs: tuple[Declaration, ...]
    initializers: Mapping[str, TensorRecord]


class FunctionRecord(Frozen, eq=False):
    body: GraphRecord
    opsets: Mapping[str, int]
    attributes: Mapping[str, Attribute | None]
    """Each with its default, if it has one."""


class ModelRecord(Frozen, eq=False):
    graph: GraphRecord
    opsets: Mapping[str, int]
    """By domain. The standard one is ""."""
    functions: Mapping[str, FunctionRecord]
    """By the type of the nodes that call them."""
    metadata: Mapping[str, Any]
    """What the file says of itself, under ONNX's names. Inference reads none of it."""
