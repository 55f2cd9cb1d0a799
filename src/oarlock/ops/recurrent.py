"""Recurrent cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oarlock.ir import Array, Op, ShapeError, TensorType
from oarlock.ops.elementwise import FUNCTIONS
from oarlock.ops.sequences import sequence_spans

CELL_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": FUNCTIONS["sigmoid"],
    "tanh": np.tanh,
}


@dataclass(frozen=True)
class SequenceGru(Op):
    """A gated recurrent unit over sequences whose rows are projected already: [update, reset, candidate].

    Operands: the rows, their offsets, the gates' weights [H, 2H], the candidate's weights [H, H], and optionally
    the first state of each sequence.
    """

    gate_activation: str
    activation: str
    reverse: bool
    update_keeps_state: bool
    """Whether the update gate weighs the old state, and not the candidate."""

    def infer(
        self, x: TensorType, offsets: TensorType, gates: TensorType, candidate: TensorType, *first: TensorType
    ) -> TensorType:
        (rows, width), hidden = x.dims(2), candidate.dims(2)[0]
        if width != 3 * hidden:
            raise ShapeError(f"a state of {hidden} needs rows of {3 * hidden}, but the input is {x}")
        for state in first:
            if state.dims(2, "the first state")[0] != offsets.shape[0] - 1 or state.shape[1] != hidden:
                raise ShapeError(f"the first state must be [{offsets.shape[0] - 1}, {hidden}], but is {state}")
        return TensorType(x.dtype, (rows, hidden))

    def evaluate(self, x: Array, offsets: Array, gates: Array, candidate: Array, *first: Array) -> Array:
        hidden = len(candidate)
        states = np.empty((len(x), hidden), x.dtype)
        for index, span in enumerate(sequence_spans(offsets, len(x))):
            state = first[0][index] if first else np.zeros(hidden, x.dtype)
            for row in range(len(x))[span][:: -1 if self.reverse else 1]:
                opened = CELL_ACTIVATIONS[self.gate_activation](x[row, : 2 * hidden] + state @ gates)
                update, reset = opened[:hidden], opened[hidden:]
                proposed = CELL_ACTIVATIONS[self.activation](x[row, 2 * hidden :] + (reset * state) @ candidate)
                kept = update if self.update_keeps_state else 1 - update
                state = states[row] = kept * state + (1 - kept) * proposed
        return states
