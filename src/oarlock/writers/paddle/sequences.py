"""Paddle keeps a LoD inside its tensor, and the graph in vectors of offsets. They meet at the inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.frontends import Port
from oarlock.ir import FLOAT32, INT32, INT64, UNKNOWN, TensorType, Value
from oarlock.ops import TO_THE_END
from oarlock.writers.paddle.translator import Translator

_COLUMN = TensorType(FLOAT32, (UNKNOWN, 1))
_CARRY_LOD = ("float32", "float64", "int32", "int64")


def offsets_of(t: Translator, port: Port, x: Value) -> list[Value]:
    """An input's levels of LoD, the outermost first. Each length is a sum of ones."""
    if port.lod_levels and port.lod_optional:
        return [t.lacking(f"it reads the LoD of the input {port.name!r}, if there is one")]
    if port.lod_levels > 2:
        return [t.lacking("its LoD has more than two levels")] * port.lod_levels
    levels: list[Value] = []
    for _ in range(port.lod_levels):
        inputs = {"X": _with_lod_of(t, _ones(t, t.size(x)), x)}
        outputs = {"Out": _COLUMN, "MaxIndex": TensorType(INT32, _COLUMN.shape)}
        x, _ = t.call_all("sequence_pool", inputs, outputs, pooltype="SUM", is_test=True, pad_value=0.0)
        levels.insert(0, t.apply(ops.SequenceOffsets(), t.cast(t.vector(x), INT64)))
    return levels


def with_lod(t: Translator, x: Value, levels: Sequence[Value]) -> Value:
    """The LoD is set on a stand-in first, since an output's needn't fit its rows."""
    if not levels:
        return x
    if x.type.dtype.name not in _CARRY_LOD:
        return t.cast(with_lod(t, t.cast(x, FLOAT32), levels), x.type.dtype)
    carrier = None
    for offsets in levels:
        offsets = _or_rows(t, offsets, x)
        rows = _ones(t, t.take(offsets, -1))
        inputs = {"X": _with_lod_of(t, rows, carrier) if carrier else rows, "Y": t.cast(offsets, INT32)}
        (carrier,) = t.call_all("lod_reset", inputs, {"Out": _COLUMN}, target_lod=(), append=carrier is not None)
    assert carrier
    return _with_lod_of(t, x, carrier)


def _or_rows(t: Translator, offsets: Value, x: Value) -> Value:
    """Paddle can't take a LoD away. Where a run leaves an output without one, all its rows are one sequence.

    The result starts with a constant, so that it has no LoD of its own, which `lod_reset` would take in its place.
    """
    ends = t.slice(t.join(0, t.integers([0]), offsets, t.sizes(x, 0, 1)), 0, 1, TO_THE_END)
    count = t.size(offsets)
    return t.join(0, t.integers([0]), t.slice(ends, 0, t.minimum(count, 1), t.maximum(count, 1)))


def _ones(t: Translator, count: Value) -> Value:
    return t.expand(t.number(1, FLOAT32), [count, 1])


def _with_lod_of(t: Translator, x: Value, model: Value) -> Value:
    result = TensorType(x.type.dtype, x.type.known_shape)
    return t.call_all("lod_reset", {"X": x, "Y": model}, {"Out": result}, target_lod=(), append=False)[0]
