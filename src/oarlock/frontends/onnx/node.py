"""The table of ONNX operators, and the view of one node that its import function gets."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar, cast

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.onnx import Attribute, Element, GraphRecord, NodeRecord, TensorRecord, element_numbered
from oarlock.frontends.onnx.tensor import Tensor
from oarlock.ir import Array, Value
from oarlock.ops import Emitter

__all__ = ["Element", "Node", "Results", "Tensor", "imports"]

Results: TypeAlias = Value | Tensor | Sequence[Value | Tensor | None]
"""A node's outputs in order. Those that it doesn't name are dropped, and may be None or missing."""
Importer: TypeAlias = Callable[[Emitter, "Node"], Results]
T = TypeVar("T")
F = TypeVar("F", bound=Importer)

OPERATORS: dict[str, Importer] = {}
REGISTERED: dict[str, Importer] = {}
"""Users' own operators."""


def imports(*types: str) -> Callable[[F], F]:
    """Outside the standard domain, a type starts with its domain, as in "com.microsoft.Gelu"."""

    def register(function: F) -> F:
        assert OPERATORS.keys().isdisjoint(types), types
        OPERATORS.update(dict.fromkeys(types, function))
        return function

    return register


class Surroundings(Protocol):
    """What a node may ask of the graph that it stands in."""

    g: Emitter
    opsets: Mapping[str, int]

    def constant(self, record: TensorRecord, name: str = "") -> Tensor: ...

    def run_graph(self, graph: GraphRecord, inputs: Sequence[Tensor]) -> list[Tensor]: ...

    def expand(self, node: Node) -> list[Tensor | None]: ...


class Node:
    """Records which attributes and inputs are read, since an unread one fails the load."""

    def __init__(
        self,
        record: NodeRecord,
        operands: list[Tensor | None],
        attributes: Mapping[str, Attribute],
        scope: Surroundings,
    ) -> None:
        self.type, self.record, self.scope = record.type, record, scope
        self.opset = scope.opsets.get(record.domain, 1)
        """The version of its domain that the model, or the function around it, imports."""
        self.output_count = len(record.outputs)
        self.operands, self.attributes = operands, attributes
        self.knows_elements = False
        """Whether its function has asked for an element type, and so deals with narrow ones itself."""
        self._unread: set[str | int] = {*attributes, *(index for index, x in enumerate(operands) if x)}

    def tensor(self, index: int = 0) -> Tensor:
        """An input of any kind: also a sequence, an optional, or of a narrow type."""
        self.knows_elements = True
        return self._operand(index)

    def tensors(self, start: int = 0) -> list[Tensor]:
        self.knows_elements = True
        return [self._operand(index) for index in range(start, len(self.operands))]

    def _operand(self, index: int) -> Tensor:
        self._unread.discard(index)
        if index >= len(self.operands) or (operand := self.operands[index]) is None:
            raise ModelError(f"its input {index} is missing")
        return operand

    def input(self, index: int = 0) -> Value:
        operand = self._operand(index)
        if operand.is_sequence or operand.present:
            raise ModelError(f"its input {index} must be a tensor, and not a sequence or an optional")
        return operand.value

    def optional(self, index: int) -> Value | None:
        return self.input(index) if self.has(index) else None

    def inputs(self, start: int = 0) -> list[Value]:
        """All from `start` on, of which there is at least one."""
        return [self.input(index) for index in range(start, max(len(self.operands), start + 1))]

    def known(self, index: int) -> Array | None:
        """An input's contents, unless it is left out or depends on the model's inputs."""
        return self.scope.g.evaluate_now(self.input(index)) if self.has(index) else None

    def constant(self, index: int, role: str) -> Array:
        """The contents of an input that must not depend on the model's inputs."""
        if (contents := self.scope.g.evaluate_now(self.input(index))) is None:
            raise UnsupportedError(f"its input {role} isn't known until the model runs")
        return contents

    def integers(self, index: int, name: str, since: int) -> Value | None:
        """A list that was the attribute `name`, and is an input from opset `since` on. None if it is left out."""
        if self.opset >= since:
            return self.optional(index)
        return self.scope.g.integers(self.ints(name)) if self.has(name) else None

    def element(self, index: int = 0) -> Element:
        """An input's element type. A function that asks must return `Tensor.of(value, element)` for narrow results."""
        return self.tensor(index).element

    def element_attribute(self, name: str, default: Element | None = None) -> Element:
        """As `element`, for the type that an attribute numbers. Without a default it is required."""
        self.knows_elements = True
        if default is None:
            return element_numbered(self.required(name, int))
        return element_numbered(self.attribute(name, 0) or default.code)

    def has(self, key: str | int) -> bool:
        """Whether an attribute or an input is there. Asking doesn't count as reading it."""
        if isinstance(key, str):
            return key in self.attributes
        return key < len(self.operands) and self.operands[key] is not None

    def wants(self, output: int) -> bool:
        return output < self.output_count and bool(self.record.outputs[output])

    def required(self, name: str, kind: type[T]) -> T:
        self._unread.discard(name)
        if name not in self.attributes:
            raise ModelError(f"the attribute {name} is missing")
        value = self.attributes[name].value
        if kind in (bool, float) and isinstance(value, int):
            value = cast("Any", kind)(value)
        if not isinstance(value, kind):
            raise ModelError(f"the attribute {name} must be of type {kind.__name__}, but is {_shown(value)}")
        return value

    def attribute(self, name: str, default: T) -> T:
        """A bool, an int, a float or text, of the same kind as `default`."""
        return self.required(name, type(default)) if self.has(name) else default

    def ints(self, name: str, default: Sequence[int] = ()) -> tuple[int, ...]:
        return self._items(name, default, int)

    def floats(self, name: str, default: Sequence[float] = ()) -> tuple[float, ...]:
        return self._items(name, default, float)

    def texts(self, name: str, default: Sequence[str] = ()) -> tuple[str, ...]:
        return self._items(name, default, str)

    def _items(self, name: str, default: Sequence[T], kind: type[T]) -> tuple[T, ...]:
        if not self.has(name):
            return tuple(default)
        items = self.required(name, tuple)
        if not all(isinstance(item, kind) for item in items):
            raise ModelError(f"the attribute {name} must hold {kind.__name__}s, but is {_shown(items)}")
        return items

    def choice(self, name: str, default: str, meanings: Mapping[str, T]) -> T:
        spelling = self.attribute(name, default)
        if spelling not in meanings:
            raise UnsupportedError(f"{name} is {spelling!r}, not one of {', '.join(map(repr, meanings))}")
        return meanings[spelling]

    def tensor_attribute(self, name: str) -> Tensor:
        """A constant, whose contents are `value.constant`."""
        return self.scope.constant(self.required(name, TensorRecord))

    def expand(self) -> list[Tensor | None]:
        """The results of the standard's own function body, for the cases that an operator's function leaves to it."""
        self.knows_elements = True
        self._unread.clear()
        return self.scope.expand(self)

    def ignore(self, *keys: str | int) -> None:
        """Attributes or inputs that don't bear on the results."""
        self._unread.difference_update(keys)

    def refuse_unread(self) -> None:
        if self._unread:
            unread = (
                f"{key}={_shown(self.attributes[key].value)}" if isinstance(key, str) else f"input {key}"
                for key in sorted(self._unread, key=str)
            )
            raise UnsupportedError(f"Oarlock doesn't know the meaning of {', '.join(unread)}")


def _shown(value: object) -> str:
    return repr(value)[:200] if isinstance(value, int | float | str | tuple) else f"a {type(value).__name__}"
