"""Operators that read a tensor's shape, or give its items another."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.operands import distinct, for_each_axis, listed, rank_of, settled
from oarlock.ops import TO_THE_END, Emitter


@imports("Shape")
def shape(g: Emitter, node: Node) -> Results:
    if not node.attributes:
        return g.shape(node.input())
    return g.sizes(node.input(), node.attribute("start", 0), node.attribute("end", TO_THE_END))


@imports("Size")
def size(g: Emitter, node: Node) -> Results:
    return g.size(g.apply(ops.Flatten(0), node.input()))


@imports("Reshape")
def reshape(g: Emitter, node: Node) -> Results:
    return g.apply(ops.Reshape(zero_copies=not node.attribute("allowzero", False)), node.input(), listed(g, node, 1))


@imports("Flatten")
def flatten(g: Emitter, node: Node) -> Results:
    x, axis = node.input(), node.attribute("axis", 1)
    if x.type.known_shape is None or axis in (0, -x.type.rank, x.type.rank):  # Either side may have no axes.
        x, axis = g.unsqueeze(x, 0, -1), axis + 1 if axis >= 0 else axis - 1
    columns = g.apply(ops.Flatten(axis), x)
    matrix = columns if axis == 1 else g.as_rows(columns)
    return matrix if matrix.type.known_shape else g.expect(matrix, [-1, -1], "the result")


@imports("Squeeze")
def squeeze(g: Emitter, node: Node) -> Results:
    x, axes = node.input(), listed(g, node, 1, "axes", 13) if node.has(1) or node.has("axes") else g.integers([])
    if axes.type.known_shape == (0,):
        return g.apply(ops.Squeeze(None, strict=False), x)
    if axes.constant is not None:
        return g.apply(ops.Squeeze(tuple(axes.constant.tolist())), x)
    kept_first = g.argsort(for_each_axis(g, x, axes, g.expand(g.integers([1]), g.shape(axes)), 0))
    kept = g.slice(kept_first, 0, 0, settled(g, g.subtract(rank_of(g, x), g.size(axes))))
    return g.reshape(x, g.take(g.shape(x), kept))


@imports("Unsqueeze")
def unsqueeze(g: Emitter, node: Node) -> Results:
    """The axes are those of the result. The core inserts one after the other, so they must rise."""
    x, axes = node.input(), listed(g, node, 1, "axes", 13)
    if axes.type.known_shape != (1,):
        axes = distinct(g, axes, g.add(rank_of(g, x), g.size(axes)))
        axes = settled(g, g.take(axes, g.argsort(axes)))
    return g.apply(ops.Unsqueeze(), x, axes)
