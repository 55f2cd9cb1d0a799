"""Operators that list the triangles of a matrix, or write its diagonals."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.creation import fill_value
from oarlock.ir import INT64
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import diagonals


@imports("tril_indices", "triu_indices")
def triangle_indices(g: Emitter, op: Operator) -> None:
    names, keeps = (("rows", "cols"), "less_equal") if op.type == "tril_indices" else (("row", "col"), "greater_equal")
    rows, columns = (g.number(op.attribute(name, 0), INT64) for name in names)
    kept = g.elementwise(keeps, diagonals(g, rows, columns), op.attribute("offset", 0))
    op.output(g.cast(g.transpose(g.apply(ops.NonZero(), kept), (1, 0)), op.dtype()), "out")


@imports("fill_diagonal")
def fill_diagonal(g: Emitter, op: Operator) -> None:
    """With `wrap`, a tall matrix starts its diagonal again after a row's gap."""
    x, offset, wraps = op.input(), op.attribute("offset", 0), op.attribute("wrap", False)
    if x.type.rank < 2:
        raise ModelError(f"{x.type} has no diagonal")
    width, items = g.size(x, 1), g.vector(x)
    stride = g.number(1, INT64)
    for axis in range(1, x.type.rank):
        stride = g.add(g.multiply(stride, g.size(x, axis)), 1)
    end = g.size(items) if wraps else g.minimum(g.size(items), g.multiply(width, width))
    places = g.apply(ops.Range(), g.number(0, INT64), end, stride)
    columns = g.add(g.elementwise("floor_remainder", places, g.maximum(width, 1)), offset)
    inside = g.logical_and(g.less(-1, columns), g.less(columns, width))
    places = g.unsqueeze(g.add(g.take(places, g.nonzero(inside)), offset), 1)
    op.output(g.reshape(g.apply(ops.ScatterAt(), items, places, fill_value(g, op, x.type.dtype)), g.shape(x)))


@imports("fill_diagonal_tensor")
def fill_diagonal_tensor(g: Emitter, op: Operator) -> None:
    """Y has the other axes of X, and then one along the diagonal."""
    x, y, offset = op.input(), op.input("Y"), op.attribute("offset", 0)
    axes = [x.type.axis(op.attribute(name, default)) for name, default in (("dim1", 0), ("dim2", 1))]
    if axes[0] == axes[1]:
        raise ModelError(f"dim1 and dim2 are both {axes[0]}")
    order = [*axes, *(axis for axis in range(x.type.rank) if axis not in axes)]
    x, corner = g.transpose(x, order), g.integers([max(-offset, 0), max(offset, 0)])
    length = g.relu(g.reduce("min", g.subtract(g.sizes(x, 0, 2), corner), 0))
    y = g.transpose(g.reshape(y, [g.sizes(x, 2), length]), [len(order) - 2, *range(len(order) - 2)])
    filled = g.apply(ops.ScatterAt(), x, g.add(g.unsqueeze(g.arange(length), 1), corner), y)
    op.output(g.transpose(filled, [order.index(axis) for axis in range(len(order))]))
