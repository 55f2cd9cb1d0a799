"""Merges each chain of constant factors and offsets into one of each, and the factor into the weights before it.

That folds batch norm, Caffe's Scale, and the learnt scalars that some networks put around each activation.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock import ops
from oarlock.constant_budget import afford_constant
from oarlock.ir import FLOAT32, Array, Graph, Node, Value
from oarlock.ir.patterns import operands_of
from oarlock.passes.rewriter import Rewriter

ROUNDINGS = {"floor", "ceil", "truncate", "round_half_even", "round_half_away"}


def merge_affine(graph: Graph) -> Graph:
    with np.errstate(all="ignore"):
        return _Merger(graph).run()


def _rounded_values(graph: Graph) -> set[Value]:
    """The values that are rounded or compared further on, where a difference in the last bit can become a large one."""
    rounded: set[Value] = set()
    for node in reversed(graph.nodes):
        if isinstance(node.op, ops.Elementwise | ops.Cast):
            rounds = isinstance(node.op, ops.Elementwise) and node.op.function in ROUNDINGS
            if rounds or node.outputs[0].type.dtype.kind != "f" or node.outputs[0] in rounded:
                rounded.update(node.inputs)
    return rounded - _from_levels(graph)


def _from_levels(graph: Graph) -> set[Value]:
    """The values that follow elementwise from a product of levels, whose last bits are its own in any case."""
    found: set[Value] = set()
    for node in graph.nodes:
        is_step = isinstance(node.op, ops.Elementwise | ops.BatchNorm) and node.outputs[0].type.dtype == FLOAT32
        if getattr(node.op, "on_levels", False) or (is_step and not found.isdisjoint(node.inputs)):
            found.update(node.outputs)
    return found


def _moderate(constant: Array) -> bool:
    """Far enough from overflow that reordering the arithmetic can't cause one."""
    return bool((np.abs(constant) < 1e18).all())


class _Merger(Rewriter):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._uses, self._rounded = graph.use_counts(), _rounded_values(graph)
        self._shared: set[Value] = set()
        """New values with several readers, which must stay as they are."""

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        merged = self._merged(node, inputs) if node.outputs and node.outputs[0].type.dtype == FLOAT32 else None
        results = [merged] if merged else self.g.apply_all(node.op, *inputs)
        self._shared.update(new for old, new in zip(node.outputs, results, strict=True) if self._uses[old] > 1)
        return results

    def _merged(self, node: Node, inputs: list[Value]) -> Value | None:
        if isinstance(node.op, ops.BatchNorm):
            return self._batch_norm(node.op, *inputs)
        if not isinstance(node.op, ops.Elementwise) or not node.op.broadcasts or len(inputs) != 2:
            return None
        function, (x, other) = node.op.function, inputs
        if x.constant is not None and function in ("add", "multiply"):
            x, other = other, x
        constant = other.constant
        if constant is None or x.type.known_shape is None or not _moderate(constant):
            return None
        if not afford_constant(constant.nbytes):
            return None
        if function in ("add", "subtract"):
            return self._shifted(x, constant if function == "add" else -constant, node.outputs[0] in self._rounded)
        if function == "multiply":
            return self._scaled(x, constant, node.outputs[0] in self._rounded)
        if function == "divide" and node.outputs[0] not in self._rounded and _moderate(1 / constant):
            return self._scaled(x, 1 / constant)
        return None

    def _batch_norm(self, op: ops.BatchNorm, x: Value, *statistics: Value) -> Value | None:
        arrays = [value.constant.astype(np.float64) for value in statistics if value.constant is not None]
        if len(arrays) < len(statistics) or x.type.known_shape is None:
            return None
        scale, bias, mean, variance = (a.reshape(-1, *[1] * (x.type.rank - 1 - x.type.axis(op.axis))) for a in arrays)
        factor = scale / np.sqrt(variance + op.epsilon)
        if not isinstance(x.type.shape[op.axis], int):  # Broadcasting would let one channel pass for all.
            x = self.g.apply(ops.ExpectSize(x.type.axis(op.axis), len(factor)), x)
        return self._shifted(self._scaled(x, factor), bias - mean * factor)

    def _scaled(self, x: Value, factor: Array, exactly: bool = False) -> Value:
        if _is_neutral(factor, 1, x):
            return x
        if not exactly and _moderate(factor):
            if link := self._link(x, "multiply", factor):
                return self._scaled(link[0], link[1] * factor)
            if link := self._link(x, "add", factor):
                return self._shifted(self._scaled(link[0], factor), link[1] * factor)
            if folded := self._into_weights(x, factor):
                return folded
        return self.g.multiply(x, self.g.constant(factor, FLOAT32))

    def _shifted(self, x: Value, offset: Array, exactly: bool = False) -> Value:
        if _is_neutral(offset, 0, x):
            return x
        if not exactly and (link := self._link(x, "add", offset)):
            return self._shifted(link[0], link[1] + offset)
        return self.g.add(x, self.g.constant(offset, FLOAT32))

    def _link(self, x: Value, function: str, other: Array) -> tuple[Value, Array] | None:
        """The operand and the constant that `x` was made from by `function`, if that can be merged with `other`."""
        if x in self._shared or not (operands := operands_of(x, ops.Elementwise(function))):
            return None
        operand, constant = operands[0], operands[1].constant
        if constant is None or operand.type.known_shape is None or not _moderate(constant):
            return None
        # A row and a column would merge to a whole matrix.
        return (operand, constant) if afford_constant(np.broadcast(constant, other).size * FLOAT32.itemsize) else None

    def _into_weights(self, x: Value, factor: Array) -> Value | None:
        node = x.producer
        if node is None or x in self._shared or not isinstance(node.op, ops.Conv | ops.ConvTranspose | ops.MatMul):
            return None
        op, weights = node.op, node.inputs[1].constant
        if weights is None or op.on_levels or weights.ndim < 2 or factor.ndim > x.type.rank:
            return None
        last = isinstance(op, ops.MatMul) or op.layout is not ops.Layout.CHANNELS_FIRST
        channel_axis = x.type.rank - 1 if last else 1
        sizes = (1,) * (x.type.rank - factor.ndim) + factor.shape
        if factor.size != sizes[channel_axis] or factor.size not in (1, x.type.shape[channel_axis]):
            return None
        if not afford_constant(weights.nbytes):  # Many layers may share them.
            return None
        factors = factor.reshape(-1).astype(FLOAT32)
        if isinstance(op, ops.MatMul) or factors.size == 1:
            scaled = weights * factors
        elif isinstance(op, ops.Conv):
            scaled = (weights.T * factors).T
        else:
            grouped = weights.reshape(op.groups, -1, weights.shape[1], weights[0, 0].size)
            scaled = (grouped * factors.reshape(op.groups, 1, -1, 1)).reshape(weights.shape)
        origin, self.g.origin = self.g.origin, node.origin
        result = self.g.apply(op, node.inputs[0], self.g.constant(scaled))
        self.g.origin = origin
        return result


def _is_neutral(constant: Array, neutral: float, x: Value) -> bool:
    """Whether the constant changes neither the items nor the shape of `x`."""
    fits = all(size in (1, other) for size, other in zip(constant.shape[::-1], x.type.shape[::-1], strict=False))
    return fits and constant.ndim <= x.type.rank and bool((constant == neutral).all())
