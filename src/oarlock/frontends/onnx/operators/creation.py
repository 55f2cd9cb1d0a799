"""Operators that make tensors from numbers and positions."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.onnx.node import Node, Results, Tensor, imports
from oarlock.frontends.onnx.operands import computes, listed, settled, widened
from oarlock.frontends.onnx.rounding import to_element
from oarlock.ir import FLOAT32, INT64, Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import diagonals, positions


@imports("ConstantOfShape")
def constant_of_shape(g: Emitter, node: Node) -> Results:
    item = node.tensor_attribute("value") if node.has("value") else Tensor(g.number(0, FLOAT32))
    return Tensor(g.expand(settled(g, g.scalar(item.value)), listed(g, node, 0)), item.narrow)


@computes("Range")
def range_(g: Emitter, node: Node, start: Value) -> Value:
    node.ignore("stash_type")  # No step builds on the last, so nothing accumulates.
    bounds = start, widened(g, node.input(1)), widened(g, node.input(2))
    return g.apply(ops.Range(), *(settled(g, bound) for bound in bounds))


@imports("EyeLike")
def eye_like(g: Emitter, node: Node) -> Results:
    x = node.input()
    x.type.dims(2)
    ones = g.equal(diagonals(g, g.size(x, 0), g.size(x, 1)), node.attribute("k", 0))
    return to_element(g, ones, node.element_attribute("dtype", node.element()))


@imports("Trilu")
def trilu(g: Emitter, node: Node) -> Results:
    x, keeps = node.input(), "greater_equal" if node.attribute("upper", True) else "less_equal"
    edge = g.scalar(node.input(1)) if node.has(1) else 0
    return g.where(g.elementwise(keeps, diagonals(g, g.size(x, -2), g.size(x, -1)), edge), x, 0)


@imports("OneHot")
def one_hot(g: Emitter, node: Node) -> Results:
    axis, depth = node.attribute("axis", -1), settled(g, g.cast(g.scalar(node.input(1)), INT64))
    indices, values = g.unsqueeze(g.cast(node.input(0), INT64), axis), g.expect(node.input(2), [2], "values")
    if node.opset >= 11:
        indices = g.where(g.less(indices, 0), g.add(indices, depth), indices)
    return g.where(g.equal(indices, g.align(positions(g, depth), indices, axis)), g.take(values, 1), g.take(values, 0))
