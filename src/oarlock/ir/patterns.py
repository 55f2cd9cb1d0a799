"""Matches the nodes around a value against a pattern.

`("minimum", ("maximum", "x", 0), "high")` matches a clip, and binds its operands to the names `x` and `high`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from oarlock.ir.graph import Graph, Node, Op, Value

Head: TypeAlias = Op | str
"""Matches an equal operator, or one whose attribute `function` is this name."""
Formula: TypeAlias = tuple[Any, ...]
"""A `Head`, and then a pattern for each operand."""
Pattern: TypeAlias = Formula | str | float
"""A name matches any value, but the same one each time. A number matches a float scalar constant."""
Resolver: TypeAlias = Callable[[Value], Value]
"""Gives the value whose producer is to be matched in place of a value's own."""

K = TypeVar("K", bound=Op)


def made_by(value: Value, kind: type[K]) -> tuple[K, tuple[Value, ...]] | None:
    """The operator that produces a value and its operands, if it is of exactly this class."""
    node = value.producer
    return (node.op, node.inputs) if node and isinstance(node.op, kind) and type(node.op) is kind else None


def operands_of(value: Value, head: Head) -> tuple[Value, ...]:
    """The operands of the node that produces a value, or none if its operator doesn't match."""
    node = value.producer
    return node.inputs if node and _is_match(node.op, head) else ()


def number_beside(value: Value, beside: Value) -> float | None:
    """What a constant holds, if that is one item and it adds no axes to the other operand."""
    array = value.constant
    if array is None or array.size != 1 or array.dtype.kind != "f" or array.ndim > len(beside.type.known_shape or ()):
        return None
    return float(array.item())


def match(value: Value, formula: Formula) -> dict[str, Value] | None:
    """The values that the formula's names stand for, or None if it doesn't describe how `value` is computed."""
    node = value.producer
    return match_operator(node.op, node.inputs, formula) if node else None


def match_operator(
    op: Op, inputs: Sequence[Value], formula: Formula, resolve: Resolver = lambda value: value
) -> dict[str, Value] | None:
    """Like `match`, for an operator that is in no graph yet."""
    found: dict[str, Value] = {}
    return found if _bind_operator(op, inputs, formula, found, resolve) else None


def sole_readers(graph: Graph) -> dict[Value, Node]:
    """The node that reads each value, for the values that are read once and are no output."""
    uses = graph.use_counts()
    return {value: node for node in graph.nodes for value in node.inputs if uses[value] == 1}


def _is_match(op: Op, head: Head) -> bool:
    return getattr(op, "function", None) == head if isinstance(head, str) else op == head


def _bind_operator(
    op: Op, inputs: Sequence[Value], formula: Formula, found: dict[str, Value], resolve: Resolver
) -> bool:
    head, *parts = formula
    if not _is_match(op, head) or len(inputs) != len(parts):
        return False
    return all(_bind(value, part, found, resolve) for value, part in zip(inputs, parts, strict=True))


def _bind(value: Value, pattern: Pattern, found: dict[str, Value], resolve: Resolver) -> bool:
    if isinstance(pattern, str):
        return found.setdefault(pattern, value) is value
    if isinstance(pattern, tuple):
        node = resolve(value).producer
        return node is not None and _bind_operator(node.op, node.inputs, pattern, found, resolve)
    array = value.constant
    return array is not None and array.shape == () and array.dtype.kind == "f" and array == array.dtype.type(pattern)
