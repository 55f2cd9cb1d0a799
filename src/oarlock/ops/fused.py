"""Several operators as one, so that one kernel computes them all."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from oarlock.frozen import Frozen
from oarlock.ir import (
    FLOAT32,
    INT8,
    Array,
    Op,
    Shape,
    TensorType,
    surely,
)
from oarlock.lazy import lazy
from oarlock.ops.elementwise import Elementwise, broadcast
from oarlock.ops.functions import NARROWINGS

T = TypeVar("T")


class Spread(enum.Enum):
    """How an operand of a formula covers the result, whose last axis makes its columns."""

    SCALAR = enum.auto()
    COLUMNS = enum.auto()
    """One item for each column."""
    WHOLE = enum.auto()


def spread_of(operand: Shape, result: Shape) -> Spread | None:
    """None for any other broadcast. Sizes that aren't known yet are taken not to be 1, which a run has to check."""
    if all(surely(size == 1) for size in operand):
        return Spread.SCALAR
    ones = [surely(size == 1) for size in (1,) * (len(result) - len(operand)) + operand]
    covers = [surely(wanted == 1) or not is_one for is_one, wanted in zip(ones, result, strict=True)]
    if covers[-1] and all(ones[:-1]):
        return Spread.COLUMNS
    return Spread.WHOLE if all(covers) else None


class Step(NamedTuple):
    op: Elementwise
    arguments: tuple[int, ...]
    """Positions among the formula's operands followed by the results of its earlier steps."""


class Formula(Frozen):
    """Elementwise operators in a row. Its result is the last step's, or the first operand if it has no steps."""

    steps: tuple[Step, ...] = ()

    @lazy
    def broadcasts(self) -> bool:
        return all(step.op.broadcasts for step in self.steps)

    @lazy
    def narrows(self) -> bool:
        """Whether its result is int8."""
        return any(step.op.function in NARROWINGS for step in self.steps[-1:])

    def apply(self, operands: Sequence[T], call: Callable[[Elementwise, list[T]], T]) -> T:
        values = list(operands)
        for step in self.steps:
            values.append(call(step.op, [values[index] for index in step.arguments]))
        return values[-1 if self.steps else 0]

    def __repr__(self) -> str:
        return "; ".join(f"{step.op.function}{list(step.arguments)}" for step in self.steps)


class Fused(Op):
    """A formula that computes in float32, though it may widen int8 operands and narrow its result.

    If there is a `head`, its result on the first `head_arity` operands is the formula's first.
    """

    head: Op | None
    head_arity: int
    formula: Formula

    is_common = True

    @property
    def shape_operands(self) -> slice:  # type: ignore[override]
        return slice(*self.head.shape_operands.indices(self.head_arity)) if self.head else slice(0)

    def infer(self, *operands: TensorType) -> TensorType:
        first = self.head.result_types(operands[: self.head_arity]) if self.head else ()
        terms = [*first, *operands[self.head_arity :]]
        if self.formula.broadcasts:
            return TensorType(INT8 if self.formula.narrows else FLOAT32, broadcast([term.shape for term in terms]))
        return self.formula.apply(terms, lambda op, types: op.infer(*types))

    def evaluate(self, *operands: Array) -> Array:
        first = self.head.results(operands[: self.head_arity]) if self.head else ()
        return self.formula.apply([*first, *operands[self.head_arity :]], lambda op, arrays: op.evaluate(*arrays))
