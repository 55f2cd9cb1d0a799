"""Infinite items, such as those of a mask."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, FLOAT64, Value
from oarlock.writers.paddle.inference import WORKAROUNDS, InferenceTranslator
from oarlock.writers.paddle.operators.reductions import scan


@WORKAROUNDS.register(ops.Scan)
def running_log_sum(t: InferenceTranslator, op: ops.Scan, x: Value) -> Value | None:
    """`logcumsumexp` is right only for finite items, so the others are added up apart."""
    if op.kind != "logsumexp" or t.from_paddle or x.type.dtype not in (FLOAT32, FLOAT64):
        return None
    is_finite, is_masked = t.elementwise("is_finite", x), t.equal(x, -np.inf)
    totals = scan(t, op, t.where(is_finite, x, float(np.finfo(x.type.dtype).min)))
    running = replace(op, kind="sum")
    others = t.apply(running, t.where(is_finite, 0, t.where(is_masked, 0, x)))
    counts = t.apply(running, t.cast(t.logical_not(is_masked), x.type.dtype))
    return t.where(t.less(0, counts), t.add(totals, others), -np.inf)
