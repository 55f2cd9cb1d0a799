"""Arithmetic on two or more tensors."""

from __future__ import annotations

import functools

from oarlock import ops
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import Value
from oarlock.ops import Emitter

BINARY_FUNCTIONS = {
    "elementwise_add": "add",
    "elementwise_sub": "subtract",
    "elementwise_mul": "multiply",
    "elementwise_div": "divide",
    "elementwise_max": "maximum",
    "elementwise_min": "minimum",
    "elementwise_pow": "power",
}


@imports(*BINARY_FUNCTIONS)
def elementwise(g: Emitter, op: Operator) -> None:
    x, y, axis = op.input(), op.input("Y"), op.attribute("axis", -1)
    if axis != -1:
        x, y = g.align(x, y, axis), g.align(y, x, axis)
    op.output(g.elementwise(BINARY_FUNCTIONS[op.type], x, y), lod=op.lod())


@imports("sum")
def sum_(g: Emitter, op: Operator) -> None:
    op.output(functools.reduce(g.add, op.some_inputs("X")), lod=op.lod())


def _swap_last_axes(g: Emitter, x: Value) -> Value:
    rank = x.type.rank
    return x if rank < 2 else g.transpose(x, [*range(rank - 2), rank - 1, rank - 2])


@imports("matmul", "matmul_v2")
def matmul(g: Emitter, op: Operator) -> None:
    x, y = op.input(), op.input("Y")
    flags = ("transpose_X", "transpose_Y") if op.type == "matmul" else ("trans_x", "trans_y")
    x, y = (_swap_last_axes(g, m) if op.attribute(flag, False) else m for m, flag in zip((x, y), flags, strict=True))
    product = g.multiply(g.apply(ops.MatMul(), x, y), op.attribute("alpha", 1.0))
    if product.type.known_shape == () and op.least_rank:
        product = g.reshape(product, [1])
    op.output(product, lod=op.lod())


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


@imports("top_k")
def top_k(g: Emitter, op: Operator) -> None:
    values, positions = g.apply_all(ops.TopK(), op.input(), op.integers("K", "k"))
    op.output(values, lod=op.lod())
    op.output(positions, "Indices", lod=op.lod())
