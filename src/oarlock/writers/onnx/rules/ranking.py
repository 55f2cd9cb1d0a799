"""Operators that rank items. ONNX's, too, put the first of equal items first."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import INT64, Value
from oarlock.writers.onnx.calls import call_all
from oarlock.writers.onnx.translator import Translator, translates


@translates(ops.TopK)
def top_k(g: Translator, op: ops.TopK, x: Value, k: Value) -> list[Value]:
    count = g.cast(g.vector(k), INT64)
    return call_all(g, "TopK", op.unranked(x.type), x, count, axis=op.axis, largest=int(op.largest))


@translates(ops.ArgBest)
def arg_best(g: Translator, op: ops.ArgBest, x: Value) -> Value:
    return g.call("ArgMax" if op.largest else "ArgMin", x, dtype=INT64, axis=op.axis, keepdims=int(op.keep_dims))
