"""Lite's int8 kernels for ARM. `calib` rounds their input, and each gives floats until it is fused with the next."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.formats.paddle_records import Floats
from oarlock.ir import INT8, Op, TensorType, Value
from oarlock.ops.decompositions import decompose
from oarlock.ops.rules import Rules
from oarlock.writers.common.int8_layers import Int8Layer
from oarlock.writers.common.quantization import Rounding, rounding_of
from oarlock.writers.paddle.operators.images import convolution_call
from oarlock.writers.paddle.translator import Translator

INT8_RULES: Rules[type[Op]] = Rules()
"""They are tried before the ordinary rules."""
_POINTWISE = {"strides": (1, 1), "paddings": (0, 0), "dilations": (1, 1), "groups": 1, "data_format": "NCHW"}


def _call(t: Translator, type: str, inputs: dict[str, Value], slot: str, result: TensorType, **settings: Any) -> Value:
    """Lite's own translator lets no other operator have an int8 tensor."""
    return Translator.call_all(t, type, inputs, {slot: result}, **settings)[0]


def _levels(t: Translator, rounding: Rounding) -> Value:
    """Halves go away from zero and the levels stop at -127, whatever the source does."""
    x, op, step = rounding.x, rounding.op, rounding.step
    if op.lowest > -127 or op.highest < 127:
        x = t.clip(x, op.lowest * step, op.highest * step)
    return _call(t, "calib", {"Input": x}, "Out", TensorType(INT8, x.type.shape), scale=step)


def _rounded(t: Translator, rounding: Rounding) -> Value:
    return _call(t, "calib", {"Input": _levels(t, rounding)}, "Out", rounding.x.type, scale=rounding.step)


@INT8_RULES.register(ops.Quantize)
def quantize(t: Translator, op: ops.Quantize, *operands: Value) -> tuple[Value, ...] | None:
    """As a rule, this leaves the node for its `Dequantize` to find."""
    return decompose(t, op, operands)


@INT8_RULES.register(ops.Dequantize)
def dequantize(t: Translator, op: ops.Dequantize, levels: Value, step: Value) -> Value | None:
    rounding = rounding_of(levels, step)
    if not rounding or rounding.steps.axis is not None or levels.type.known_shape is None:
        return None
    return _rounded(t, rounding)


@INT8_RULES.register(Int8Layer)
def int8_layer(t: Translator, op: Int8Layer, x: Value, levels: Value, steps: Value) -> Value:
    if isinstance(op.product, ops.MatMul):
        y = _matrix_product(t, op, x, levels, steps)
    else:
        y = _convolution(t, op, x, levels, steps)
    return y or t.apply(op.product, _rounded(t, op.rounding(x)), op.float_weights(t, levels, steps))


def _kernel(
    t: Translator, op: Int8Layer, type: str, x: Value, levels: Value, steps: Value, result: TensorType, **settings: Any
) -> Value:
    weights, output = ("W", "Out") if type == "fc" else ("Filter", "Output")
    scales = {"Input0_scale": Floats([op.step]), f"{weights}0_scale": Floats(np.asarray(steps.constant).tolist())}
    inputs = {"Input": _levels(t, op.rounding(x)), weights: levels}
    return _call(t, type, inputs, output, result, **settings, enable_int8=True, bit_length=8, **scales)


def _convolution(t: Translator, op: Int8Layer, x: Value, levels: Value, steps: Value) -> Value | None:
    conv = op.product
    if not (isinstance(conv, ops.Conv) and x.type.rank == 4 and (call := convolution_call(conv, levels))):
        return None
    type, settings = call
    if _is_taken_for_3x3(conv, levels):
        if levels.type.dims(4)[2] != 1 or conv.window.same:
            return None
        settings["dilations"] = (2, 1)  # It means nothing to one row of weights, but picks the general kernel.
    return _kernel(t, op, type, x, levels, steps, t.result.type, **settings)


def _is_taken_for_3x3(conv: ops.Conv, levels: Value) -> bool:
    """Lite 2.10 picks its 3x3 kernels by the window's width and the stride down, and may then overrun its memory."""
    (height, width), (down, across) = levels.type.dims(4)[2:], conv.window.strides
    is_plain = conv.groups == 1 and max(conv.window.dilations) == 1
    return bool(is_plain and width == 3 and (down == 1 or down == across == 2) and (height != 3 or down != across))


def _matrix_product(t: Translator, op: Int8Layer, x: Value, levels: Value, steps: Value) -> Value | None:
    """Lite's int8 `fc` takes a single column's scale and bias for each row's, and since 2.13 it lays its weights out
    for its first input, so that it can't go from one row to several or back. A 1x1 convolution can.
    """
    rank, matrix = x.type.rank, np.asarray(levels.constant)
    if matrix.shape[1] == 1:
        return None
    rows = x.type.dims(rank)[:-1]
    fixed = [size for size in rows if isinstance(size, int)]
    if len(fixed) == len(rows) or max(fixed, default=1) > 1:
        return _kernel(t, op, "fc", x, levels, steps, t.result.type, in_num_col_dims=rank - 1)
    if rank > 4:
        return None
    added = tuple(range(rank, 4))
    picture = t.unsqueeze(_moved(t, x, rank - 1, 1), *added)
    filters = t.constant(matrix.T[..., None, None], INT8, levels.name)
    batch, _, height, width = picture.type.dims(4)
    result = TensorType(x.type.dtype, (batch, matrix.shape[1], height, width))
    y = _kernel(t, op, "conv2d", picture, filters, steps, result, **_POINTWISE)
    return _moved(t, t.apply(ops.Squeeze(added), y) if added else y, 1, rank - 1)


def _moved(t: Translator, x: Value, axis: int, place: int) -> Value:
    order = [other for other in range(x.type.rank) if other != axis]
    return x if axis == place else t.transpose(x, [*order[:place], axis, *order[place:]])
