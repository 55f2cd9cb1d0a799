"""Quantisation. A *level* is a whole number that stands for so many *steps*."""

from __future__ import annotations

from oarlock.ir import Array, Graph, Op, TensorType
from oarlock.ops.elementwise import Elementwise
from oarlock.ops.functions import FUNCTIONS

_MULTIPLY = Elementwise("multiply")


class Quantize(Op):
    """The nearest levels to `x * factor`, held as floats. The factor broadcasts."""

    lowest: int
    highest: int
    halves_to_even: bool
    """If not, they go away from zero."""

    @property
    def rounding(self) -> str:
        return "round_half_even" if self.halves_to_even else "round_half_away"

    def infer(self, x: TensorType, factor: TensorType) -> TensorType:
        return _MULTIPLY.infer(x, factor)

    def evaluate(self, x: Array, factor: Array) -> Array:
        return FUNCTIONS[self.rounding](x * factor).clip(self.lowest, self.highest).astype(x.dtype)


class Dequantize(Op):
    """`levels * step`, in the dtype of the step, which broadcasts."""

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(operands[1].dtype, None),)

    def infer(self, levels: TensorType, step: TensorType) -> TensorType:
        return _MULTIPLY.infer(TensorType(step.dtype, levels.known_shape), step)

    def evaluate(self, levels: Array, step: Array) -> Array:
        return _MULTIPLY.evaluate(levels.astype(step.dtype), step)


def is_quantized(graph: Graph) -> bool:
    """Regions aside. Weights alone count too."""
    return any(isinstance(node.op, Quantize | Dequantize) for node in graph.nodes)
