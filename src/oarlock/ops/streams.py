"""A recurrent cell on streams, in which one sequence can follow another."""

from __future__ import annotations

import numpy as np

from oarlock.ir import INT64, Array, Op, ShapeError, TensorType, ensure, ensure_equal
from oarlock.ops.elementwise import common_dtype
from oarlock.ops.recurrent import Recurrent


class Streams(Op):
    """Runs a padded cell that has no vectors forwards through every step.

    The second operand stands in place of the lengths. It is [steps, streams], and multiplies the states before each
    step, so a 0 starts a sequence. The other operands and the results are the cell's.
    """

    cell: Recurrent
    steps: int | None = None
    """If their number is fixed."""

    def infer(self, x: TensorType, shares: TensorType, *others: TensorType) -> tuple[TensorType, ...]:
        steps, streams, _ = x.dims(3)
        common_dtype([x, shares])
        if self.steps is not None and not ensure(steps == self.steps):
            raise ShapeError(f"it takes {self.steps} steps, but the input has {steps}")
        if not ensure_equal(shares.dims(2, "the sequence indicators"), (steps, streams)):
            raise ShapeError(f"the input {x} needs a sequence indicator for each step and stream, but got {shares}")
        return self.cell.infer(x, TensorType(INT64, (streams,)), *others)

    def evaluate(self, x: Array, shares: Array, weights: Array, *firsts: Array) -> tuple[Array, ...]:
        shape = self.cell.state_count, x.shape[1], len(weights)
        states, history = np.stack(firsts) if firsts else np.zeros(shape, x.dtype), np.empty((len(x), *shape), x.dtype)
        for step, (rows, share) in enumerate(zip(x, shares, strict=True)):
            states = history[step] = np.stack(self.cell.step(rows, weights, [], *(states * share[:, None])))
        return *history.swapaxes(0, 1), *states
