"""Follows a value back through transpositions, slices and factors, to a tensor that a kernel can read it from."""

from __future__ import annotations

from typing import NamedTuple

from oarlock import ops
from oarlock.ir import Value
from oarlock.ir.patterns import number_beside, operands_of

LEAST_FACTOR, MOST_FACTOR = 1e-6, 1e6
"""Moving such a factor to another operand won't cause an overflow."""


class Source(NamedTuple):
    value: Value
    part: ops.Part
    factor: float = 1


def scaled_by(value: Value) -> tuple[Value, float] | None:
    """The operand and the number that the value is the product of."""
    x, factor = operands_of(value, ops.Elementwise("multiply")) or (value, value)
    number = number_beside(factor, x)
    return (x, number) if number and LEAST_FACTOR < abs(number) < MOST_FACTOR else None


def source_of(value: Value, *, swapped: bool = False) -> Source:
    """The earliest whose last axis is the part's, or else the value itself. `swapped` exchanges its last two axes."""
    *outer, rows, columns = range(value.type.rank)
    best = Source(value, ops.Part((*outer, columns, rows) if swapped else (*outer, rows, columns)))
    source: Source | None = best
    while source and abs(source.factor) < MOST_FACTOR and abs(source.factor) > LEAST_FACTOR:
        if source.part.order[-1] == source.value.type.rank - 1:
            best = source
        source = _earlier(source)
    return best


def _earlier(source: Source) -> Source | None:
    node, (order, ranges) = source.value.producer, (source.part.order, source.part.ranges)
    if not node or not node.inputs or node.inputs[0].type.known_shape is None:
        return None
    if scaled := scaled_by(source.value):
        return Source(scaled[0], source.part, source.factor * scaled[1])
    op, (x, *others) = node.op, node.inputs
    axes, taken = list(range(x.type.rank)), dict[int, range | None]()
    if isinstance(op, ops.Transpose):
        axes = list(op.order)
    elif isinstance(op, ops.Squeeze) and op.axes and x.type.rank == source.value.type.rank + len(op.axes):
        taken = {axis: range(1) if x.type.shape[axis] in (1,) else None for axis in map(x.type.axis, op.axes)}
        axes, taken = [axis for axis in axes if axis not in taken], {} if all(taken.values()) else taken
    elif isinstance(op, ops.Slice) and all(bound.constant is not None for bound in others):
        taken = {axis: span.positions for axis, span in op.spans(x.type, *(bound.type for bound in others)).items()}
    elif isinstance(op, ops.Gather) and others[0].constant is not None and others[0].type.rank == 0:
        axis, index = axes.pop(op.axis), others[0].constant.item()
        taken = {axis: range(index, index + 1) if index >= 0 else None}
    else:
        return None
    spans = {axes[axis]: (start, stop) for axis, start, stop in ranges}
    for axis, positions in taken.items():
        if not positions or positions.step != 1 or axis in spans:
            return None
        spans[axis] = positions.start, positions.stop
    part = ops.Part(tuple(axes[axis] for axis in order), tuple((axis, *span) for axis, span in spans.items()))
    return Source(x, part, source.factor)
