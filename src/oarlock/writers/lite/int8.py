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
    scales = Floats(np.asarray(steps.constant).tolist())
    if isinstance(op.product, ops.MatMul):
        type, slots, settings = "fc", ("W", "Out"), {"in_num_col_dims": x.type.rank - 1}
    elif isinstance(op.product, ops.Conv) and x.type.rank == 4 and (call := convolution_call(op.product, levels)):
        (type, settings), slots = call, ("Filter", "Output")
    else:
        return t.apply(op.product, _rounded(t, op.rounding(x)), op.float_weights(t, levels, steps))
    notes = {"enable_int8": True, "bit_length": 8, "Input0_scale": Floats([op.step]), f"{slots[0]}0_scale": scales}
    inputs = {"Input": _levels(t, op.rounding(x)), slots[0]: levels}
    return _call(t, type, inputs, slots[1], t.result.type, **settings, **notes)
