"""What indexing with tensors is written as, and diagonals."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import INT64, Value
from oarlock.ops import Combination, Emitter
from oarlock.ops.compositions.axes import diagonals, positions


def _broadcast(g: Emitter, tensors: Sequence[Value]) -> list[Value]:
    shape = g.shape(tensors[0])
    for x in tensors[1:]:
        shape = g.shape(g.expand(x, shape))
    return [g.expand(x, shape) for x in tensors]


def _coordinates(g: Emitter, index: Value) -> list[Value]:
    """A mask stands for the positions of its true items, on each of its axes."""
    if index.type.dtype.kind != "b":
        return [g.cast(index, INT64)]
    found = g.apply(ops.NonZero(), index)
    return [g.take(found, g.constant(axis), 1) for axis in range(index.type.rank)]


@imports("broadcast_tensors")
def broadcast_tensors(g: Emitter, op: Operator) -> None:
    op.outputs(_broadcast(g, op.some_inputs("X")))


@imports("index_put")
def index_put(g: Emitter, op: Operator) -> None:
    x, columns = op.input("x"), [column for index in op.some_inputs("indices") for column in _coordinates(g, index)]
    if not columns:
        raise UnsupportedError("its mask has no axes")
    places = g.concat(-1, *(g.unsqueeze(c, -1) for c in _broadcast(g, columns)))
    shape = g.integers([g.sizes(places, 0, -1), g.sizes(x, len(columns))])
    combination: Combination = "add" if op.attribute("accumulate", False) else "replace"
    updates = g.apply(ops.Expand(exact=True), op.input("value"), shape)
    op.output(g.apply(ops.ScatterAt(combination=combination), x, places, updates), "out")


@imports("index_add")
def index_add(g: Emitter, op: Operator) -> None:
    x, updates = op.input(), op.input("AddValue")
    axis = x.type.axis(op.attribute("axis", 0))
    places = g.apply(ops.Expand(exact=True), g.align(op.input("Index"), x, axis), g.shape(updates))
    op.output(g.apply(ops.ScatterAt(axis, combination="add"), x, places, updates))


def _diagonal(g: Emitter, x: Value, offset: int) -> Value:
    """A diagonal of the matrices in the last two axes."""
    top, left, width = max(-offset, 0), max(offset, 0), g.size(x, -1)
    count = g.minimum(g.add(g.size(x, -2), -top), g.add(width, -left))
    steps = positions(g, count)
    places = g.add(g.multiply(g.add(steps, top), width), g.add(steps, left))
    return g.take(g.apply(ops.Flatten(-2), x), places, -1)


@imports("diagonal")
def diagonal(g: Emitter, op: Operator) -> None:
    x = op.input("Input")
    plane = [x.type.axis(op.attribute("axis1", 0)), x.type.axis(op.attribute("axis2", 1))]
    x = g.transpose(x, [axis for axis in range(x.type.rank) if axis not in plane] + plane)
    op.output(_diagonal(g, x, op.attribute("offset", 0)))


@imports("diag_v2")
def diag(g: Emitter, op: Operator) -> None:
    """The diagonal of a matrix, or the matrix with a given diagonal."""
    x, offset, padding = op.input(), op.attribute("offset", 0), op.attribute("padding_value", 0.0)
    if x.type.known_shape is None:  # As after the `squeeze` in `corrcoef`.
        arms = (
            lambda g, x: [_diag(g, g.expect(x, [-1, -1], "X"), offset, padding)],
            lambda g, x: [_diag(g, g.vector(x), offset, padding)],
        )
        op.output(g.branch(g.less(1, g.size(g.shape(x))), *arms, x)[0])
    else:
        op.output(_diag(g, x, offset, padding))


def _diag(g: Emitter, x: Value, offset: int, padding: float) -> Value:
    if x.type.rank > 2:
        raise ModelError(f"X must be a vector or a matrix, but is {x.type}")
    if x.type.rank == 2:
        return _diagonal(g, x, offset)
    filler = g.number(padding, x.type.dtype)
    margin, vector = g.expand(filler, [abs(offset)]), g.reshape(x, [-1])
    by_column = g.concat(0, *((margin, vector) if offset > 0 else (vector, margin)))
    size = g.size(by_column, 0)
    return g.where(g.equal(diagonals(g, size, size), offset), by_column, filler)
