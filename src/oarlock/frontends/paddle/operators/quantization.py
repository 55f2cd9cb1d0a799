"""Quantisation. Paddle holds levels as floats, and its scale is the value of the largest level."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import FLOAT32, INT64, Value
from oarlock.ops import Emitter

_TRAINING_STATE = ("InAccum", "InState", "Iter", "moving_rate", "window_size")
_FLOAT8_LIMITS = (448, 57344)


def _largest_level(bits: int) -> int:
    if not 1 <= bits <= 32:
        raise ModelError(f"can't quantise to {bits} bits")
    return (1 << bits - 1) - 1


def _along(g: Emitter, scales: Value, x: Value, axis: int | None) -> Value:
    """One scale for all of `x`, or one for each place along an axis."""
    if axis is None:
        return g.reshape(g.slice(g.reshape(scales, [-1]), 0, 0, 1), [])
    return g.align(g.reshape(scales, [-1]), x, axis)


def _largest_magnitudes(g: Emitter, x: Value, axis: int | None) -> Value:
    others = None if axis is None else tuple(other for other in range(x.type.rank) if other != x.type.axis(axis))
    return g.reshape(g.apply(ops.Reduce("max", others), g.elementwise("abs", x)), [-1])


def _quantize(g: Emitter, x: Value, scale: Value, largest: int, halves_to_even: bool) -> Value:
    """The products are taken in Paddle's order, since the last bit can decide a rounding."""
    divisor = g.where(g.elementwise("less_equal", scale, 1e-30), g.add(scale, 1e-6), scale)
    factor = g.multiply(g.divide(1, divisor), largest)
    if halves_to_even:
        return g.apply(ops.Quantize(-largest - 1, largest, halves_to_even), x, factor)
    # Paddle clips to the scale first. With a usual one, that gives the same levels.
    if (known := g.evaluate_now(scale)) is not None and (known > 1e-30).all() and largest < 2**15:
        return g.apply(ops.Quantize(-largest, largest, halves_to_even), x, factor)
    return g.elementwise("round_half_away", g.multiply(g.clip(x, g.elementwise("negative", scale), scale), factor))


def _dequantize(g: Emitter, levels: Value, scale: Value, largest: float) -> Value:
    return g.apply(ops.Dequantize(), levels, g.divide(scale, largest))


def _output_quantized(g: Emitter, op: Operator, scales: Value, axis: int | None) -> None:
    x, largest = op.input(), _largest_level(op.attribute("bit_length", 8))
    scale = _along(g, scales, x, axis)
    levels = _quantize(g, x, scale, largest, op.attribute("round_type", 1) == 0)
    op.output(_dequantize(g, levels, scale, largest) if "dequantize" in op.type else levels, lod=op.lod())
    op.output(scales, "OutScale")


@imports("fake_quantize_abs_max", "fake_quantize_dequantize_abs_max")
def quantize_by_largest(g: Emitter, op: Operator) -> None:
    _output_quantized(g, op, _largest_magnitudes(g, op.input(), None), None)


@imports("fake_channel_wise_quantize_abs_max", "fake_channel_wise_quantize_dequantize_abs_max")
def quantize_by_largest_of_channel(g: Emitter, op: Operator) -> None:
    axis = op.attribute("quant_axis", 0)
    _output_quantized(g, op, _largest_magnitudes(g, op.input(), axis), axis)


def _require_inference(op: Operator) -> None:
    op.ignore(*_TRAINING_STATE)
    if not op.attribute("is_test", True):
        raise UnsupportedError("it was saved for training, and would change its scale with every run")


@imports(
    "fake_quantize_range_abs_max",
    "fake_quantize_moving_average_abs_max",
    "fake_quantize_dequantize_moving_average_abs_max",
)
def quantize_by_learnt_scale(g: Emitter, op: Operator) -> None:
    _require_inference(op)
    _output_quantized(g, op, op.input("InScale"), None)


@imports("moving_average_abs_max_scale")
def observe_scale(g: Emitter, op: Operator) -> None:
    op.ignore(*_TRAINING_STATE)
    op.output(op.input(), lod=op.lod())


@imports("fake_dequantize_max_abs", "dequantize_abs_max")
def dequantize_by_scale(g: Emitter, op: Operator) -> None:
    x = op.input()
    op.output(_dequantize(g, x, _along(g, op.input("Scale"), x, None), op.attribute("max_range", 127.0)), lod=op.lod())


@imports("fake_channel_wise_dequantize_max_abs")
def dequantize_by_channel(g: Emitter, op: Operator) -> None:
    """One scale undoes a weight's quantisation; two undo that of a product of a weight and an activation."""
    x, scales, bits = op.input(), op.some_inputs("Scales"), op.ints("quant_bits", (8,))
    weight_axis, product_axis = op.attribute("quant_axis", 0), max(op.attribute("x_num_col_dims", 1), 1)
    if len(scales) > min(2, len(bits)):
        raise ModelError(f"expected one or two scales, with quant_bits for each, but got {len(scales)} and {len(bits)}")
    scale, largest = _along(g, scales[0], x, weight_axis if len(scales) == 1 else product_axis), _largest_level(bits[0])
    if len(scales) == 2:
        scale, largest = g.multiply(scale, _along(g, scales[1], x, None)), largest * _largest_level(bits[1])
    op.output(_dequantize(g, x, scale, largest), lod=op.lod())


@imports("quantize_linear", "dequantize_linear")
def linear(g: Emitter, op: Operator) -> None:
    op.ignore("ZeroPoint", "qmin", *_TRAINING_STATE)  # Paddle's kernels read neither of the first two.
    x, scales, axis = op.input(), op.input("Scale"), op.attribute("quant_axis", 0)
    largest = op.attribute("qmax", _largest_level(op.attribute("bit_length", 8)))
    halves_to_even = op.attribute("round_type", 0) == 0
    scale = _along(g, scales, x, None if axis < 0 else axis)
    if op.attribute("only_observer", False):
        y = x
    elif op.type == "dequantize_linear":
        y = _dequantize(g, x, scale, largest)
    elif largest in _FLOAT8_LIMITS:
        raise UnsupportedError("it quantises to 8-bit floats")
    else:
        _require_inference(op)
        y = _quantize(g, x, scale, largest, halves_to_even)
    op.output(y, "Y", op.lod())


@imports("dequantize_log")
def dequantize_log(g: Emitter, op: Operator) -> None:
    """A code's low seven bits choose a magnitude from the dictionary, and its top bit is the sign."""
    codes = g.cast(op.input(), INT64)
    magnitudes = g.take(g.reshape(op.input("Dict"), [-1]), g.elementwise("bitwise_and", codes, 127))
    negative = g.less(codes, 0)
    op.output(g.where(negative, g.elementwise("negative", magnitudes), magnitudes), lod=op.lod())


@imports("lookup_table_dequant")
def lookup_table_dequant(g: Emitter, op: Operator) -> None:
    """A row of the table holds its least and greatest value, then a byte for each item, packed four to a float."""
    packed, ids, padding = g.evaluate_now(op.input("W")), op.input("Ids"), op.attribute("padding_idx", -1)
    if packed is None:
        raise UnsupportedError("the table isn't known until the model runs")
    if packed.dtype != FLOAT32 or packed.ndim != 2 or packed.shape[1] < 2:
        raise ModelError(f"the table must have float32 rows of two items or more, but is {op.input('W').type}")
    least, greatest, codes = packed[:, :1], packed[:, 1:2], packed[:, 2:].copy().view(np.uint8)
    table = (greatest - least) / 256 * codes + least
    table[np.arange(len(table)) == padding] = 0
    op.output(
        g.apply(ops.Gather(from_end=False), g.constant(table), g.apply(ops.Squeeze((-1,)), ids)), lod=op.lod("Ids")
    )
