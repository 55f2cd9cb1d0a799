"""Formulas in native code, and the epilogues that apply them to a kernel's results before those are stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.frozen import Frozen
from oarlock.ir import (
    TensorType,
)
from oarlock.jit import Float, Index, Item, Items, Pointer
from oarlock.kernels.functions import AFTER_SUMS, call
from oarlock.kernels.lost_nan import note_nan
from oarlock.ops import Spread
from oarlock.ops.functions import NARROWINGS
from oarlock.program.kernel import Kernel
from oarlock.program.tensor import Access

_WORK = dict.fromkeys(["exp", "expm1", "log", "log1p", "erf", "sigmoid", "tanh"], 32) | {
    "divide": 8,
    "sqrt": 8,
    **dict.fromkeys(["power", "sin", "cos"], 128),
}
"""In vector instructions, where that is far more than one."""


def work_of(formula: ops.Formula) -> int:
    """For each vector."""
    return sum(_WORK.get(step.op.function, 1) for step in formula.steps)


def compute(
    k: Kernel,
    formula: ops.Formula,
    operands: Sequence[Item],
    count: Index,
    *,
    is_finite: bool = False,
    after_sums: bool = False,
) -> Any:
    """Only the first `count` lanes matter."""

    def apply(op: ops.Elementwise, arguments: list[Any]) -> Any:
        if op.function in NARROWINGS and not is_finite:
            note_nan(k, arguments[0], count)
        quicker = AFTER_SUMS.get(op.function) if after_sums else None
        return quicker(*arguments) if quicker else call(op.function, *arguments)

    return formula.apply(operands, apply)


def operand(item: Item, is_a_number: bool) -> Item:
    """A scalar fills every lane."""
    vector = item.spread()
    return vector.never_nan() if isinstance(vector, Float) and is_a_number else vector


def is_number(operand: TensorType) -> bool:
    """Whether it is a constant without NaN. Its value stays out of the code, so that layers share kernels."""
    return operand.value is not None and not np.isnan(operand.value).any()


class Term(Frozen):
    """An operand of an epilogue, after the first, which is the kernel's own result."""

    dtype: str
    spread: Spread
    is_number: bool


class Epilogue(Frozen):
    formula: ops.Formula = field(default_factory=ops.Formula)
    terms: tuple[Term, ...] = ()
    is_finite: bool = False
    """Whether what it narrows surely is."""

    def start(self, k: Kernel, y: Pointer) -> Finish:
        """Takes the kernel's next arguments."""
        pointers, results = (
            [k.next_items(term.dtype) for term in self.terms],
            "int8" if self.formula.narrows else "float32",
        )
        return Finish(k, self, y.as_items(results), pointers)


class Tail(NamedTuple):
    """An epilogue, as a lowering gets it."""

    epilogue: Epilogue = Epilogue()
    arguments: tuple[Access, ...] = ()
    """Those that `Epilogue.start` takes."""


class Finish(Frozen):
    """An epilogue inside a kernel."""

    k: Kernel
    epilogue: Epilogue
    y: Items
    pointers: Sequence[Items]

    @property
    def images(self) -> list[Items]:
        """The output, and the operands that are as large."""
        pairs = zip(self.pointers, self.epilogue.terms, strict=True)
        return [self.y, *(x for x, term in pairs if term.spread is Spread.WHOLE)]

    def store(self, result: Float, offset: Index, column: Index, count: Index) -> None:
        """Takes a vector of results, their offset in the output, their first column, and how many lanes count."""
        self.y.store(offset, self._finished(result, offset, column, count), count)

    def store_row(self, results: Sequence[Float], offset: Index, column: Index, counts: Sequence[int]) -> None:
        """For vectors that lie side by side. Bytes are packed two vectors at a time."""
        lanes, waiting = self.k.lanes, None
        for index, (result, count) in enumerate(zip(results, counts, strict=True)):
            place = offset + index * lanes
            finished = self._finished(result, place, column + index * lanes, count)
            if waiting is not None:
                self.y[place - lanes], waiting = waiting.shuffled(finished, range(2 * lanes)), None
            elif self.epilogue.formula.narrows and counts[index + 1 : index + 2] == [lanes]:
                waiting = finished
            else:
                self.y.store(place, finished, count)

    def _finished(self, result: Float, offset: Index, column: Index, count: Index) -> Any:
        operands: list[Item] = [result]
        for pointer, term in zip(self.pointers, self.epilogue.terms, strict=True):
            if term.spread is Spread.SCALAR:
                operands.append(operand(pointer.constant(0), term.is_number))
            elif term.spread is Spread.COLUMNS:
                operands.append(operand(pointer.load(column, count, constant=True), term.is_number))
            else:
                operands.append(pointer.load(offset, count))
        return compute(
            self.k, self.epilogue.formula, operands, count, is_finite=self.epilogue.is_finite, after_sums=True
        )
