"""Operators that work on each item alone."""

from __future__ import annotations

from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.ops import Emitter

_BINARY = {"Add": "add", "Sub": "subtract", "Mul": "multiply"}


@imports(*_BINARY)
def binary(g: Emitter, node: Node) -> Results:
    return g.elementwise(_BINARY[node.type], node.input(0), node.input(1))


@imports("Relu")
def relu(g: Emitter, node: Node) -> Results:
    return g.relu(node.input())


@imports("LeakyRelu")
def leaky_relu(g: Emitter, node: Node) -> Results:
    x = node.input()
    return g.where(g.less(x, 0), g.multiply(x, node.attribute("alpha", 0.01)), x)
