"""Matrix products, and the determinant."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.onnx.node import Node
from oarlock.frontends.onnx.operands import computes, fractional, widened
from oarlock.ir import FLOAT64, Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import swap_last_axes
from oarlock.ops.compositions.einsum import einsum


@computes("MatMul")
def matmul(g: Emitter, node: Node, a: Value) -> Value:
    return g.apply(ops.MatMul(), a, widened(g, node.input(1)))


@computes("Gemm")
def gemm(g: Emitter, node: Node, a: Value) -> Value:
    b, alpha, beta = widened(g, node.input(1)), node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    b.type.dims(2, "B")
    a = swap_last_axes(g, a) if node.attribute("transA", False) else a
    y = g.apply(ops.MatMul(), a, g.transpose(b, (1, 0)) if node.attribute("transB", False) else b)
    y = g.affine(y if alpha.is_integer() and beta.is_integer() else fractional(g, y), alpha)
    addend = node.optional(2)
    return g.add(y, g.affine(g.cast(addend, y.type.dtype), beta)) if addend and beta else y


@computes("Einsum")
def einsum_(g: Emitter, node: Node, first: Value) -> Value:
    return einsum(g, node.required("equation", str), [first, *(widened(g, x) for x in node.inputs()[1:])])


@computes("Det")
def determinant(g: Emitter, node: Node, x: Value) -> Value:
    sign, logarithm = g.apply_all(ops.LogDeterminant(), g.cast(x, FLOAT64))
    return g.multiply(sign, g.elementwise("exp", logarithm))
