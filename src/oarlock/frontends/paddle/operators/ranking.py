"""Operators that sort items, or pick the best."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import INT32, INT64, Value
from oarlock.ops import TO_THE_END, Emitter
from oarlock.ops.compositions.axes import along


@imports("arg_max", "arg_min")
def arg_best(g: Emitter, op: Operator) -> None:
    x, axis = op.input(), op.integers("axis")
    core = ops.ArgBest(0, op.type == "arg_max", op.attribute("keepdims", False))
    if op.attribute("flatten", False) or x.type.known_shape == ():
        rank = 1 if op.before(releases.ZERO_RANK_POSITIONS) else x.type.rank if core.keep_dims else 0
        position = g.reshape(g.apply(core, g.reshape(x, [-1])), [1] * rank)
    else:
        position = along(g, core, x, axis)
    dtype = op.dtype() if op.attribute("dtype", -1) >= 0 else INT64
    op.output(g.cast(position, dtype))


def _top(g: Emitter, x: Value, count: Value, axis: int, largest: bool) -> tuple[Value, ...]:
    """The items and their positions. A scalar is its own best item."""
    if x.type.known_shape == ():
        return tuple(g.reshape(result, []) for result in _top(g, g.reshape(x, [1]), count, axis, largest))
    return g.apply_all(ops.TopK(axis, largest), x, count)


@imports("top_k", "top_k_v2")
def top_k(g: Emitter, op: Operator) -> None:
    op.ignore("sorted")  # Unsorted results may come in any order, so sorted ones will do.
    count = op.integers("K", "k") if op.has("K") or op.has("k") else g.integers([1])
    values, positions = _top(g, op.input(), count, op.attribute("axis", -1), op.attribute("largest", True))
    op.output(values, lod=op.lod())
    op.output(positions, "Indices", lod=op.lod())


@imports("argsort")
def argsort(g: Emitter, op: Operator) -> None:
    op.ignore("stable")  # It always is.
    x, axis = op.input(), op.attribute("axis", -1)
    count = g.integers([1]) if x.type.known_shape == () else g.sizes(x, axis, axis + 1 or TO_THE_END)
    values, positions = _top(g, x, count, axis, op.attribute("descending", False))
    op.output(values, lod=op.lod())
    op.output(positions, "Indices", lod=op.lod())


@imports("kthvalue")
def kthvalue(g: Emitter, op: Operator) -> None:
    x, k, axis = op.input(), op.attribute("k", 1), op.attribute("axis", -1)
    if k < 1:
        raise ModelError(f"k must be at least 1, but is {k}")
    keep_dims = op.attribute("keepdim", False)
    for result, slot in zip(_top(g, x, g.integers([k]), axis, largest=False), ("Out", "Indices"), strict=True):
        if x.type.known_shape != ():
            result = g.slice(result, axis, k - 1, k)
            result = result if keep_dims else g.apply(ops.Squeeze((axis,)), result)
        op.output(result, slot, lod=op.lod())


@imports("searchsorted")
def searchsorted(g: Emitter, op: Operator) -> None:
    """A value's place is the number of bounds that it lies beyond."""
    bounds, values = op.input("SortedSequence"), g.unsqueeze(op.input("Values"), -1)
    if bounds.type.rank > 1:
        bounds = g.unsqueeze(bounds, -2)
    dtype = np.result_type(bounds.type.dtype, values.type.dtype)
    comparison = "less" if op.attribute("right", False) else "less_equal"
    beyond = g.logical_not(g.elementwise(comparison, g.cast(values, dtype), g.cast(bounds, dtype)))
    op.output(g.reduce("sum", g.cast(beyond, INT32 if op.attribute("out_int32", False) else INT64), -1))
