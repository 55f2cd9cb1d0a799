"""Several operators as one, so that one kernel computes them all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from oarlock.ir import Array, Op, TensorType
from oarlock.ops.elementwise import Elementwise

T = TypeVar("T")


class Step(NamedTuple):
    op: Elementwise
    arguments: tuple[int, ...]
    """Positions among the formula's operands followed by the results of its earlier steps."""


@dataclass(frozen=True)
class Formula:
    """Elementwise operators in a row. Its result is the last step's, or the first operand if it has no steps."""

    steps: tuple[Step, ...] = ()

    def apply(self, operands: Sequence[T], call: Callable[[Elementwise, list[T]], T]) -> T:
        values = list(operands)
        for step in self.steps:
            values.append(call(step.op, [values[index] for index in step.arguments]))
        return values[-1 if self.steps else 0]

    def __repr__(self) -> str:
        return "; ".join(f"{step.op.function}{list(step.arguments)}" for step in self.steps)


@dataclass(frozen=True)
class Fused(Op):
    """A formula whose first operand is the result of `head`, if there is one, on the first `head_arity` operands."""

    head: Op | None
    head_arity: int
    formula: Formula

    def infer(self, *operands: TensorType) -> TensorType:
        first = self.head.result_types(operands[: self.head_arity]) if self.head else ()
        return self.formula.apply([*first, *operands[self.head_arity :]], lambda op, types: op.infer(*types))

    def evaluate(self, *operands: Array) -> Array:
        first = self.head.results(operands[: self.head_arity]) if self.head else ()
        return self.formula.apply([*first, *operands[self.head_arity :]], lambda op, arrays: op.evaluate(*arrays))
