"""The logarithm of a softmax, with the digits that are lost where a probability is close to 1."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.onnx.operands import widened
from oarlock.ir import Value
from oarlock.ir.patterns import made_by, operands_of
from oarlock.ops import Emitter


def log_softmax(g: Emitter, x: Value, axis: int) -> Value:
    shifted = g.subtract(x, g.apply(ops.Reduce("max", (axis,), keep_dims=True, may_be_empty=True), x))
    return g.subtract(shifted, _log_of_total(g, shifted, ops.Reduce("sum", (axis,), keep_dims=True)))


def spelt_out_log_of_total(g: Emitter, total: Value) -> Value | None:
    """The logarithm of `total`, if that is `sum(exp(x - max(x)))` as in the standard's body for `LogSoftmax`."""
    summed = made_by(_uncast(total), ops.Reduce)
    if not summed or summed[0].kind != "sum":
        return None
    for shifted in map(_uncast, operands_of(_uncast(summed[1][0]), "exp")):
        if terms := operands_of(shifted, "subtract"):
            peak = ops.Reduce("max", summed[0].axes, keep_dims=True, may_be_empty=True)
            if _uncast(terms[0]) in map(_uncast, operands_of(_uncast(terms[1]), peak)):
                return _log_of_total(g, widened(g, shifted), summed[0])
    return None


def _log_of_total(g: Emitter, shifted: Value, total: ops.Reduce) -> Value:
    """The peak's term is 1, which would swamp the others, so it is left to `log1p`."""
    is_peak = g.equal(shifted, 0)
    others = g.apply(total, g.where(is_peak, 0, g.elementwise("exp", shifted)))
    ties = g.add(g.apply(total, g.cast(is_peak, shifted.type.dtype)), -1)
    return g.elementwise("log1p", g.add(others, ties))


def _uncast(x: Value) -> Value:
    """Steps in float16 have casts to and from float32 between them."""
    while (cast := made_by(x, ops.Cast)) and {x.type.dtype.name, cast[1][0].type.dtype.name} == {"float16", "float32"}:
        (x,) = cast[1]
    return x
