"""Looking back at how a value was computed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from oarlock import ops
from oarlock.ir import UNKNOWN, Op, Value
from oarlock.writers.paddle.translator import Rule, Translator, writes

Pattern: TypeAlias = tuple[Any, ...] | str | float
"""A function's name and the patterns of its operands; a name, for any value; or a number."""

K = TypeVar("K", bound=Op)
R = TypeVar("R", bound=Rule)

_FORMULAS: list[tuple[Pattern, Rule]] = []
"""The largest first."""


def made_by(value: Value, kind: type[K]) -> tuple[K, tuple[Value, ...]] | None:
    """The operator and the operands that gave a value, if it is of this very class."""
    node = value.producer
    return (node.op, node.inputs) if node and isinstance(node.op, kind) and type(node.op) is kind else None


def number(value: Value, beside: Value) -> float | None:
    """A float constant of one item that an attribute holds exactly, and that adds no axis to its fellow operand."""
    array = value.constant
    if array is None or array.size != 1 or array.dtype.kind != "f" or array.ndim > len(beside.type.known_shape or ()):
        return None
    with np.errstate(over="ignore"):
        return float(array.item()) if array.astype(np.float32) == array else None


def channel_vector(t: Translator, value: Value, x: Value, axis: int) -> Value | None:
    """A constant as a vector, if it has an item for each place along one axis of `x`, and no more."""
    array, rank = value.constant, x.type.rank
    if array is None or array.ndim > rank or x.type.shape[axis] is UNKNOWN or array.size != x.type.shape[axis]:
        return None
    sizes = (1,) * (rank - array.ndim) + array.shape
    return t.reshape(value, [-1]) if sizes[axis] == array.size else None


def shaped_like(value: Value) -> Value:
    """An earlier value that is sure to have the same shape."""
    while value.producer and isinstance(value.producer.op, ops.Elementwise | ops.Cast):
        shaped = {x for x in value.producer.inputs if x.type.known_shape != ()}
        if len(shaped) != 1:
            break
        (value,) = shaped
    return value


def match(value: Value, pattern: Pattern, found: dict[str, Value]) -> bool:
    """Notes in `found` what the pattern's names stand for."""
    if isinstance(pattern, str):
        return found.setdefault(pattern, value) is value
    if not isinstance(pattern, tuple):
        array = value.constant
        return (
            array is not None and array.shape == () and array.dtype.kind == "f" and array == array.dtype.type(pattern)
        )
    (function, *parts), made = pattern, made_by(value, ops.Elementwise)
    if not made or made[0].function != function:
        return False
    return all(match(operand, part, found) for operand, part in zip(made[1], parts, strict=True))


def fuses(pattern: Pattern) -> Callable[[R], R]:
    """Registers a rule for a formula. It gets the translator, and each of the pattern's names as a keyword."""

    def register(rule: R) -> R:
        _FORMULAS.append((pattern, rule))
        _FORMULAS.sort(key=lambda formula: -_size(formula[0]))
        return rule

    return register


def _size(pattern: Pattern) -> float:
    """A number says more than a name."""
    return 1 + sum(map(_size, pattern[1:])) if isinstance(pattern, tuple) else 0 if isinstance(pattern, str) else 0.5


@writes(ops.Elementwise)
def formula(t: Translator, op: ops.Elementwise, *operands: Value) -> Value | Sequence[Value] | None:
    for pattern, rule in _FORMULAS:
        found: dict[str, Value] = {}
        if match(t.result, pattern, found) and (made := rule(t, **found)):
            return made
    return None
