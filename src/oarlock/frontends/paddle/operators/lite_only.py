"""Operators that only Paddle Lite has. Its optimiser writes them in place of groups of Paddle's."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import FLOAT32, Value
from oarlock.ops import Emitter


@imports("axpy", confirmed=False)
def axpy(g: Emitter, op: Operator) -> None:
    """A factor for each channel of each image, and a whole tensor to add."""
    x = op.input()
    factors = g.align(g.reshape(op.input("Scale"), g.sizes(x, 0, 2)), x, 0)
    op.output(g.apply(ops.Elementwise("add", broadcasts=False), g.multiply(x, factors), op.input("Bias")))


def _quantize(g: Emitter, x: Value, step: float) -> Value:
    """Lite leaves -128 unused."""
    return g.apply(ops.Quantize(-127, 127, halves_to_even=False), x, g.number(1 / step, x.type.dtype))


@imports("calib")
def calib(g: Emitter, op: Operator) -> None:
    """The nearest multiple of `scale` that an int8 can stand for. The other conversions never get this far."""
    x, step = op.input("Input"), op.attribute("scale", 1.0)
    if not step > 0:
        raise ModelError(f"the scale must be positive, but is {step}")
    op.output(g.apply(ops.Dequantize(), _quantize(g, x, step), g.number(step, x.type.dtype)), lod=op.lod("Input"))


def _one_scale(op: Operator, name: str) -> float:
    scales = op.floats(name)
    if not scales or not scales[0] > 0:
        raise ModelError(f"{name} must hold a positive number, but is {list(scales)}")
    return scales[0]


@imports("fused_attention")
def fused_attention(g: Emitter, op: Operator) -> None:
    """Self-attention from one projection that holds the queries, keys and values, to [batch, heads, length, size]."""
    op.ignore("op_type", "in_num_col_dims")  # Both can only say that the last axis is projected.
    x, weights, bias, shape = op.input("Input"), op.input("W"), op.optional("Bias"), op.ints("reshape_shape")
    x.type.dims(3)
    if len(shape) != 4 or min(shape[2:]) < 1:
        raise UnsupportedError(f"reshape_shape is {list(shape)}, and doesn't state the count and size of the heads")
    quantized = op.has("fc0_scale")
    if quantized:
        factors = g.constant(op.floats("fc0_scale"), FLOAT32)
        weights = g.multiply(g.cast(weights, FLOAT32), g.multiply(factors, 1 / _one_scale(op, "calib0_scale")))
    projected = g.apply(ops.MatMul(), x, weights)
    if bias:
        projected = g.add(projected, bias)
    if quantized:
        projected = _quantize(g, projected, 1)

    heads = g.reshape(projected, [g.sizes(x, 0, 2), 3 * shape[2], shape[3]])
    queries, keys, values = (g.slice(heads, 2, part * shape[2], (part + 1) * shape[2]) for part in range(3))
    scores = g.apply(ops.MatMul(), g.transpose(queries, [0, 2, 1, 3]), g.transpose(keys, [0, 2, 3, 1]))
    scores = g.multiply(scores, _one_scale(op, "fc1_scale") if quantized else op.attribute("scale", 1.0))
    shares = g.apply(ops.Softmax(op.attribute("softmax_axis", -1)), g.add(scores, op.input("Residual")))
    if quantized:
        levels = _quantize(g, shares, _one_scale(op, "calib1_scale"))
        shares = g.multiply(levels, _one_scale(op, "fc2_scale"))
    op.output(g.apply(ops.MatMul(), shares, g.transpose(values, [0, 2, 1, 3])), lod=op.lod("Input"))
