"""Matrix products, and other linear algebra."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.activations import fused_activation
from oarlock.frontends.paddle.operators.reductions import with_least_rank
from oarlock.ir import Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import swap_last_axes
from oarlock.ops.compositions.einsum import einsum

WEIGHT_PADDING = 4
"""The rows and columns that `padding_weights` adds, to keep rows off the same cache sets."""


def _ranked(op: Operator, slot: str, rank: int) -> Value:
    op.input(slot).type.dims(rank, slot)
    return op.input(slot)


def _scaled_product(g: Emitter, op: Operator, x: Value, y: Value) -> Value:
    product = g.affine(g.apply(ops.MatMul(), x, y), op.attribute("alpha", 1.0), 0)
    return with_least_rank(g, op, product, releases.ZERO_RANK_PRODUCTS)


@imports("matmul")
def matmul(g: Emitter, op: Operator) -> None:
    """A vector is a row on the left and a column on the right, so transposing it makes it the other."""
    x, y = op.input(), op.input("Y")
    if op.attribute("transpose_X", False):
        x = g.reshape(x, [-1, 1]) if x.type.rank == 1 else swap_last_axes(g, x)
    if op.attribute("transpose_Y", False):
        y = g.reshape(y, [1, -1]) if y.type.rank == 1 else swap_last_axes(g, y)
    op.output(_scaled_product(g, op, x, y), lod=op.lod())


@imports("matmul_v2")
def matmul_v2(g: Emitter, op: Operator) -> None:
    x = swap_last_axes(g, op.input()) if op.attribute("trans_x", False) else op.input()
    y = swap_last_axes(g, op.input("Y")) if op.attribute("trans_y", False) else op.input("Y")
    op.output(_scaled_product(g, op, x, y), lod=op.lod_before(releases.MATMUL_DROPS_LOD))


@imports("bmm")
def bmm(g: Emitter, op: Operator) -> None:
    op.output(g.apply(ops.MatMul(), _ranked(op, "X", 3), _ranked(op, "Y", 3)), lod=op.lod())


@imports("mv")
def mv(g: Emitter, op: Operator) -> None:
    op.output(g.apply(ops.MatMul(), _ranked(op, "X", 2), _ranked(op, "Vec", 1)), lod=op.lod())


@imports("dot")
def dot(g: Emitter, op: Operator) -> None:
    products = g.apply(ops.Elementwise("multiply", broadcasts=False), op.input(), op.input("Y"))
    op.output(g.apply(ops.Reduce("sum", (-1,), keep_dims=op.before(releases.ZERO_RANK)), products))


@imports("multi_dot")
def multi_dot(g: Emitter, op: Operator) -> None:
    product, *factors = op.some_inputs("X")
    for factor in factors:
        product = g.apply(ops.MatMul(), product, factor)
    op.output(with_least_rank(g, op, product), lod=op.lod())


@imports("einsum")
def einsum_(g: Emitter, op: Operator) -> None:
    op.output(with_least_rank(g, op, einsum(g, op.attribute("equation", ""), op.some_inputs("Operands"))))


@imports("addmm")
def addmm(g: Emitter, op: Operator) -> None:
    product = g.apply(ops.MatMul(), _ranked(op, "X", 2), _ranked(op, "Y", 2))
    addend = g.affine(op.input("Input"), op.attribute("Beta", 1.0), 0)
    op.output(g.affine(product, op.attribute("Alpha", 1.0), addend), lod=op.lod("Input"))


@imports("mul")
def mul(g: Emitter, op: Operator) -> None:
    x, y = op.input(), op.input("Y")
    split = op.attribute("y_num_col_dims", 1)
    rows = g.apply(ops.Flatten(op.attribute("x_num_col_dims", 1)), x)
    matrix = g.apply(ops.Flatten(0, split - 1), g.apply(ops.Flatten(split), y))
    product = g.apply(ops.MatMul(), rows, matrix)
    if y.type.rank > split + 1:
        product = g.reshape(product, [g.sizes(product, 0, -1), g.sizes(y, split)])
    op.output(product, lod=op.lod())


@imports("fc")
def fc(g: Emitter, op: Operator) -> None:
    # Lite leaves the attributes of the product that it fused on the result.
    op.ignore("x_num_col_dims", "y_num_col_dims", "transpose_X", "transpose_Y", "trans_x", "trans_y")
    x, weights, first_column_axis = op.input("Input"), _ranked(op, "W", 2), op.attribute("in_num_col_dims", 1)
    if op.attribute("padding_weights", False):
        weights = g.slice(g.slice(weights, 0, 0, -WEIGHT_PADDING), 1, 0, -WEIGHT_PADDING)
    if op.attribute("op_type", "mul") not in ("matmul", "matmul_v2"):
        x = g.apply(ops.Flatten(first_column_axis), x)
    y = g.apply(ops.MatMul(), x, weights)
    if bias := op.optional("Bias"):
        y = g.add(y, g.reshape(bias, g.sizes(weights, 1)))
    op.output(fused_activation(g, op, y), lod=op.lod("Input"))


@imports("bilinear_tensor_product")
def bilinear_tensor_product(g: Emitter, op: Operator) -> None:
    x, y, weights = _ranked(op, "X", 2), _ranked(op, "Y", 2), _ranked(op, "Weight", 3)
    forms = g.transpose(g.reduce("sum", g.multiply(g.apply(ops.MatMul(), x, weights), y), 2), [1, 0])
    op.output(g.affine(forms, 1, op.optional("Bias") or 0), lod=op.lod())


@imports("inverse")
def inverse(g: Emitter, op: Operator) -> None:
    op.output(g.apply(ops.Inverse(), op.input("Input")), "Output", lod=op.lod("Input"))
