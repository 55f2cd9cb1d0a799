"""Operators that draw random numbers. They have the standard's distributions, which leaves the numbers open."""

from __future__ import annotations

import struct
from typing import Literal

import numpy as np

from oarlock import ops
from oarlock.formats.onnx.elements import element_of
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.operands import widened
from oarlock.frontends.onnx.rounding import to_element
from oarlock.ir import BOOL, FLOAT32, FLOAT64, INT32, DType, Value
from oarlock.ops import Emitter, Integers
from oarlock.ops.compositions.noise import noise


def _noise(g: Emitter, node: Node, kind: Literal["uniform", "normal"], shape: Integers, dtype: DType) -> Value:
    """A seed is a float, and may be 0, which for the core means none."""
    seed = 1 + struct.unpack("<Q", struct.pack("<d", node.attribute("seed", 0.0)))[0] if node.has("seed") else 0
    return noise(g, kind, shape, np.promote_types(dtype, FLOAT32), seed)


@imports("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def random(g: Emitter, node: Node) -> Results:
    is_like = node.type.endswith("Like")
    shape = g.shape(node.input()) if is_like else node.ints("shape")
    element = node.element_attribute("dtype", node.element() if is_like else element_of(FLOAT32))
    if "Normal" in node.type:
        factor, offset = node.attribute("scale", 1.0), node.attribute("mean", 0.0)
    else:
        offset = node.attribute("low", 0.0)
        factor = node.attribute("high", 1.0) - offset
    drawn = _noise(g, node, "normal" if "Normal" in node.type else "uniform", shape, element.dtype)
    return to_element(g, g.affine(drawn, factor, offset), element)


@imports("Bernoulli")
def bernoulli(g: Emitter, node: Node) -> Results:
    x = widened(g, node.input())
    ones = g.less(_noise(g, node, "uniform", g.shape(x), x.type.dtype), x)
    return to_element(g, ones, node.element_attribute("dtype", node.element()))


@imports("Multinomial")
def multinomial(g: Emitter, node: Node) -> Results:
    """The input holds logits. A sample is the number of running totals that a uniform draw has passed."""
    x = g.cast(g.expect(node.input(), [-1, -1], "the input"), FLOAT64)
    totals = g.unsqueeze(g.slice(g.apply(ops.Scan("sum", 1), g.apply(ops.Softmax(1), x)), 1, 0, -1), 1)
    draws = _noise(g, node, "uniform", [g.size(x), node.attribute("sample_size", 1), 1], FLOAT64)
    samples = g.reduce("sum", g.cast(g.elementwise("less_equal", totals, draws), INT32), 2)
    return to_element(g, samples, node.element_attribute("dtype", element_of(INT32)))


@imports("Dropout")
def dropout(g: Emitter, node: Node) -> Results:
    node.ignore("seed")
    x, ratio = node.input(), node.optional(1) or g.constant(node.attribute("ratio", 0.5), FLOAT32)
    if not node.has(2) or ((is_training := node.known(2)) is not None and not is_training.any()):
        known, one = g.evaluate_now(g.scalar(ratio)), g.number(1, BOOL if node.opset >= 10 else x.type.dtype)
        return x if known is None else g.dropout(x, known.item()), g.expand(one, g.shape(x))
    wide = widened(g, x)
    ratio = g.where(g.scalar(node.input(2)), g.cast(g.scalar(ratio), wide.type.dtype), 0)
    kept = g.elementwise("less_equal", ratio, _noise(g, node, "uniform", g.shape(x), wide.type.dtype))
    return g.cast(g.multiply(wide, g.divide(g.cast(kept, wide.type.dtype), g.subtract(1, ratio))), x.type.dtype), kept
