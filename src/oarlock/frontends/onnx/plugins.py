"""Enters a user's definition in the table of operators."""

from __future__ import annotations

from typing import Any

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.onnx import TensorRecord
from oarlock.frontends.custom import Definition, expand
from oarlock.frontends.onnx.node import REGISTERED, Node
from oarlock.ir import Value
from oarlock.ops import Emitter


def add_node_type(type: str, definition: Definition, input_count: int) -> None:
    def import_node(g: Emitter, node: Node) -> list[Value]:
        attributes = {name: _plain(name, attribute.value) for name, attribute in node.attributes.items()}
        node.ignore(*attributes)
        inputs = [node.optional(index) for index in range(max(input_count, len(node.operands)))]
        results = expand(definition, g, attributes, inputs)
        if any(map(node.wants, range(len(results), node.output_count))):
            raise ModelError(f"its function returns {len(results)} tensors, for {node.output_count} outputs")
        return results

    REGISTERED[type] = import_node


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, TensorRecord) and value.array is not None:
        return value.array
    if not isinstance(value, int | float | str | tuple):
        raise UnsupportedError(f"a plugin takes numbers, text and arrays, and the attribute {name} is none of those")
    return value
