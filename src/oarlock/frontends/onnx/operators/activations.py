"""Activations. Rare ones are left to the standard's function bodies."""

from __future__ import annotations

from oarlock.frontends.onnx.node import Node
from oarlock.frontends.onnx.operands import computes
from oarlock.ir import Value
from oarlock.ops import Emitter
from oarlock.ops.compositions import curves


@computes("Relu")
def relu(g: Emitter, node: Node, x: Value) -> Value:
    return g.relu(x)


@computes("LeakyRelu")
def leaky_relu(g: Emitter, node: Node, x: Value) -> Value:
    return g.elementwise("prelu", x, node.attribute("alpha", 0.01))


@computes("ThresholdedRelu")
def thresholded_relu(g: Emitter, node: Node, x: Value) -> Value:
    return g.where(g.less(node.attribute("alpha", 1.0), x), x, 0)


@computes("Elu")
def elu(g: Emitter, node: Node, x: Value) -> Value:
    return curves.elu(g, x, node.attribute("alpha", 1.0))


@computes("Selu")
def selu(g: Emitter, node: Node, x: Value) -> Value:
    return g.multiply(curves.elu(g, x, node.attribute("alpha", 1.67326319)), node.attribute("gamma", 1.05070102))


@computes("Celu")
def celu(g: Emitter, node: Node, x: Value) -> Value:
    return curves.celu(g, x, node.attribute("alpha", 1.0))


@computes("Gelu")
def gelu(g: Emitter, node: Node, x: Value) -> Value:
    return curves.gelu(g, x, node.choice("approximate", "none", {"none": False, "tanh": True}))


@computes("HardSigmoid")
def hard_sigmoid(g: Emitter, node: Node, x: Value) -> Value:
    return g.clip(g.affine(x, node.attribute("alpha", 0.2), node.attribute("beta", 0.5)), 0, 1)


@computes("HardSwish")
def hard_swish(g: Emitter, node: Node, x: Value) -> Value:
    return g.divide(g.multiply(x, g.clip(g.add(x, 3), 0, 6)), 6)


@computes("Swish")
def swish(g: Emitter, node: Node, x: Value) -> Value:
    return g.multiply(x, g.elementwise("sigmoid", g.affine(x, node.attribute("alpha", 1.0))))


@computes("Softplus")
def softplus(g: Emitter, node: Node, x: Value) -> Value:
    return curves.softplus(g, x)


@computes("Mish")
def mish(g: Emitter, node: Node, x: Value) -> Value:
    return g.multiply(x, g.elementwise("tanh", curves.softplus(g, x)))


@computes("Softsign")
def softsign(g: Emitter, node: Node, x: Value) -> Value:
    return g.divide(x, g.add(g.elementwise("abs", x), 1))


@computes("Shrink", in_fractions=True)
def shrink(g: Emitter, node: Node, x: Value) -> Value:
    margin, bias = node.attribute("lambd", 0.5), node.attribute("bias", 0.0)
    return g.where(g.less(x, -margin), g.add(x, bias), g.where(g.less(margin, x), g.subtract(x, bias), 0))
