"""ONNX's operators, as nodes of Oarlock's graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from oarlock.ir import Op, TensorType, Value


@dataclass(frozen=True)
class Call(Op):
    kind: str
    attributes: tuple[tuple[str, Any], ...]
    types: tuple[TensorType, ...]
    """Of the results. The rule that makes the call knows them."""
    left_out: tuple[int, ...] = ()
    """The places of the optional inputs that aren't given."""

    def infer(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return self.types

    def get(self, name: str, default: Any = None) -> Any:
        return dict(self.attributes).get(name, default)


def made_by(value: Value, kind: str) -> tuple[Value, ...]:
    """The operands of the call that gives a value, if it is of that kind."""
    node = value.producer
    return node.inputs if node and isinstance(node.op, Call) and node.op.kind == kind else ()
