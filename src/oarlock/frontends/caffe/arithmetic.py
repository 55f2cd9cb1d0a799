"""Layers that compute on each item, or on each row."""

from __future__ import annotations

import functools

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.caffe.layer import Layer, imports
from oarlock.ir import Value
from oarlock.ops import Emitter


def _along(g: Emitter, operand: Value, x: Value, axis: int) -> Value:
    """Lines an operand up with `x` from `axis` on. Caffe wants their sizes equal there, and broadcasts no size of 1."""
    if operand.type.rank == 0:
        return operand
    start = x.type.axis(axis)
    return g.align(g.apply(ops.Expect("its operand"), operand, g.sizes(x, start, start + operand.type.rank)), x, axis)


@imports("ReLU")
def relu(g: Emitter, layer: Layer) -> Value:
    slope = layer.parameters("relu_param").get("negative_slope", 0.0)
    return g.elementwise("prelu", layer.bottom, slope) if slope else g.relu(layer.bottom)


@imports("PReLU")
def prelu(g: Emitter, layer: Layer) -> Value:
    parameters, x = layer.parameters("prelu_param"), layer.bottom
    shape = () if parameters.get("channel_shared", False) else (layer.sizes(x)[x.type.axis(1)],)
    return g.elementwise("prelu", x, _along(g, g.constant(layer.blob(shape, parameters, "filler")), x, 1))


@imports("Sigmoid", "TanH")
def core_function(g: Emitter, layer: Layer) -> Value:
    layer.parameters(f"{layer.type.lower()}_param")
    return g.elementwise(layer.type.lower(), layer.bottom)


@imports("Dropout")
def dropout(g: Emitter, layer: Layer) -> Value:
    layer.parameters("dropout_param").ignore("dropout_ratio")
    return layer.bottom


@imports("Softmax")
def softmax(g: Emitter, layer: Layer) -> Value:
    return g.apply(ops.Softmax(layer.parameters("softmax_param").get("axis", 1)), layer.bottom)


@imports("Eltwise")
def eltwise(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("eltwise_param")
    parameters.ignore("stable_prod_grad")
    function = parameters.choice("operation", "SUM", {"PROD": "multiply", "SUM": "add", "MAX": "maximum"})
    terms, coefficients = layer.bottoms, parameters.all("coeff", float)
    if len(terms) < 2 or len(coefficients) not in (0, len(terms)) or (coefficients and function == "multiply"):
        raise ModelError("it takes two or more bottoms, and a sum takes a coefficient for each or for none")
    if coefficients and function == "add":
        terms = list(map(g.multiply, terms, coefficients))
    return functools.reduce(lambda x, y: g.apply(ops.Elementwise(function, broadcasts=False), x, y), terms)


@imports("BatchNorm")
def batch_norm(g: Emitter, layer: Layer) -> Value:
    parameters, x = layer.parameters("batch_norm_param"), layer.bottom
    parameters.ignore("moving_average_fraction")
    if not parameters.get("use_global_stats", True):
        raise UnsupportedError("it would use each batch's own statistics")
    sums = layer.blob([x.type.shape[x.type.axis(1)]])
    squares, count = layer.blob(sums.shape), layer.blob([1])
    factor = 1 / count if count else count
    statistics = map(g.constant, (np.ones_like(sums), np.zeros_like(sums), sums * factor, squares * factor))
    return g.apply(ops.BatchNorm(parameters.get("eps", 1e-5)), x, *statistics)


@imports("Scale")
def scale(g: Emitter, layer: Layer) -> Value:
    parameters, x = layer.parameters("scale_param"), layer.bottoms[0]
    parameters.ignore("filler", "bias_filler")
    axis, axis_count = parameters.get("axis", 1), parameters.get("num_axes", 1)
    if len(layer.bottoms) > 1:
        factors = layer.exactly(2)[1]
    else:
        covered = layer.sizes(x)[x.type.axis(axis) :] if axis_count else ()
        factors = g.constant(layer.blob(covered[:axis_count] if axis_count > 0 else covered, parameters, "filler"))
    y = g.multiply(x, _along(g, factors, x, axis))
    if parameters.get("bias_term", False):
        y = g.add(y, _along(g, g.constant(layer.blob(layer.sizes(factors), parameters, "bias_filler")), x, axis))
    return y


@imports("InnerProduct")
def inner_product(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("inner_product_param")
    parameters.ignore("bias_filler")
    rows, outputs = g.apply(ops.Flatten(parameters.get("axis", 1)), layer.bottom), parameters.get("num_output", 0)
    inputs = layer.sizes(rows)[-1]
    if parameters.get("transpose", False):
        weights = layer.blob([inputs, outputs], parameters, "weight_filler")
    else:
        weights = layer.blob([outputs, inputs], parameters, "weight_filler").T
    y = g.apply(ops.MatMul(), rows, g.constant(weights))
    if parameters.get("bias_term", True):
        y = g.add(y, g.constant(layer.blob([outputs], parameters, "bias_filler")))
    return y
