"""Operators that combine or rank the items along axes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, INT32, INT64, TensorType, Value
from oarlock.writers.lite.translator import SUBSTITUTES, LiteTranslator, Request
from oarlock.writers.paddle.operators.reductions import stable_sort

MOST_MATCHED = 16
"""Matching winners to their items takes memory for every pair. More winners are sorted."""


@SUBSTITUTES.register(
    "reduce_sum", "reduce_mean", "reduce_prod", "reduce_max", "reduce_min", "reduce_all", "reduce_any", "arg_max"
)
def to_scalar(t: LiteTranslator, request: Request) -> Value | None:
    if request.results[0].rank:
        return None
    kept = request.set(**{"keepdims" if request.type == "arg_max" else "keep_dim": True})
    ones = TensorType(request.results[0].dtype, (1,) * request.x.type.rank)
    return t.reshape(t.call_unchanged(replace(kept, outputs={"Out": [ones]}))[0], [])


@SUBSTITUTES.register("arg_min")
def arg_min(t: LiteTranslator, request: Request) -> Value:
    best = ops.ArgBest(int(request.attributes["axis"]), keep_dims=request.attributes["keepdims"])
    return t.apply(best, t.multiply(request.x, -1))


@SUBSTITUTES.register("top_k_v2")
def top_k(t: LiteTranslator, request: Request) -> list[Value]:
    """Lite always takes the largest, and leaves the order of equal items to chance."""
    sign, count = 1 if request.attributes["largest"] else -1, request.attributes["k"]
    x = t.multiply(request.x, sign)
    values, _ = t.call_unchanged(request.on(X=x).set(largest=True))
    axis = x.type.axis(request.attributes["axis"])
    if "K" not in request.inputs and count <= MOST_MATCHED:
        return [t.multiply(values, sign), _first_positions(t, x, values, axis, count)]
    _, rising = t.call_unchanged(request.on(X=_winners_by_position(t, x, values, axis)).set(largest=True))
    _, order = stable_sort(t, ops.TopK(axis), t.apply(ops.GatherAt(axis), x, rising))
    return [t.multiply(values, sign), t.apply(ops.GatherAt(axis), rising, order)]


def _winners_by_position(t: LiteTranslator, x: Value, best: Value, axis: int) -> Value:
    """Keys that fall from one winner to the next, and are 0 for the others. Ties for the last place go to the first."""
    last = t.slice(best, axis, -1, ops.TO_THE_END)
    room = t.reduce("sum", t.cast(t.equal(best, last), INT32), axis, keep_dims=True)
    is_level = t.equal(x, last)
    has_room = t.elementwise("less_equal", t.apply(ops.Scan("sum", axis), t.cast(is_level, INT32)), room)
    wins, size = t.elementwise("logical_or", t.less(last, x), t.logical_and(is_level, has_room)), t.size(x, axis)
    return t.multiply(t.cast(wins, FLOAT32), t.align(t.cast(t.subtract(size, t.arange(size)), FLOAT32), x, axis))


def _first_positions(t: LiteTranslator, x: Value, best: Value, axis: int, count: int) -> Value:
    """The positions of the `best` values. The nth of several equal ones is matched to the nth such item of `x`."""
    items, winners = (t.apply(ops.Unsqueeze(), y, t.integers([new])) for y, new in ((x, axis), (best, axis + 1)))
    above, level = (t.cast(t.elementwise(name, items, winners), INT32) for name in ("greater", "equal"))
    places = t.constant(np.arange(count).reshape(-1, *[1] * (x.type.rank - axis)), INT32)
    earlier = t.subtract(places, t.apply(ops.Reduce("sum", (axis + 1,), keep_dims=True), above))
    is_passed = t.elementwise("less_equal", t.apply(ops.Scan("sum", axis + 1), level), earlier)
    return t.reduce("sum", t.cast(is_passed, INT64), axis + 1)
