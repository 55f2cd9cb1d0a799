"""Random numbers."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import Value
from oarlock.ops.rules import InexpressibleError
from oarlock.writers.onnx.translator import RULES, Translator


@RULES.register(ops.Noise)
def noise(g: Translator, op: ops.Noise, shape: Value) -> Value:
    if op.seed:
        raise InexpressibleError("it draws the same numbers at every run, and ONNX's seeds don't")
    kind = "RandomUniformLike" if op.distribution == "uniform" else "RandomNormalLike"
    return g.call(kind, g.expand(g.number(0, op.dtype), shape))
