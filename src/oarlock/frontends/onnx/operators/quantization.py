"""Quantised tensors, and the operators on them. Each of those is its float operator, between two quantisations."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.onnx import element_numbered
from oarlock.frontends.onnx.levels import dequantized, quantized
from oarlock.frontends.onnx.node import Node, Results, Tensor, imports
from oarlock.frontends.onnx.operators.convolution import convolve, with_bias
from oarlock.frontends.onnx.operators.pooling import average, pool_globally
from oarlock.frontends.onnx.rounding import to_element
from oarlock.ir import FLOAT32, FLOAT64, INT32, Value, all_known
from oarlock.ops import Emitter

UINT8 = np.dtype(np.uint8)
_UINT8_ELEMENT = element_numbered(2)


def _spread(g: Emitter, parameter: Value, x: Value, axis: int, block: int = 0) -> Value:
    """A scale or a zero point, made to broadcast against `x`."""
    shape = parameter.type.known_shape
    if shape is not None and all_known(shape) and math.prod(shape) == 1:
        return g.scalar(parameter)
    if block > 0:
        return g.take(parameter, g.divide(g.arange(g.size(x, axis)), block), axis)
    if x.type.known_shape is not None:
        axis = x.type.axis(axis) if x.type.rank > 1 else 0
    return g.align(parameter, x, axis)


def _parameters(
    g: Emitter, node: Node, first: int, x: Value, axis: int = 1, block: int = 0
) -> tuple[Value, Value | None]:
    """The scale and the zero point that are the inputs from `first` on."""
    zero = node.optional(first + 1)
    return _spread(g, node.input(first), x, axis, block), _spread(g, zero, x, axis, block) if zero else None


@imports("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(g: Emitter, node: Node) -> Results:
    saturates = node.attribute("saturate", True)  # Integers always do.
    element = node.element_attribute("output_dtype", node.element(2) if node.has(2) else _UINT8_ELEMENT)
    precision = node.element_attribute("precision", node.element(1))
    if element.bits > (8 if element.dtype.kind == "f" else 16):
        raise UnsupportedError(f"it quantises to {element.name}")
    if precision.name == "bfloat16":
        raise UnsupportedError("it divides in bfloat16")
    dtype = precision.dtype if precision.dtype.kind == "f" else FLOAT32
    x = g.cast(node.input(), dtype)
    scale, zero = _parameters(g, node, 1, x, node.attribute("axis", 1), node.attribute("block_size", 0))
    if element.dtype.kind == "f":
        steps = g.cast(g.divide(x, g.cast(scale, dtype)), FLOAT32)
        return to_element(g, g.add(steps, zero) if zero else steps, element, saturates)
    return Tensor.of(quantized(g, x, g.cast(scale, dtype), zero, element.dtype, element.bits), element)


@imports("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(g: Emitter, node: Node) -> Results:
    x, element = node.input(), node.element_attribute("output_dtype", node.element(1))
    scale, zero = _parameters(g, node, 1, x, node.attribute("axis", 1), node.attribute("block_size", 0))
    return to_element(g, dequantized(g, x, g.cast(scale, FLOAT32), zero), element)


def _extreme(g: Emitter, kind: ops.ReduceKind, x: Value) -> Value:
    """Each channel's comes first, of images or of rows, since kernels then have channels across their lanes."""
    if (rank := len(x.type.known_shape or ())) > 1:
        x = g.apply(ops.Reduce(kind, (2, 3) if rank == 4 else tuple(range(rank - 1))), x)
    return g.apply(ops.Reduce(kind), x)


@imports("DynamicQuantizeLinear")
def dynamic_quantize_linear(g: Emitter, node: Node) -> Results:
    x = node.input()
    least, most = g.minimum(_extreme(g, "min", x), 0), g.relu(_extreme(g, "max", x))
    scale = g.where(g.equal(least, most), 1, g.divide(g.subtract(most, least), 255))
    zero = quantized(g, g.elementwise("negative", least), scale, None, UINT8)
    return quantized(g, x, scale, zero, UINT8), scale, zero


def _floats(g: Emitter, node: Node, first: int, axis: int = 1) -> Value:
    """What the input `first` stands for, by the scale and the zero point that follow it."""
    x = node.input(first)
    scale, zero = _parameters(g, node, first + 1, x, axis)
    return dequantized(g, x, g.cast(scale, FLOAT32), zero)


def _result(g: Emitter, node: Node, first: int, y: Value, like: int = 0) -> Value:
    """`y`, quantised by the inputs from `first` on. Without a zero point, it gets the dtype of the input `like`."""
    scale, zero = _parameters(g, node, first, y)
    if (dtype := (zero or node.input(like)).type.dtype).kind not in "iu" or dtype.itemsize > 2:
        raise UnsupportedError("it quantises to a type other than small integers")
    return quantized(g, y, g.cast(scale, FLOAT32), zero, dtype)


def _bias(g: Emitter, node: Node, index: int) -> Value | None:
    """Its unit is the product of the input's and the weights' scales."""
    bias = node.optional(index)
    return bias and g.multiply(g.cast(bias, FLOAT32), g.multiply(*(g.vector(node.input(at)) for at in (1, 4))))


@imports("QLinearConv")
def qlinear_conv(g: Emitter, node: Node) -> Results:
    y = convolve(g, node, _floats(g, node, 0), _floats(g, node, 3, axis=0))
    return _result(g, node, 6, with_bias(g, y, _bias(g, node, 8)))


def _of_matrix(g: Emitter, parameter: Value, is_left: bool) -> Value:
    """A vector has an item for each row of a left operand, and for each column of a right one."""
    shape = parameter.type.known_shape or ()
    if shape == (1,):
        return g.scalar(parameter)
    return g.unsqueeze(parameter, 1) if is_left and len(shape) == 1 else parameter


@imports("QLinearMatMul")
def qlinear_matmul(g: Emitter, node: Node) -> Results:
    operands = []
    for first in (0, 3):
        scale, zero = (_of_matrix(g, node.input(first + offset), first == 0) for offset in (1, 2))
        operands.append(dequantized(g, node.input(first), g.cast(scale, FLOAT32), zero))
    return _result(g, node, 6, g.apply(ops.MatMul(), *operands))


@imports("MatMulInteger", "ConvInteger")
def integer_product(g: Emitter, node: Node) -> Results:
    """Sums in float64 are exact. Where they are only wanted as floats, a pass takes them to the int8 kernels."""
    operands = []
    for index, x in enumerate(map(node.input, (0, 1))):
        if zero := node.optional(index + 2):
            zero = _spread(g, zero, x, 1 - index) if node.type == "ConvInteger" else _of_matrix(g, zero, index == 0)
        operands.append(dequantized(g, x, g.number(1, FLOAT64), zero))
    return g.cast(
        convolve(g, node, *operands) if node.type == "ConvInteger" else g.apply(ops.MatMul(), *operands), INT32
    )


@imports("com.microsoft.QGemm")
def qgemm(g: Emitter, node: Node) -> Results:
    swaps = node.attribute("transA", False), node.attribute("transB", False)
    matrices = _floats(g, node, 0), _floats(g, node, 3, axis=0 if swaps[1] else 1)
    y = g.apply(ops.MatMul(), *(g.transpose(x, (1, 0)) if swap else x for x, swap in zip(matrices, swaps, strict=True)))
    y = g.affine(g.add(y, bias) if (bias := _bias(g, node, 6)) else y, node.attribute("alpha", 1.0))
    return _result(g, node, 7, y) if node.has(7) else y


@imports("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def qlinear_binary(g: Emitter, node: Node) -> Results:
    function = "add" if node.type.endswith("Add") else "multiply"
    return _result(g, node, 6, g.elementwise(function, _floats(g, node, 0), _floats(g, node, 3)))


@imports("com.microsoft.QLinearSigmoid")
def qlinear_sigmoid(g: Emitter, node: Node) -> Results:
    return _result(g, node, 3, g.elementwise("sigmoid", _floats(g, node, 0)))


@imports("com.microsoft.QLinearLeakyRelu")
def qlinear_leaky_relu(g: Emitter, node: Node) -> Results:
    return _result(g, node, 3, g.elementwise("prelu", _floats(g, node, 0), node.attribute("alpha", 0.01)))


@imports("com.microsoft.QLinearSoftmax")
def qlinear_softmax(g: Emitter, node: Node) -> Results:
    x, axis = _floats(g, node, 0), node.attribute("axis", -1)
    if node.required("opset", int) >= 13:
        return _result(g, node, 3, g.apply(ops.Softmax(axis), x))
    return _result(g, node, 3, g.reshape(g.apply(ops.Softmax(-1), g.apply(ops.Flatten(axis), x)), g.shape(x)))


@imports("com.microsoft.QLinearAveragePool", "com.microsoft.QLinearGlobalAveragePool")
def qlinear_average_pool(g: Emitter, node: Node) -> Results:
    if node.attribute("channels_last", False):
        raise UnsupportedError("its channels come last")
    x = _floats(g, node, 0)
    return _result(g, node, 3, pool_globally(g, "mean", x) if "Global" in node.type else average(g, node, x))


@imports("com.microsoft.QLinearConcat")
def qlinear_concat(g: Emitter, node: Node) -> Results:
    if len(node.operands) < 5:
        raise ModelError("it has no tensor to join")
    parts = (_floats(g, node, first) for first in range(2, len(node.operands), 3))
    return _result(g, node, 0, g.concat(node.required("axis", int), *parts), like=2)


@imports("com.microsoft.QLinearWhere")
def qlinear_where(g: Emitter, node: Node) -> Results:
    return _result(g, node, 7, g.where(node.input(0), _floats(g, node, 1), _floats(g, node, 4)), like=1)
