"""Layers that combine blobs with each other or with weights, or reduce them."""

from __future__ import annotations

import functools

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.caffe.broadcasting import combine_along, same_shapes, with_axes
from oarlock.frontends.caffe.layer import Layer, imports
from oarlock.frontends.caffe.message import Message
from oarlock.ir import FLOAT32, INT64, Value
from oarlock.ops import TO_THE_END, Emitter


@imports("Eltwise")
def eltwise(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("eltwise_param")
    parameters.ignore("stable_prod_grad")
    function = parameters.choice("operation", "SUM", {"PROD": "multiply", "SUM": "add", "MAX": "maximum"})
    terms, coefficients = layer.at_least(2), parameters.all("coeff", float)
    if len(coefficients) not in (0, len(terms)) or (coefficients and function == "multiply"):
        raise ModelError("a sum takes a coefficient for each bottom or for none, and a product takes none")
    if coefficients and function == "add":
        terms = [g.affine(x, coefficient) for x, coefficient in zip(terms, coefficients, strict=True)]
    if not any(set(layer.declared_shape(x)[2:]) == {1} for x in layer.bottoms if x.type.known_shape):
        return functools.reduce(functools.partial(same_shapes, g, function), terms)
    # OpenCV spreads a bottom of one pixel over the others.
    shape = g.integers([g.sizes(terms[0], 0, 2), *[-1] * (terms[0].type.rank - 2)])
    others = (g.expect(x, shape, "each bottom") for x in terms[1:])
    return functools.reduce(functools.partial(g.elementwise, function), others, terms[0])


def _operand(layer: Layer, parameters: Message, role: str) -> Value:
    """The second bottom of a Scale or a Bias, or else its blob."""
    x, *given = layer.exactly(1, 2)
    axis, count = parameters.get("axis", 1), parameters.get("num_axes", 1)
    if given:
        return given[0]
    covered = layer.sizes(x)[x.type.axis(axis) :] if count else ()
    if not -1 <= count <= len(covered):
        raise ModelError(f"axis {axis} and num_axes {count} don't fit a bottom of {x.type.rank} axes")
    return layer.weight(role, covered[:count] if count > 0 else covered, parameters.message("filler"))


@imports("Scale")
def scale(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("scale_param")
    factors, axis = _operand(layer, parameters, "weight"), parameters.get("axis", 1)
    y = combine_along(g, "multiply", layer.bottoms[0], factors, axis)
    if not parameters.get("bias_term", False):
        return y
    return combine_along(g, "add", y, layer.bias(layer.sizes(factors), parameters), axis)


@imports("Bias")
def bias(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("bias_param")
    offsets = _operand(layer, parameters, "bias")
    return combine_along(g, "add", layer.bottoms[0], offsets, parameters.get("axis", 1))


@imports("Axpy")
def axpy(g: Emitter, layer: Layer) -> Value:
    """The first bottom holds a factor for each channel of each image of the second."""
    factors, x, y = layer.exactly(3)
    factors = with_axes(g, factors, x.type.rank)
    if factors.type.shape[1:] != (*x.type.shape[1:2], *[1] * (x.type.rank - 2)):
        factors = g.expect(factors, [g.sizes(x, 0, 2), *[1] * (x.type.rank - 2)], "its first bottom")
    return same_shapes(g, "add", g.multiply(x, factors), y)


def _biased(g: Emitter, layer: Layer, parameters: Message, y: Value) -> Value:
    return g.add(y, layer.bias(y.type.shape[-1:], parameters)) if parameters.get("bias_term", True) else y


@imports("InnerProduct")
def inner_product(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("inner_product_param")
    rows, outputs = g.apply(ops.Flatten(parameters.get("axis", 1)), layer.bottom), parameters.positive("num_output")
    inputs, filler = layer.sizes(rows)[-1], parameters.message("weight_filler")
    if parameters.get("transpose", False):
        weights = layer.weight("weight", [inputs, outputs], filler)
    else:
        weights = layer.weight("weight", [outputs, inputs], filler, transposed=True)
    return _biased(g, layer, parameters, g.apply(ops.MatMul(), rows, weights))


@imports("Embed")
def embed(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("embed_param")
    shape = [parameters.positive("input_dim"), parameters.positive("num_output")]
    table = layer.weight("weight", shape, parameters.message("weight_filler"))
    return _biased(g, layer, parameters, g.apply(ops.Gather(from_end=False), table, g.cast(layer.bottom, INT64)))


@imports("Reduction")
def reduction(g: Emitter, layer: Layer) -> Value:
    parameters, x = layer.parameters("reduction_param"), layer.bottom
    operation = parameters.choice("operation", "SUM", {name: name for name in ("SUM", "ASUM", "SUMSQ", "MEAN")}, 1)
    axes = tuple(range(x.type.axis(parameters.get("axis", 0)), x.type.rank))
    terms = g.elementwise("abs", x) if operation == "ASUM" else g.multiply(x, x) if operation == "SUMSQ" else x
    total = g.apply(ops.Reduce("mean" if operation == "MEAN" else "sum", axes), terms)
    return g.affine(total, parameters.get("coeff", 1.0))


def best_items(g: Emitter, x: Value, axis: int, count: int) -> tuple[Value, Value]:
    """The positions, as floats, and the values of the largest items. Of equal ones the last wins."""
    mirrored = g.apply(ops.Slice((axis,), (-1,)), x, g.integers([-1]), g.integers([-TO_THE_END]))
    if count == 1:
        values = g.apply(ops.Reduce("max", (axis,), keep_dims=True), x)
        places = g.apply(ops.ArgBest(axis, keep_dims=True), mirrored)
    else:
        values, places = g.apply_all(ops.TopK(axis), mirrored, g.integers([count]))
    return g.subtract(g.cast(g.add(g.size_vector(x, axis), -1), FLOAT32), g.cast(places, FLOAT32)), values


@imports("ArgMax")
def arg_max(g: Emitter, layer: Layer) -> Value:
    parameters, x = layer.parameters("argmax_param"), layer.bottom
    count, gives_values = parameters.positive("top_k", 1), parameters.get("out_max_val", False)
    if (axis := parameters.optional("axis", int)) is not None:
        return best_items(g, x, x.type.axis(axis), count)[gives_values]
    rows = g.unsqueeze(g.apply(ops.Flatten(1), with_axes(g, x, 2)), 1)
    places, values = best_items(g, rows, 2, count)
    return with_axes(g, g.concat(1, places, values) if gives_values else places, x.type.rank)
