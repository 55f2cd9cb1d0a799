"""Random numbers."""

from __future__ import annotations

from oarlock import ops
from oarlock.formats.paddle_records import DTYPE_CODES, Longs
from oarlock.ir import INT64, Value
from oarlock.writers.paddle.translator import RULES, Translator

_LARGEST_SEED = 2**31 - 1


@RULES.register(ops.Noise)
def noise(t: Translator, op: ops.Noise, shape: Value) -> Value:
    is_uniform = op.distribution == "uniform"
    return t.call(
        "uniform_random" if is_uniform else "gaussian_random",
        {"ShapeTensor": t.cast(shape, INT64)},
        shape=Longs([]),
        dtype=DTYPE_CODES[op.dtype],
        seed=op.seed and (op.seed - 1) % _LARGEST_SEED + 1,
        op_namescope=f"/stream_{op.stream}/",  # Equal calls would be merged.
        **({"min": 0.0, "max": 1.0} if is_uniform else {"mean": 0.0, "std": 1.0}),
    )
