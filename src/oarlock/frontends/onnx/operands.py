"""What many operators do with their operands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.onnx.node import Node, imports
from oarlock.ir import FLOAT32, FLOAT64, INT64, Value, surely
from oarlock.ir.types import HIGHEST_RANK
from oarlock.ops import Emitter, Integers

Function = Callable[[Emitter, Node, Value], Value]


def widened(g: Emitter, x: Value) -> Value:
    """float16 has few kernels. As in ONNX Runtime, it isn't rounded between steps. The model's own casts do round."""
    if x.type.dtype != np.float16:
        return x
    if (node := x.producer) and isinstance(node.op, ops.Cast) and node.origin.kind not in ("Cast", "CastLike"):
        (x,) = node.inputs
    return g.cast(x, FLOAT32)


def fractional(g: Emitter, x: Value) -> Value:
    return widened(g, x) if x.type.dtype.kind == "f" else g.cast(x, FLOAT64)


def computes(*types: str, in_fractions: bool = False) -> Callable[[Function], Function]:
    """Registers a function of the first input, which it gets widened. The result takes that input's dtype."""

    def register(function: Function) -> Function:
        @imports(*types)
        def rounded_once(g: Emitter, node: Node) -> Value:
            x = node.input()
            return g.cast(function(g, node, fractional(g, x) if in_fractions else widened(g, x)), x.type.dtype)

        return function

    return register


def settled(g: Emitter, x: Value) -> Value:
    """A constant if it can be computed now, so that the shape rules that read it know their results' sizes."""
    known = None if x.constant is not None else g.evaluate_now(x)
    return x if known is None else g.constant(known)


def listed(g: Emitter, node: Node, index: int, name: str = "", since: int = 0) -> Value:
    """A list of sizes or axes that must be there, as an int64 vector. See `Node.integers`."""
    if (items := node.integers(index, name, since)) is None:
        raise ModelError(f"its {name or f'input {index}'} is missing")
    return settled(g, g.cast(g.vector(items), INT64))


def rank_of(g: Emitter, x: Value) -> Value:
    return g.size(g.shape(x))


def from_start(g: Emitter, axes: Value, rank: Value) -> Value:
    return settled(g, g.where(g.less(axes, 0), g.add(axes, rank), axes))


def distinct(g: Emitter, axes: Value, rank: Value) -> Value:
    """The axes counted from the start, and checked to name none twice."""
    if surely(axes.type.shape[0] > HIGHEST_RANK):
        raise ModelError(f"it names {axes.type.shape[0]} axes")
    axes = from_start(g, axes, rank)
    matches = g.reduce("sum", g.cast(g.equal(g.unsqueeze(axes, 1), axes), INT64), 1)
    return settled(g, g.apply(ops.Check("an axis is named twice"), g.equal(matches, 1), axes))


def for_each_axis(g: Emitter, x: Value, axes: Value, items: Integers, default: int) -> Value:
    """A vector with an item for each axis of `x`: `items` for `axes`, and `default` for the others."""
    rank = rank_of(g, x)
    last = g.expand(g.constant(-1, INT64), [rank])
    places = g.apply(ops.ScatterAt(0, from_end=False), last, distinct(g, axes, rank), g.arange(g.size(axes)))
    items = g.expect(g.integers(items), g.shape(axes), "the list for its axes")
    return settled(g, g.take(g.integers([items, default]), settled(g, places)))
