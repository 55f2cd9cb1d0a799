"""Brings quantised layers to one form: a product whose operands come straight from a `Dequantize` each."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import Graph, Op, Value
from oarlock.ir.patterns import made_by
from oarlock.ops.quantization import is_quantized
from oarlock.writers.common.legalizer import Legalizer
from oarlock.writers.common.quantization import as_int8, scales_along


def in_quantized_form(graph: Graph) -> Graph:
    """Constants are folded too, apart from dequantised weights."""
    return _Former(lambda _: True).run(graph, "") if is_quantized(graph) else graph


def channel_axes(op: Op, x: Value, weights: Value) -> tuple[int, int] | None:
    """The axes of a product's result and of its weights that count the result's channels."""
    if x.type.known_shape is None or weights.type.known_shape is None:
        return None
    if isinstance(op, ops.MatMul):
        return (x.type.rank - 1, 1) if x.type.rank >= weights.type.rank == 2 else None
    if not isinstance(op, ops.Conv | ops.ConvTranspose) or op.layout is not ops.Layout.CHANNELS_FIRST:
        return None
    return (1, 0) if isinstance(op, ops.Conv) else (1, 1) if op.groups == 1 else None


class _Former(Legalizer):
    keeps_levels = True

    def apply_all(self, op: Op, *inputs: Value) -> tuple[Value, ...]:
        made = None
        if isinstance(op, ops.Align | ops.Flatten | ops.Reshape | ops.Squeeze):
            made = self._view(op, *inputs)
        elif isinstance(op, ops.Transpose):
            made = self._transposed_weights(op, *inputs)
        elif isinstance(op, ops.Dequantize):
            made = self._product_of_levels(*inputs)
        return (made,) if made else super().apply_all(op, *inputs)

    def _view(self, op: Op, x: Value, *others: Value) -> Value | None:
        """Drops a view that changes nothing, and moves another ahead of quantisation that has one scale."""
        (result,) = op.result_types([value.type for value in (x, *others)])
        before, after = x.type.known_shape, result.known_shape
        if isinstance(op, ops.Align | ops.Flatten) and before and after and len(before) == len(after):
            return x
        if not (node := x.producer) or not isinstance(node.op, ops.Quantize | ops.Dequantize):
            return None
        operand, scale = node.inputs
        return self.apply(node.op, self.apply(op, operand, *others), scale) if scale.type.known_shape == () else None

    def _transposed_weights(self, op: ops.Transpose, x: Value) -> Value | None:
        made = made_by(x, ops.Dequantize)
        if not made or made[1][0].constant is None or not scales_along(made[1][1], made[1][0]):
            return None
        levels, step = made[1]
        spread = self.unsqueeze(step, *range(x.type.rank - step.type.rank))
        return self.apply(made[0], self.apply(op, levels), self.apply(op, spread))

    def _product_of_levels(self, product: Value, step: Value) -> Value | None:
        """Paddle's older quantiser multiplies levels, and dequantises the result."""
        if not (node := product.producer) or len(node.inputs) != 2:
            return None
        x, weights = node.inputs
        axes, made = channel_axes(node.op, x, weights), made_by(x, ops.Quantize)
        if not (axes and made and as_int8(weights)):
            return None
        factors, steps = scales_along(made[1][1], x), scales_along(step, product)
        if not factors or not steps or factors.axis is not None or steps.axis not in (None, axes[0]):
            return None
        if not (factor := factors.vector[0]) > 1e-30:
            return None
        spread = (steps.vector * factor).reshape(-1, *[1] * (weights.type.rank - axes[1] - 1))
        self.origin = node.origin
        x = self.apply(ops.Dequantize(), x, self.constant(1 / factor, x.type.dtype))
        return self.apply(node.op, x, self.apply(ops.Dequantize(), weights, self.constant(spread)))
