"""The resizing that ONNX's operator rounds as the source does."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, FLOAT64, Value, all_known
from oarlock.ops import Alignment, Emitter
from oarlock.ops.decompositions import windows
from oarlock.ops.decompositions.resize import gathered_resize, result_size, step_factors
from oarlock.writers.onnx.translator import RULES, Translator

RULES.register(ops.Resize)(windows.channels_first)


@RULES.register(ops.Resize)
def resize(g: Translator, op: ops.Resize, x: Value, target: Value) -> Value | None:
    factors = _whole_factors(op, x, target) if op.axis_count == 2 else []
    if op.method == "nearest" and not (factors and op.alignment is Alignment.ORIGIN and all(map(_is_exact, factors))):
        return gathered_resize(g, op, x, target, _exact_quotient)
    if op.axis_count != 2 or x.type.dtype != FLOAT32:
        return None
    if step_factors(g, op, target) and (op.scales or not factors):
        return None
    if op.method == "cubic" and not factors and _mode(op) == "pytorch_half_pixel":
        return None  # It would place a lone pixel half a step early.
    nothing = g.constant([], FLOAT32) if g.opset < 13 else None
    scales = g.constant([1, 1, *factors], FLOAT32) if factors else nothing
    sizes = None if factors else g.concat(0, g.sizes(x, 0, 2), result_size(g, op, x, target))
    return g.call(
        "Resize",
        x,
        nothing,
        scales,
        sizes,
        mode=op.method,
        coordinate_transformation_mode=_mode(op),
        nearest_mode="floor" if op.method == "nearest" else None,
    )


def _exact_quotient(g: Emitter, size: Value, count: Value) -> Value:
    """`size / count`, in two parts. OpenVINO multiplies by the reciprocal, and so gets less than 0.5 for 61 / 122.

    The first part is exact in binary, so only the small remainder has that error.
    """
    size, count = g.cast(size, FLOAT64), g.cast(count, FLOAT64)
    most = g.divide(g.floor(g.multiply(g.divide(size, count), 4096)), 4096)
    return g.cast(g.add(most, g.divide(g.subtract(size, g.multiply(most, count)), count)), FLOAT32)


def _mode(op: ops.Resize) -> str:
    if op.alignment is Alignment.EDGES:
        return "half_pixel" if op.centres_lone_pixel else "pytorch_half_pixel"
    return "asymmetric" if op.alignment is Alignment.ORIGIN else "align_corners"


def _whole_factors(op: ops.Resize, x: Value, target: Value) -> list[float]:
    """By how much each axis grows, if those are known whole numbers. Then every way to find the step agrees."""
    image = x.type.dims(4)[2:]
    if target.constant is not None and target.type.dtype.kind == "f":
        factors = np.resize(target.constant, 2)
    elif target.constant is not None and all_known(image):
        factors = target.constant / image
    else:
        return []
    return [] if (factors % 1).any() else factors.tolist()


def _is_exact(factor: float) -> bool:
    """Whether a multiple of the factor, times its rounded reciprocal, never falls short of the whole number."""
    return float(np.float32(1 / factor)) * factor >= 1 - 2**-25
