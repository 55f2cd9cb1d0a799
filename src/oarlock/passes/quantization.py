"""Runs quantised layers on their levels, and spells out the quantisation that is left.

A product of dequantised operands becomes one of their levels, times both steps. Where it reads int8, all other readers
of that quantisation widen the same tensor, so the floats before it are never stored.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, INT8, Array, Graph, Node, Value
from oarlock.ir.patterns import made_by, operands_of
from oarlock.ops.quantization import is_quantized
from oarlock.passes.layout import MOST_PLANAR_CHANNELS
from oarlock.passes.narrowing import Narrower
from oarlock.passes.rewriter import Rewriter

Product: TypeAlias = ops.Conv | ops.ConvTranspose | ops.MatMul
LIGHT_STEM_WEIGHTS = 1024
_MOVES = ops.View | ops.Transpose
_ONE = np.ones((), FLOAT32)


class _Layer(NamedTuple):
    levels: Array
    """Of the weights."""
    steps: Array
    """What a unit of each output channel's sum is worth."""
    source: Value | None = None
    """The result of the `Quantize` whose int8 it reads. Without one, it reads floats."""
    moves: Sequence[Node] = ()
    """The views and transpositions on the way from there."""


def use_levels(graph: Graph) -> Graph:
    return _Leveler(graph).run() if is_quantized(graph) else graph


def _before_moves(x: Value) -> tuple[Value, list[Node]]:
    moves: list[Node] = []
    while (node := x.producer) and isinstance(node.op, _MOVES):
        x, moves = node.inputs[0], [node, *moves]
    return x, moves


def _by_output(op: Product, array: Array) -> Array:
    """Something of the weights' shape, with a row for each output channel."""
    if isinstance(op, ops.ConvTranspose):
        array = array.reshape(op.groups, -1, *array.shape[1:]).swapaxes(1, 2)
        return array.reshape(op.groups * array.shape[1], -1)
    return array.T if isinstance(op, ops.MatMul) else array.reshape(len(array), -1)


def _is_light_stem(op: Product, weights: Array) -> bool:
    """Such a first layer is done with its planes of floats before they could be interleaved as int8."""
    is_planar = isinstance(op, ops.Conv) and op.groups == 1 and weights.shape[1] <= MOST_PLANAR_CHANNELS
    return is_planar and weights.size < LIGHT_STEM_WEIGHTS


def _narrowest(levels: Array) -> Array | None:
    for dtype in (INT8, np.dtype(np.int16)):
        if ((narrow := levels.astype(dtype, copy=False)) == levels).all():
            return narrow
    return None


class _Leveler(Rewriter):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._narrower = Narrower(self)
        self._layers = {node: layer for node in graph.nodes if (layer := self._layer(node))}
        self._wanted = {self._identity(layer.source) for layer in self._layers.values() if layer.source}
        self._narrow: dict[Value, Value] = {}
        """For old values, an int8 tensor with their shape and their levels."""

    def _layer(self, node: Node) -> _Layer | None:
        op = node.op
        if not isinstance(op, Product) or any(x.type.dtype != FLOAT32 or not x.type.known_shape for x in node.inputs):
            return None
        x, weights = node.inputs
        if weights.type.rank != (2 if isinstance(op, ops.MatMul) else 4) or 0 in weights.type.shape:
            return None
        source, moves = _before_moves(x)
        source, step = self._dequantized(source)
        is_int8 = step is not None and self._identity(source) is not None
        if not (layer := self._weights(op, weights, is_int8)) or _is_light_stem(op, layer.levels):
            return None
        is_depthwise = isinstance(op, ops.Conv) and op.groups > 1 and layer.levels.shape[1] == 1
        if step is None or not is_int8 or layer.levels.dtype != INT8:
            return layer
        if step.size > 1:
            has_one_a_channel = is_depthwise and step.shape[-3:] == (step.size, 1, 1) and step.size == len(layer.steps)
            if moves or not has_one_a_channel or _layout(op) is not ops.Layout.CHANNELS_FIRST:
                return layer
        return _Layer(layer.levels, layer.steps * step.reshape(-1), source, moves)

    def _dequantized(self, x: Value) -> tuple[Value, Array | None]:
        """The levels that `x` stands for, and their step if that is a constant which leaves their shape alone."""
        if not (operands := operands_of(x, ops.Dequantize())):
            return x, _ONE
        levels, step = operands[0], self.g.evaluate_now(operands[1])
        if step is None or levels.type.known_shape is None or step.ndim > levels.type.rank:
            return levels, None
        fits = all(size in (1, own) for size, own in zip(step.shape[::-1], levels.type.shape[::-1], strict=False))
        return levels, step if fits else None

    def _weights(self, op: Product, weights: Value, may_be_plain: bool) -> _Layer | None:
        """Older models multiply levels by weights that are whole floats, and dequantise the product."""
        stored, moves = _before_moves(weights)
        levels, steps = self._dequantized(stored)
        if steps is None or (levels is stored and not may_be_plain):
            return None
        needed = levels, *(x for node in moves for x in node.inputs[1:])
        known = [array for array in map(self.g.evaluate_now, needed) if array is not None]
        if len(known) < len(needed) or (array := _narrowest(known.pop(0))) is None:
            return None
        steps = np.broadcast_to(steps, array.shape)
        for node in moves:
            others = [known.pop(0) for _ in node.inputs[1:]]
            (array,), (steps,) = (node.op.results([x, *others]) for x in (array, steps))
        rows = _by_output(op, steps)
        return _Layer(array, rows[:, 0].copy()) if (rows == rows[:, :1]).all() else None

    def _identity(self, levels: Value) -> Hashable:
        """Equal for quantisations to int8 that give the same, and None for any other value."""
        if not (made := made_by(levels, ops.Quantize)) or levels.type.dtype != FLOAT32:
            return None
        op, (x, factor) = made
        if op.lowest < -128 or op.highest > 127 or (known := self.g.evaluate_now(factor)) is None:
            return None
        return op, x, known.shape, known.tobytes()

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        g, op = self.g, node.op
        if isinstance(op, Product) and (layer := self._layers.get(node)):
            return [self._product(op, layer, inputs[0])]
        if isinstance(op, ops.Quantize) and self._identity(levels := node.outputs[0]) in self._wanted:
            factor = g.evaluate_now(node.inputs[1])
            assert factor is not None
            self._narrow[levels] = self._narrower.narrowed(op, node.inputs[0], factor)
            return [g.apply(ops.Elementwise("widen"), self._narrow[levels])]
        if isinstance(op, ops.ShapeOf):  # It mustn't keep the floats alive.
            levels, step = self._dequantized(node.inputs[0])
            return [g.apply(op, inputs[0] if step is None else self._narrow.get(levels, inputs[0]))]
        if isinstance(op, ops.Quantize | ops.Dequantize):
            from oarlock.ops.decompositions import decompose

            return decompose(g, op, inputs) or ()
        return super().rewrite(node, inputs)

    def _product(self, op: Product, layer: _Layer, x: Value) -> Value:
        if layer.source:
            x = self._narrow[layer.source]
            for move in layer.moves:
                x = self.g.apply(move.op, x, *map(self.new, move.inputs[1:]))
        y = self.g.apply(replace(op, on_levels=True), x, self.g.constant(layer.levels))
        shape = (-1, 1, 1) if _layout(op) is ops.Layout.CHANNELS_FIRST else (-1,)
        return self.g.multiply(y, self.g.constant(layer.steps.reshape(shape)))


def _layout(op: Product) -> ops.Layout:
    return ops.Layout.CHANNELS_LAST if isinstance(op, ops.MatMul) else op.layout
