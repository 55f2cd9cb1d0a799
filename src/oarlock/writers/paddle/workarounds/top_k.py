"""Makes top-k choose among equal items as the source does."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import Value, surely
from oarlock.writers.paddle.inference import WORKAROUNDS, InferenceTranslator
from oarlock.writers.paddle.operators.reductions import stable_sort


@WORKAROUNDS.register(ops.TopK)
def first_of_equals(t: InferenceTranslator, op: ops.TopK, x: Value, k: Value) -> list[Value] | None:
    """Decompositions count on the order of a whole sort, whatever the source is."""
    (count,) = k.type.integers()
    if surely(count == x.type.shape[op.axis]):
        return [*stable_sort(t, op, x)] if count != 1 else None
    if t.from_paddle:
        return None
    if surely(count == 1):
        first = t.apply(ops.ArgBest(axis=op.axis, largest=op.largest, keep_dims=True), x)
        return [t.apply(ops.Reduce("max" if op.largest else "min", (op.axis,), keep_dims=True), x), first]
    return [t.slice(part, op.axis, 0, k) for part in stable_sort(t, op, x)]
