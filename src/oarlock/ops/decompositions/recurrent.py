"""Recurrent cells, as a loop that takes one step of every sequence at a time."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.ir import INT64, Value
from oarlock.ops import TO_THE_END, Emitter
from oarlock.ops.decompositions.sequences import lengths_of, padded_rows, unpadded_rows
from oarlock.ops.decompositions.tables import DECOMPOSITIONS
from oarlock.ops.rules import InexpressibleError

MOST_UNROLLED_STEPS = 4096


@DECOMPOSITIONS.register(ops.SimpleRnn, ops.Gru, ops.Lstm)
def recurrent(g: Emitter, op: ops.Recurrent, x: Value, bounds: Value, weights: Value, *rest: Value) -> list[Value]:
    hidden, (vectors, firsts), count = weights.type.dims(2)[0], op.split(rest), op.state_count
    if not isinstance(hidden, int):
        raise InexpressibleError("the size of its state isn't known until the model runs")

    def advance(g: Emitter, done: Value, *operands: Value) -> list[Value]:
        """A sequence keeps its states in the padding."""
        histories, states, (steps, lengths, weights, *own) = (
            operands[:count],
            operands[count : 2 * count],
            operands[2 * count :],
        )
        step = g.subtract(g.size(steps), g.add(done, 1)) if op.reverse else done
        runs = g.unsqueeze(g.less(step, lengths), 1)
        nexts = _Cell(g, op, hidden, weights, own).step(g.take(steps, step), *states)
        rows = (g.unsqueeze(g.where(runs, state, 0), 0) for state in nexts)
        histories = tuple(
            g.concat(0, *(pair[::-1] if op.reverse else pair)) for pair in zip(histories, rows, strict=True)
        )
        states = tuple(g.where(runs, *pair) for pair in zip(nexts, states, strict=True))
        return [g.less(g.add(done, 1), g.size(steps)), g.add(done, 1), *histories, *states]

    lengths = bounds if op.padded else lengths_of(g, bounds)
    steps = x if op.padded else padded_rows(g, x, bounds, lengths)
    zeros = g.expand(g.number(0, x.type.dtype), [g.size(lengths), hidden])
    carried = [g.constant(0, INT64), *[g.unsqueeze(zeros, 0)] * count, *(firsts or [zeros] * count)]
    _, *results = g.loop(advance, carried, steps, lengths, weights, *filter(None, [vectors]))
    histories = [g.slice(history, 0, *((0, -1) if op.reverse else (1, TO_THE_END))) for history in results[:count]]
    return [history if op.padded else unpadded_rows(g, history, lengths) for history in histories] + results[count:]


@DECOMPOSITIONS.register(ops.Streams)
def streams(g: Emitter, op: ops.Streams, x: Value, shares: Value, weights: Value, *firsts: Value) -> list[Value]:
    """Unrolled, since several formats and engines have no loops."""
    steps, hidden = op.steps, weights.type.dims(2)[0]
    if steps is None or not isinstance(hidden, int) or not 1 <= steps <= MOST_UNROLLED_STEPS:
        raise InexpressibleError(f"the declared inputs must fix its number of steps, at most {MOST_UNROLLED_STEPS}")
    states = list(firsts) or [g.expand(g.number(0, x.type.dtype), [g.size(x, 1), hidden])] * op.cell.state_count
    cell, shares, history = _Cell(g, op.cell, hidden, weights, []), g.unsqueeze(shares, 2), []
    for step in range(steps):
        rows, share = (g.as_rows(g.slice(whole, 0, step, step + 1)) for whole in (x, shares))
        states = cell.step(rows, *(g.multiply(state, share) for state in states))
        history.append([g.unsqueeze(state, 0) for state in states])
    return [g.concat(0, *each) for each in zip(*history, strict=True)] + states


class _Cell:
    def __init__(self, g: Emitter, op: ops.Recurrent, hidden: int, weights: Value, vectors: Sequence[Value]) -> None:
        self._g, self._op, self._hidden, self._weights, self._vectors = g, op, hidden, weights, vectors

    def step(self, x: Value, hidden: Value, *memory: Value) -> list[Value]:
        if isinstance(self._op, ops.Gru):
            return [self._gru(self._op, x, hidden)]
        sums = self._g.add(x, self._g.apply(ops.MatMul(), hidden, self._weights))
        if isinstance(self._op, ops.Lstm):
            return self._lstm(self._op, sums, *memory)
        return [self._activate(self._op.activation, sums)]

    def _gru(self, op: ops.Gru, x: Value, hidden: Value) -> Value:
        g = self._g

        def recall(state: Value, gate: str) -> Value:
            return g.apply(ops.MatMul(), state, self._columns(self._weights, gate))

        sums = (g.add(self._columns(x, gate), recall(hidden, gate)) for gate in "ur")
        update, reset = (self._activate(op.gate_activation, each) for each in sums)
        if op.resets_product:
            recalled = g.multiply(g.add(recall(hidden, "c"), self._vectors[0]), reset)
        else:
            recalled = recall(g.multiply(reset, hidden), "c")
        candidate = self._activate(op.activation, g.add(self._columns(x, "c"), recalled))
        start, end = (candidate, hidden) if op.update_keeps_state else (hidden, candidate)
        return g.add(start, g.multiply(update, g.subtract(end, start)))

    def _lstm(self, op: ops.Lstm, sums: Value, memory: Value) -> list[Value]:
        g = self._g

        def gate(name: str, seen: Value) -> Value:
            total = self._columns(sums, name)
            if op.peepholes:
                total = g.add(total, g.multiply(seen, g.take(self._vectors[0], "ifo".index(name))))
            return self._activate(op.gate_activation, total)

        candidate = self._activate(op.activation, self._columns(sums, "c"))
        memory = g.add(g.multiply(gate("f", memory), memory), g.multiply(gate("i", memory), candidate))
        return [g.multiply(gate("o", memory), self._activate(op.memory_activation, memory)), memory]

    def _columns(self, table: Value, gate: str) -> Value:
        first = self._op.gates.index(gate) * self._hidden
        return self._g.slice(table, 1, first, first + self._hidden)

    def _activate(self, name: str, x: Value) -> Value:
        return x if name == "identity" else self._g.relu(x) if name == "relu" else self._g.elementwise(name, x)
