"""Constant folding, and the merging of equal nodes."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence

from oarlock import ops
from oarlock.constant_budget import afford_constant
from oarlock.ir import FLOAT32, FLOAT64, Array, Graph, Node, Op, RegionOp, TensorType, Value, all_known
from oarlock.ir.patterns import operands_of
from oarlock.passes.rewriter import Rewriter

LARGEST_GROWTH = 2**22
"""Items that a folded result may have beyond its operands'. A small file can describe a huge constant."""
LARGEST_COMPARED_CONSTANT = 8

_TO_SINGLES = ops.Cast(FLOAT32)
_MOVES = ops.View | ops.Slice | ops.Expand | ops.Pad
_ARITHMETIC = [ops.Elementwise(function) for function in ("add", "subtract", "multiply", "divide")]


def fold_constants(graph: Graph, spared: tuple[type[Op], ...] = ()) -> Graph:
    """Operators of the `spared` kinds are left for a run to compute."""
    return _Folder(graph, spared).run()


def fold(op: Op, inputs: Sequence[Value], results: Sequence[Value], largest_growth: float) -> Sequence[Array] | None:
    """The contents of an operator's results, or None if they depend on the graph's inputs or are too large.

    `largest_growth` is how many more items than its operands the results may have.
    """
    if op.has_effect:
        return None
    known = [result.type.value for result in results if result.type.value is not None]
    if len(known) == len(results):
        return known
    operands = [value.constant for value in inputs if value.constant is not None]
    if len(operands) < len(inputs):
        return None
    shapes = [result.type.known_shape or () for result in results]
    growth = sum(math.prod(shape) for shape in shapes if all_known(shape)) - sum(x.size for x in operands)
    if growth > largest_growth or not afford_constant(sum(result.type.claimed_bytes for result in results)):
        return None
    return op.results(operands)


def identity(value: Value) -> Hashable:
    """A key that is equal for operands that can replace each other: the same value, or equal small constants."""
    constant = value.constant
    if constant is None or constant.size > LARGEST_COMPARED_CONSTANT or constant.dtype.hasobject:
        return value
    return constant.dtype, constant.shape, constant.tobytes()


class _Folder(Rewriter):
    def __init__(self, graph: Graph, spared: tuple[type[Op], ...]) -> None:
        super().__init__(graph)
        self._spared = spared
        self._seen: dict[Hashable, Sequence[Value]] = {}

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if isinstance(node.op, RegionOp):
            return self.g.apply_all(node.op, *inputs)
        key = (node.op, *map(identity, inputs))
        if key not in self._seen:
            self._seen[key] = self._folded(node, inputs)
        return self._seen[key]

    def _folded(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op == ops.Elementwise("power") and (product := self._small_power(*inputs)):
            return [product]
        if node.op == _TO_SINGLES and (same := self._in_singles(inputs[0])):
            return [same]
        results = self.g.apply_all(node.op, *inputs)
        if any(result.type.value is None for result in results):
            if _changes_nothing(node.op, inputs, results):
                return inputs[:1]
            if isinstance(node.op, ops.Reshape) and (view := _on_one_axis(inputs[0].type, results[0].type)):
                return [self.g.apply(view, inputs[0])]
        arrays = None if isinstance(node.op, self._spared) else fold(node.op, inputs, results, LARGEST_GROWTH)
        return results if arrays is None else list(map(self.g.constant, arrays))

    def _in_singles(self, doubles: Value) -> Value | None:
        """Our Paddle files keep some operators from oneDNN by casts to float64. These give the same bits without."""
        node = doubles.producer
        if not node or doubles.type.dtype != FLOAT64 or not (isinstance(node.op, _MOVES) or node.op in _ARITHMETIC):
            return None
        operands = [self._before_widening(x) if x.type.dtype == FLOAT64 else x for x in node.inputs]
        if len(known := [x for x in operands if x]) < len(operands):
            return None
        self.g.origin = node.origin
        return self.g.apply(node.op, *known)

    def _before_widening(self, x: Value) -> Value | None:
        if x.constant is not None:
            singles = x.constant.astype(FLOAT32)
            return self.g.constant(singles) if (singles == x.constant).all() else None
        return next((y for y in operands_of(x, ops.Cast(FLOAT64)) if y.type.dtype == FLOAT32), None)

    def _small_power(self, x: Value, exponent: Value) -> Value | None:
        """Squares and cubes as products, which are far cheaper."""
        number = exponent.constant
        if number is None or number.size != 1 or x.constant is not None or number.ndim > len(x.type.known_shape or ()):
            return None
        return functools.reduce(self.g.multiply, [x] * int(number.item())) if number.item() in (1, 2, 3) else None


def _changes_nothing(op: Op, inputs: Sequence[Value], results: Sequence[Value]) -> bool:
    if isinstance(op, ops.Concat):
        return len(inputs) == 1
    if type(op) is ops.Slice:
        starts, ends, *steps = (x.constant for x in inputs[1:])
        is_whole = starts is not None and ends is not None and not starts.any() and (ends >= ops.TO_THE_END).all()
        is_ranked = inputs[0].type.known_shape is not None
        return bool(is_whole) and is_ranked and op.may_be_empty and not steps and set(op.steps or ()) <= {1}
    if not isinstance(op, ops.View):
        return isinstance(op, ops.Dropout)
    before, after = inputs[0].type.known_shape, results[0].type.known_shape
    if before is None or after is None or len(before) != len(after):
        return False
    if isinstance(op, ops.Align | ops.Flatten):
        return True
    # Other views could give sizes that aren't known yet to other axes, or have yet to check a size.
    return all_known(before + after) and before == after and all(x.constant is not None for x in inputs[1:])


def _on_one_axis(x: TensorType, y: TensorType) -> ops.View | None:
    """The same as a reshaping between known shapes, if that only merges or divides one axis. Those keep a layout."""
    before, after = x.known_shape or (), y.known_shape or ()
    if not all_known(before) or not all_known(after) or x.value is not None or 0 in before:
        return None
    short, long = sorted((before, after), key=len)
    gained = len(long) - len(short)
    for axis in range(len(short) if gained else 0):
        if short[:axis] == long[:axis] and short[axis + 1 :] == long[axis + gained + 1 :]:
            sizes = (*long[axis : axis + gained], -1)
            return ops.Unflatten(axis, sizes) if short is before else ops.Flatten(axis, axis + gained)
    return None
