"""The vocabulary that compositions are written in."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from oarlock import ops
from oarlock.ir import INT64, UNKNOWN, Graph, TensorType, Value
from oarlock.ops import Emitter, Operand
from oarlock.ops.reduction import ReduceKind


class Composer(Emitter):
    def subtract(self, x: Operand, y: Operand) -> Value:
        return self.elementwise("subtract", x, y)

    def divide(self, x: Operand, y: Operand) -> Value:
        return self.elementwise("divide", x, y)

    def minimum(self, x: Operand, y: Operand) -> Value:
        return self.elementwise("minimum", x, y)

    def maximum(self, x: Operand, y: Operand) -> Value:
        return self.elementwise("maximum", x, y)

    def floor(self, x: Value) -> Value:
        return self.elementwise("floor", x)

    def less(self, x: Operand, y: Operand) -> Value:
        return self.elementwise("less", x, y)

    def equal(self, x: Operand, y: Operand) -> Value:
        return self.elementwise("equal", x, y)

    def both(self, x: Value, y: Value) -> Value:
        return self.elementwise("logical_and", x, y)

    def negate(self, holds: Value) -> Value:
        return self.elementwise("logical_not", holds)

    def where(self, holds: Value, x: Operand, y: Operand) -> Value:
        return self.elementwise("where", holds, x, y)

    def reduce(self, kind: ReduceKind, x: Value, axis: int, keep_dims: bool = False) -> Value:
        return self.apply(ops.Reduce(kind, (axis,), keep_dims), x)

    def join(self, axis: int, *parts: Value) -> Value:
        return self.apply(ops.Concat(axis), *parts)

    def take(self, x: Value, positions: Value | int, axis: int = 0) -> Value:
        indices = positions if isinstance(positions, Value) else self.constant(positions, INT64)
        return self.apply(ops.Gather(axis), x, indices)

    def unsqueeze(self, x: Value, *axes: int) -> Value:
        return self.apply(ops.Unsqueeze(), x, self.integers(axes)) if axes else x

    def expand(self, x: Value, shape: ops.Integers) -> Value:
        return self.apply(ops.Expand(), x, self.integers(shape))

    def scalar(self, x: Value) -> Value:
        return x if x.type.known_shape == () else self.reshape(x, [])

    def vector(self, x: Value) -> Value:
        return x if len(x.type.known_shape or ()) == 1 else self.reshape(x, [-1])

    def size(self, x: Value, axis: int = 0) -> Value:
        """A scalar."""
        return self.take(self.shape(x), axis)

    def count_up(self, count: Value | int) -> Value:
        end = count if isinstance(count, Value) else self.constant(count, INT64)
        return self.apply(ops.Range(), self.constant(0, INT64), end, self.constant(1, INT64))

    def positions_of(self, holds: Value) -> Value:
        """Where a vector is true."""
        return self.reshape(self.apply(ops.NonZero(), holds), [-1])

    def stable_order(self, keys: Value, largest: bool = False) -> Value:
        """The positions that sort a vector, the first of equal items first."""
        return self.apply_all(ops.TopK(0, largest), keys, self.shape(keys))[1]

    def loop(self, step: Callable[..., Sequence[Value]], carried: Sequence[Value], *fixed: Value) -> tuple[Value, ...]:
        """Takes steps while there is reason to, and one at least.

        `step` gets a composer and the operands. It gives whether to go on, and the next `carried`, of any sizes.
        """
        types = [_of_any_size(value.type) for value in carried] + [value.type for value in fixed]
        return self.apply_all(ops.While((self._region(step, types),), len(carried)), *carried, *fixed)

    def branch(
        self, holds: Value, then: Callable[..., Sequence[Value]], otherwise: Callable[..., Sequence[Value]],
        *operands: Value,
    ) -> tuple[Value, ...]:  # fmt: skip
        regions = (self._region(arm, [value.type for value in operands]) for arm in (otherwise, then))
        return self.apply_all(ops.If(tuple(regions)), holds, *operands)

    def _region(self, build: Callable[..., Sequence[Value]], types: Sequence[TensorType]) -> Graph:
        g = Composer()
        g.origin = self.origin
        return g.finish(build(g, *(g.input(TensorType(t.dtype, t.known_shape, element=t.element)) for t in types)))


def _of_any_size(type: TensorType) -> TensorType:
    shape = None if type.known_shape is None else (UNKNOWN,) * type.rank
    return TensorType(type.dtype, shape, element=type.element)
