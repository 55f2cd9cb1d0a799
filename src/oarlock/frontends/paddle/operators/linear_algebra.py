"""Linear algebra beyond the matrix product."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.reductions import with_least_rank
from oarlock.ir import Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import diagonals

FIRST_AXIS_OF_THREE = 9
"""What `cross` has for its axis when none was given."""


def _plane(op: Operator, rank: int, names: tuple[str, str], defaults: tuple[int, int]) -> list[int]:
    """An order of the axes that ends in the two that the attributes name."""
    first, second = (op.attribute(name, default) for name, default in zip(names, defaults, strict=True))
    if not -rank <= min(first, second) <= max(first, second) < rank or first % rank == second % rank:
        raise ModelError(f"{' and '.join(names)} must be two of {rank} axes, but are {first} and {second}")
    plane = [first % rank, second % rank]
    return [axis for axis in range(rank) if axis not in plane] + plane


@imports("trace")
def trace(g: Emitter, op: Operator) -> None:
    x = op.input("Input")
    order = _plane(op, x.type.rank, ("dim1", "dim2") if op.has("dim1") else ("axis1", "axis2"), (0, 1))
    x = g.transpose(x, order if op.since(releases.ORDERED_TRACE) else order[:-2] + sorted(order[-2:]))
    chosen = g.equal(diagonals(g, g.sizes(x, -2, -1), g.sizes(x, -1)), op.attribute("offset", 0))
    op.output(with_least_rank(g, op, g.apply(ops.Reduce("sum", (-2, -1)), g.where(chosen, x, 0))))


@imports("diag_embed")
def diag_embed(g: Emitter, op: Operator) -> None:
    x, offset = op.input("Input"), op.attribute("offset", 0)
    before, after = (g.integers([0] * x.type.axis(-1) + [max(width, 0)]) for width in (offset, -offset))
    by_column = g.unsqueeze(g.apply(ops.Pad(), x, before, after, g.number(0, x.type.dtype)), -2)
    size = g.sizes(by_column, -1)
    matrices = g.where(g.equal(diagonals(g, size, size), offset), by_column, 0)
    op.output(g.transpose(matrices, ops.inverse_order(tuple(_plane(op, x.type.rank + 1, ("dim1", "dim2"), (-2, -1))))))


@imports("kron")
def kron(g: Emitter, op: Operator) -> None:
    rank = max(op.input().type.rank, op.input("Y").type.rank)
    outer, inner = (
        [1] * (rank - x.type.rank) + [g.size(x, axis) for axis in range(x.type.rank)]
        for x in (op.input(), op.input("Y"))
    )
    blocks = g.reshape(op.input(), [size for own in outer for size in (own, 1)])
    items = g.reshape(op.input("Y"), [size for own in inner for size in (1, own)])
    product = g.multiply(blocks, items)
    for axis in range(rank):
        product = g.apply(ops.Flatten(axis, axis + 1), product)
    op.output(product)


@imports("cross")
def cross(g: Emitter, op: Operator) -> None:
    x, axis = op.input(), op.attribute("dim", FIRST_AXIS_OF_THREE)
    if axis == FIRST_AXIS_OF_THREE:
        if 3 not in (declared := op.declared_shape("X")) or -1 in declared[: declared.index(3)]:
            raise UnsupportedError("it names no axis, and the first of size 3 isn't known until the model runs")
        axis = declared.index(3)
    shape = [3 if index == x.type.axis(axis) else -1 for index in range(x.type.rank)]
    x = g.apply(ops.Expect("X"), x, g.integers(shape))
    y = g.apply(ops.Expect("Y"), op.input("Y"), g.shape(x))

    def turned(vectors: Value, steps: int) -> Value:
        return g.take(vectors, g.integers([(index + steps) % 3 for index in range(3)]), axis)

    terms = g.multiply(turned(x, 1), turned(y, 2)), g.multiply(turned(x, 2), turned(y, 1))
    op.output(g.subtract(*terms), lod=op.lod())
