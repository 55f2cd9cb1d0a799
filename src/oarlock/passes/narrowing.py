"""Spells a quantisation to int8 out in the fewest steps, and as near as it can to where its operand is computed."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, Array, Value, all_known
from oarlock.passes.rewriter import Rewriter

_MULTIPLY, _ADD, _MAXIMUM, _MINIMUM = map(ops.Elementwise, ("multiply", "add", "maximum", "minimum"))


class _Scaling(NamedTuple):
    """`x * factor + offset`, kept between two bounds."""

    factor: Array
    offset: Array
    low: Array
    high: Array

    def after(self, op: object, constant: Array) -> _Scaling | None:
        """What gives the same without `op`, if it meets the constant first."""
        level = np.asarray(constant * self.factor + self.offset) if _are_alike(constant, *self) else None
        if level is None or not np.isfinite(level).all() or not (self.factor > 0).all():
            return None
        if op == _MULTIPLY:
            return self._replace(factor=np.asarray(constant * self.factor))
        if op == _ADD:
            return self._replace(offset=level)
        bound = np.asarray(level.clip(self.low, self.high))
        return self._replace(low=bound) if op == _MAXIMUM else self._replace(high=bound)

    def split(self, axis: int, sizes: list[int]) -> list[_Scaling] | None:
        """Along an axis that counts from the end."""
        lengths = [x.shape[axis] if x.ndim >= -axis else 1 for x in self]
        if not {1, sum(sizes)}.issuperset(lengths):
            return None
        cuts = list(itertools.accumulate(sizes[:-1]))
        parts = (np.split(x, cuts, axis) if n > 1 else [x] * len(sizes) for x, n in zip(self, lengths, strict=True))
        return list(itertools.starmap(_Scaling, zip(*parts, strict=True)))


def _are_alike(*constants: Array) -> bool:
    """A row and a column would combine to a whole matrix."""
    return len({x.shape for x in constants if x.size > 1}) <= 1


def shift_of(op: ops.Quantize) -> int | None:
    """What must be added to its levels for all to fit int8, or None if they are too many."""
    return None if op.highest - op.lowest > 255 else max(-128 - op.lowest, 0) + min(127 - op.highest, 0)


class _Rounding(NamedTuple):
    halves_to_even: bool
    shift: int
    before_shift: bool
    """Whether shifting first could decide a tie otherwise."""


class Narrower:
    def __init__(self, rewriter: Rewriter) -> None:
        self._g, self._new, self._uses = rewriter.g, rewriter.new, rewriter.graph.use_counts()

    def narrowed(self, op: ops.Quantize, x: Value, factor: Array) -> Value:
        """The levels plus their shift. `x` is of the old graph."""
        scaling = _Scaling(factor, *(np.array(number, FLOAT32) for number in (0, op.lowest, op.highest)))
        shift = shift_of(op) or 0
        keeps_ties = op.halves_to_even and shift % 2 == 0 and (factor != 1).all()
        return self._narrowed(_Rounding(op.halves_to_even, shift, bool(shift) and not keeps_ties), x, scaling)

    def _narrowed(self, rounding: _Rounding, x: Value, scaling: _Scaling) -> Value:
        """A ReLU or a clip becomes a bound, and each part of a concatenation is narrowed by itself.

        The factors and offsets on the way to one are merged. Others stay, since their last bits decide roundings.
        """
        g, best = self._g, (x, scaling)
        while self._uses[x] == 1 and (node := x.producer):
            if isinstance(node.op, ops.Concat) and (parts := self._parts(x, node.op, scaling)):
                pairs = zip(node.inputs, parts, strict=True)
                return g.apply(node.op, *(self._narrowed(rounding, *pair) for pair in pairs))
            constant = g.evaluate_now(node.inputs[1]) if node.op in (_MULTIPLY, _ADD, _MAXIMUM, _MINIMUM) else None
            if constant is None or not (earlier := scaling.after(node.op, constant)):
                break
            x, scaling = node.inputs[0], earlier
            best = (x, scaling) if node.op in (_MAXIMUM, _MINIMUM) else best
        x, (factor, offset, low, high) = best
        y = g.multiply(self._new(x), g.constant(factor))
        y = g.add(y, g.constant(offset)) if offset.ndim or offset else y
        halves = "half_even" if rounding.halves_to_even else "half_away"
        y = g.affine(g.elementwise(f"round_{halves}", y) if rounding.before_shift else y, 1, rounding.shift)
        return g.elementwise(
            f"int8_{halves}", y, *(g.constant(bound + rounding.shift, FLOAT32) for bound in (low, high))
        )

    def _parts(self, x: Value, op: ops.Concat, scaling: _Scaling) -> list[_Scaling] | None:
        node = x.producer
        assert node
        shapes = [part.type.known_shape for part in node.inputs]
        if any(shape is None or len(shape) < max(constant.ndim for constant in scaling) for shape in shapes):
            return None
        axis = x.type.axis(op.axis) - x.type.rank
        sizes = tuple(part.type.shape[axis] for part in node.inputs)
        return scaling.split(axis, list(sizes) if all_known(sizes) else [0] * len(sizes))
