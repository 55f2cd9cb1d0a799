"""Operators that combine, rank or normalise the items along axes."""

from __future__ import annotations

import math
from collections.abc import Callable

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.frontends.onnx.log_softmax import log_softmax
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.operands import computes, listed, settled, widened
from oarlock.ir import INT64, UNKNOWN, Value
from oarlock.ops import TO_THE_END, Emitter, ReduceKind
from oarlock.ops.compositions.axes import along

KINDS: dict[str, ReduceKind] = {
    "ReduceSum": "sum",
    "ReduceMean": "mean",
    "ReduceProd": "prod",
    "ReduceMax": "max",
    "ReduceMin": "min",
}


def _reduce(g: Emitter, node: Node, kind: ReduceKind, x: Value, keep_dims: bool = False) -> Value:
    since, is_idle = 13 if node.type == "ReduceSum" else 18, node.attribute("noop_with_empty_axes", False)
    axes = listed(g, node, 1, "axes", since) if node.has(1) or node.has("axes") else g.integers([])
    core = ops.Reduce(kind, None, node.attribute("keepdims", True) or keep_dims, may_be_empty=kind in ("max", "min"))
    if axes.type.shape == (0,):
        return x if is_idle else g.apply(core, x)
    if is_idle and axes.type.shape[0] is UNKNOWN:
        raise UnsupportedError("whether it has any axes isn't known until the model runs")
    return along(g, core, x, axes)


@computes(*KINDS)
def reduce(g: Emitter, node: Node, x: Value) -> Value:
    return _reduce(g, node, KINDS[node.type], x)


@computes("ReduceL1")
def sum_of_sizes(g: Emitter, node: Node, x: Value) -> Value:
    return _reduce(g, node, "sum", g.elementwise("abs", x))


@computes("ReduceSumSquare")
def sum_of_squares(g: Emitter, node: Node, x: Value) -> Value:
    return _reduce(g, node, "sum", g.multiply(x, x))


@computes("ReduceL2", in_fractions=True)
def length(g: Emitter, node: Node, x: Value) -> Value:
    return g.elementwise("sqrt", sum_of_squares(g, node, x))


@computes("ReduceLogSum", in_fractions=True)
def log_sum(g: Emitter, node: Node, x: Value) -> Value:
    return g.elementwise("log", _reduce(g, node, "sum", x))


@computes("ReduceLogSumExp", in_fractions=True)
def log_sum_exp(g: Emitter, node: Node, x: Value) -> Value:
    peak = _reduce(g, node, "max", x, keep_dims=True)
    peak = g.where(g.less(g.elementwise("abs", peak), math.inf), peak, 0)
    logarithm = log_sum(g, node, g.elementwise("exp", g.subtract(x, peak)))
    return g.add(logarithm, g.reshape(peak, g.shape(logarithm)))


@computes("CumSum", "CumProd")
def running_total(g: Emitter, node: Node, x: Value) -> Value:
    exclusive, reverse = node.attribute("exclusive", False), node.attribute("reverse", False)
    return along(g, ops.Scan("sum" if node.type == "CumSum" else "prod", 0, exclusive, reverse), x, listed(g, node, 1))


@computes("LogCumSumExp")
def running_log_sum_exp(g: Emitter, node: Node, x: Value) -> Value:
    return g.apply(ops.Scan("logsumexp", node.attribute("axis", 0)), x)


@imports("ArgMax", "ArgMin")
def arg_best(g: Emitter, node: Node) -> Results:
    x, axis = widened(g, node.input()), node.attribute("axis", 0)
    core = ops.ArgBest(axis, node.type == "ArgMax", node.attribute("keepdims", True))
    if not node.attribute("select_last_index", False):
        return g.apply(core, x)
    mirrored = g.apply(ops.Slice((axis,), (-1,)), x, g.integers([-1]), g.integers([-TO_THE_END]))
    return g.subtract(g.add(g.size(x, axis), -1), g.apply(core, mirrored))


@imports("TopK")
def top_k(g: Emitter, node: Node) -> Results:
    node.ignore("sorted")  # Unsorted results may come in any order, so sorted ones will do.
    count = listed(g, node, 1) if node.opset >= 10 else g.constant([node.required("k", int)], INT64)
    return g.apply_all(ops.TopK(node.attribute("axis", -1), node.attribute("largest", True)), node.input(), count)


def _by_rows(g: Emitter, node: Node, x: Value, function: Callable[[Value, int], Value]) -> Value:
    """Until opset 13, all axes from `axis` on count as one."""
    axis = node.attribute("axis", -1 if node.opset >= 13 else 1)
    if node.opset >= 13 or axis == -1 or axis + 1 == len(x.type.known_shape or ()):
        return function(x, axis)
    return g.reshape(function(g.apply(ops.Flatten(axis), x), -1), g.shape(x))


@computes("Softmax")
def softmax(g: Emitter, node: Node, x: Value) -> Value:
    return _by_rows(g, node, x, lambda rows, axis: g.apply(ops.Softmax(axis), rows))


@computes("LogSoftmax")
def log_softmax_(g: Emitter, node: Node, x: Value) -> Value:
    return _by_rows(g, node, x, lambda rows, axis: log_softmax(g, rows, axis))


@computes("Hardmax")
def hardmax(g: Emitter, node: Node, x: Value) -> Value:
    def is_best(rows: Value, axis: int) -> Value:
        places = g.align(g.arange(g.size(rows, axis)), rows, axis)
        count = g.minimum(g.size(rows, axis), 1)
        return g.equal(g.apply_all(ops.TopK(axis), rows, settled(g, count))[1], places)

    return _by_rows(g, node, x, is_best)
