"""Runs quantised layers on their levels, and spells out the quantisation that is left.

A product of dequantised operands becomes one of their levels, times both steps. Where it reads int8, all other readers
of that quantisation widen the same tensor, so the floats before it are never stored.

Levels that had a zero point are shifted to fit int8. The image is then padded with what 0 has become, and the shift
times the sum of each channel's weights comes off the result.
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
from oarlock.passes.integer_sums import sum_in_floats
from oarlock.passes.layout import MOST_PLANAR_CHANNELS
from oarlock.passes.narrowing import Narrower, shift_of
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
    zero: Value | None = None
    """A zero point that comes off the source's levels, which only a run tells."""
    offsets: Array | None = None
    """What came off each output channel's levels, so that they fit int8."""


def use_levels(graph: Graph) -> Graph:
    return _Leveler(sum_in_floats(graph)).run() if is_quantized(graph) else graph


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


def _recentred(op: Product, layer: _Layer) -> _Layer | None:
    """With weights of int8, if no output channel's levels span more than that."""
    if layer.levels.dtype == INT8:
        return layer
    rows = _by_output(op, layer.levels).astype(np.int32)
    offsets = np.maximum(rows.max(1) - 127, 0) + np.minimum(rows.min(1) + 128, 0)
    if isinstance(op, ops.ConvTranspose) or _groups(op) not in (1, len(rows)) or np.ptp(rows, axis=1).max() > 255:
        return None
    levels = (rows - offsets[:, None]).astype(INT8)
    levels = np.ascontiguousarray(levels.T) if isinstance(op, ops.MatMul) else levels.reshape(layer.levels.shape)
    return layer._replace(levels=levels, offsets=offsets)


def _groups(op: Product) -> int:
    return 1 if isinstance(op, ops.MatMul) else op.groups


def _without_zero(levels: Value) -> tuple[Value, Value | None]:
    """Splits off one computed zero point that lies among the levels."""
    if (terms := operands_of(levels, ops.Elementwise("subtract"))) and (made := made_by(terms[0], ops.Quantize)):
        stored = operands_of(terms[1], ops.Cast(FLOAT32))
        if stored and stored[0].type.known_shape == () and stored[0].type.dtype.kind in "iu":
            bounds = np.iinfo(stored[0].type.dtype)
            if (bounds.min, bounds.max) == (made[0].lowest, made[0].highest):
                return terms[0], terms[1]
    return levels, None


def _shift(levels: Value) -> int:
    made = made_by(levels, ops.Quantize)
    return (made and shift_of(made[0])) or 0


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
        if weights.type.rank not in ((2,) if isinstance(op, ops.MatMul) else (3, 4)) or 0 in weights.type.shape:
            return None
        source, moves = _before_moves(x)
        source, step = self._dequantized(source)
        source, zero = _without_zero(source)
        is_int8 = step is not None and self._identity(source) is not None
        if not (layer := self._weights(op, weights, is_int8)) or _is_light_stem(op, layer.levels):
            return None
        is_depthwise = isinstance(op, ops.Conv) and op.groups > 1 and layer.levels.shape[1] == 1
        if step is None or not is_int8 or not (narrow := _recentred(op, layer)):
            return layer
        if isinstance(op, ops.ConvTranspose) and (zero or _shift(source)):  # Each pixel would need its own correction.
            return layer
        if step.size > 1:
            has_one_a_channel = (
                is_depthwise
                and step.shape[1 - x.type.rank :] == (step.size, *_channel_shape(op)[1:])
                and step.size == len(layer.steps)
            )
            if moves or not has_one_a_channel or _layout(op) is not ops.Layout.CHANNELS_FIRST:
                return layer
        return narrow._replace(steps=layer.steps * step.reshape(-1), source=source, moves=moves, zero=zero)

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
        if shift_of(op) is None or (known := self.g.evaluate_now(factor)) is None:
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
            return [g.affine(g.apply(ops.Elementwise("widen"), self._narrow[levels]), 1, -_shift(levels))]
        if isinstance(op, ops.ShapeOf):  # It mustn't keep the floats alive.
            levels, step = self._dequantized(node.inputs[0])
            return [g.apply(op, inputs[0] if step is None else self._narrow.get(levels, inputs[0]))]
        if isinstance(op, ops.Quantize | ops.Dequantize):
            from oarlock.ops.decompositions import decompose

            return decompose(g, op, inputs) or ()
        return super().rewrite(node, inputs)

    def _product(self, op: Product, layer: _Layer, x: Value) -> Value:
        g, zero = self.g, None
        if layer.source:
            x = self._narrow[layer.source]
            for move in layer.moves:
                x = self.g.apply(move.op, x, *map(self.new, move.inputs[1:]))
            if layer.zero:
                zero = g.add(self.new(layer.zero), _shift(layer.source))
            elif shift := _shift(layer.source):
                zero = g.number(shift, FLOAT32)
        if zero and isinstance(op, ops.Conv):
            op, x = self._padded(op, x, g.cast(zero, INT8))

        def by_channel(vector: Array) -> Value:
            return g.constant(vector.reshape(_channel_shape(op)), FLOAT32)

        op, rows = replace(op, on_levels=True), _by_output(op, layer.levels)
        y = g.apply(op, x, g.constant(layer.levels))
        if layer.offsets is not None:
            ones = (len(layer.levels), 1) if isinstance(op, ops.MatMul) else (op.groups, *layer.levels.shape[1:])
            y = g.add(y, g.multiply(g.apply(op, x, g.constant(np.ones(ones, INT8))), by_channel(layer.offsets)))
        if zero:
            sums = rows.sum(1) + (0 if layer.offsets is None else layer.offsets * rows.shape[1])
            y = g.subtract(y, g.multiply(zero, by_channel(sums)))
        return g.multiply(y, by_channel(layer.steps))

    def _padded(self, op: ops.Conv, x: Value, fill: Value) -> tuple[ops.Conv, Value]:
        """The convolution without its padding, and the image with it."""
        from oarlock.ops.decompositions import windows

        g, window, first = self.g, op.window, 1 if op.layout is ops.Layout.CHANNELS_LAST else 2
        sides = [windows.padding(g, window, axis, g.size(x, first + axis)) for axis in range(op.spatial_rank)]
        if window.same or any(window.before + window.after):
            widths = (g.integers([*[0] * first, *side, *[0] * (2 - first)]) for side in zip(*sides, strict=True))
            x = g.apply(ops.Pad(), x, *widths, fill)
        # A window that overhangs the image would meet zeros, which are no longer neutral.
        none = (0,) * op.spatial_rank
        return replace(op, window=replace(window, before=none, after=none, same=False, rounding=ops.Rounding.FLOOR)), x


def _channel_shape(op: Product) -> tuple[int, ...]:
    """Of a vector that broadcasts along the result's channels."""
    if isinstance(op, ops.MatMul) or op.layout is not ops.Layout.CHANNELS_FIRST:
        return (-1,)
    return (-1, *[1] * op.spatial_rank)


def _layout(op: Product) -> ops.Layout:
    return ops.Layout.CHANNELS_LAST if isinstance(op, ops.MatMul) else op.layout
