"""Operators that combine items along axes: reductions, products and normalisations."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.ir import BOOL, INT64, Value, all_known
from oarlock.ops import Emitter
from oarlock.ops.rules import InexpressibleError
from oarlock.writers.onnx.rules.movement import call_on_axes
from oarlock.writers.onnx.translator import RULES, Translator

_REDUCERS = {"sum": "Sum", "mean": "Mean", "max": "Max", "min": "Min", "prod": "Prod"}


@RULES.register(ops.Reduce)
def reduce_(g: Translator, op: ops.Reduce, x: Value) -> Value:
    if x.type.dtype == BOOL:
        wants_all = op.kind in ("all", "min")
        found = g.apply(replace(op, kind="sum"), g.cast(g.logical_not(x) if wants_all else x, INT64))
        return g.equal(found, 0) if wants_all else g.less(0, found)
    axes = op.axes if x.type.known_shape is None else op.reduced_axes(x.type)
    if axes == ():
        return x
    if op.kind == "mean" and x.type.dtype.kind == "i" and axes:  # Runtimes round it in their own ways.
        count = g.reduce("prod", g.take(g.shape(x), g.integers(axes)), 0)
        return g.divide(g.apply(replace(op, kind="sum"), x), g.cast(g.maximum(count, 1), x.type.dtype))
    kind = f"Reduce{_REDUCERS[op.kind]}"
    return call_on_axes(g, kind, x, axes, since=13 if op.kind == "sum" else 18, keepdims=int(op.keep_dims))


@RULES.register(ops.AlongAxes)
def along_axes(g: Translator, op: ops.AlongAxes, x: Value, axes: Value) -> Value:
    if all_known(named := axes.type.integers()):
        return g.apply(op.op.along(tuple(named)), x)
    if not isinstance(op.op, ops.Reduce) or x.type.dtype == BOOL:
        raise InexpressibleError("its axis isn't known until the model runs")
    g.needs_opset(13 if op.op.kind == "sum" else 18)
    return g.call(f"Reduce{_REDUCERS[op.op.kind]}", x, g.integers([axes]), keepdims=int(op.op.keep_dims))


@RULES.register(ops.Scan)
def scan(g: Translator, op: ops.Scan, x: Value) -> Value:
    if x.type.known_shape == ():
        return g.scalar(g.apply(op, g.vector(x)))
    if op.kind == "sum":
        axis = g.constant(op.axis, INT64)
        return g.call("CumSum", x, axis, exclusive=int(op.exclusive), reverse=int(op.reverse))
    neutral = 1 if op.kind == "prod" else -np.inf

    def shifted(g: Emitter, totals: Value, distance: Value, fill: float = neutral) -> Value:
        size = g.size(totals, op.axis)
        filler = g.expand(g.number(fill, x.type.dtype), g.shape(totals))
        padded = g.concat(op.axis, totals, filler) if op.reverse else g.concat(op.axis, filler, totals)
        start = distance if op.reverse else g.subtract(size, distance)
        return g.slice(padded, op.axis, start, g.add(start, size))

    def double_reach(g: Emitter, totals: Value, reach: Value) -> list[Value]:
        earlier, reach = shifted(g, totals, reach), g.multiply(reach, 2)
        totals = g.multiply(totals, earlier) if op.kind == "prod" else _log_add(g, totals, earlier)
        return [g.less(reach, g.size(totals, op.axis)), totals, reach]

    one = g.constant(1, INT64)
    totals, _ = g.loop(double_reach, [x, one])
    first = 1 if op.kind == "prod" else float(np.finfo(x.type.dtype).min)
    return shifted(g, totals, one, first) if op.exclusive else totals


def _log_add(g: Emitter, x: Value, y: Value) -> Value:
    larger = g.maximum(x, y)
    gap = g.where(g.equal(x, y), 0, g.subtract(g.minimum(x, y), larger))
    return g.add(larger, g.elementwise("log1p", g.elementwise("exp", gap)))


@RULES.register(ops.MatMul)
def matmul(g: Translator, op: ops.MatMul, a: Value, b: Value) -> Value:
    return g.call("MatMul", a, b)


@RULES.register(ops.BatchNorm)
def batch_norm(g: Translator, op: ops.BatchNorm, x: Value, *statistics: Value) -> Value:
    statistics = tuple(g.cast(vector, x.type.dtype) for vector in statistics)
    if x.type.axis(op.axis) == 1:
        return g.call("BatchNormalization", x, *statistics, epsilon=float(op.epsilon))
    scale, bias, mean, variance = (g.align(vector, x, op.axis) for vector in statistics)
    factor = g.divide(scale, g.elementwise("sqrt", g.add(variance, op.epsilon)))
    return g.add(g.multiply(g.subtract(x, mean), factor), bias)


@RULES.register(ops.LayerNorm)
def layer_norm(g: Translator, op: ops.LayerNorm, x: Value) -> Value:
    first = x.type.axis(op.first_axis)
    if g.opset >= 17 and first == x.type.rank - 1 and isinstance(width := x.type.shape[-1], int):
        return g.call("LayerNormalization", x, g.constant(np.ones(width), x.type.dtype), epsilon=float(op.epsilon))
    mean = ops.Reduce("mean", tuple(range(first, x.type.rank)), keep_dims=True)
    centred = g.subtract(x, g.apply(mean, x))
    return g.divide(centred, g.elementwise("sqrt", g.add(g.apply(mean, g.multiply(centred, centred)), op.epsilon)))


@RULES.register(ops.Softmax)
def softmax(g: Translator, op: ops.Softmax, x: Value) -> Value:
    if g.opset >= 13 or op.axis == -1:
        return g.call("Softmax", x, axis=op.axis)
    # The older operator merges all axes from its own on.
    order = list(range(x.type.rank))
    order[op.axis], order[-1] = order[-1], order[op.axis]
    return g.transpose(g.apply(ops.Softmax(-1), g.transpose(x, order)), order)
