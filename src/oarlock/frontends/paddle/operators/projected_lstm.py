"""The LSTM whose state is a projection of its output, as a loop over the steps."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.recurrent import ACTIVATIONS, activated
from oarlock.frontends.paddle.ragged import Ragged, largest, take
from oarlock.ir import INT64, Value
from oarlock.ops import TO_THE_END, Emitter


def _clipped(g: Emitter, x: Value, bound: float) -> Value:
    return g.clip(x, -bound, bound) if bound > 0 else x


@imports("lstmp")
def lstmp(g: Emitter, op: Operator) -> None:
    gate = op.choice("gate_activation", "sigmoid", ACTIVATIONS)
    candidate, cell, projected = (
        op.choice(f"{x}_activation", "tanh", ACTIVATIONS) for x in ("candidate", "cell", "proj")
    )
    if projected != "identity":
        projected = cell  # As in Paddle, whatever the attribute names.
    cell_clip, projection_clip = op.attribute("cell_clip", 0.0), op.attribute("proj_clip", 0.0)
    peepholes, reverse = op.attribute("use_peepholes", True), op.attribute("is_reverse", False)
    if op.has("H0") != op.has("C0"):
        raise UnsupportedError("only one of H0 and C0 is given")

    def advance(g: Emitter, step: Value, state: Value, memory: Value, *others: Value) -> list[Value]:
        states, memories, steps, weights, projection, bias = others
        sums = g.add(g.take(steps, step, 1), g.apply(ops.MatMul(), state, weights))
        sums = g.apply(ops.Unflatten(1, (4, -1)), sums)

        def gated(index: int, seen: Value, x: Value) -> Value:
            total = g.take(sums, index, 1)
            total = g.add(total, g.multiply(seen, g.take(bias, index + 3))) if peepholes else total
            return g.multiply(activated(g, gate, total), x)

        admitted = gated(1, memory, activated(g, candidate, g.take(sums, 0, 1)))
        memory = _clipped(g, g.add(admitted, gated(2, memory, memory)), cell_clip)
        state = g.apply(ops.MatMul(), gated(3, memory, activated(g, cell, memory)), projection)
        state, step = _clipped(g, activated(g, projected, state), projection_clip), g.add(step, 1)
        histories = (g.concat(1, past, g.unsqueeze(now, 1)) for past, now in ((states, state), (memories, memory)))
        return [g.less(step, g.size(steps, 1)), step, state, memory, *histories]

    x, projection, sequences = op.input("Input"), op.input("ProjWeight"), Ragged.of_input(g, op, "Input")
    projection.type.dims(2, "ProjWeight")
    bias = g.reshape(op.input("Bias"), [7 if peepholes else 4, g.size(projection)])  # The peepholes' weights come last.

    def in_order(rows: Value) -> Value:
        return take(g, rows, sequences.reversed_rows()) if reverse else rows

    steps = sequences.pad(in_order(g.add(x, g.vector(g.slice(bias, 0, 0, 4)))), largest(g, sequences.lengths, 1))
    firsts = []
    for slot, axis in (("H0", 1), ("C0", 0)):
        shape, given = g.integers([g.size(steps), g.size(projection, axis)]), op.optional(slot)
        firsts.append(g.expect(given, shape, slot) if given else g.expand(g.number(0, x.type.dtype), shape))
    carried = [g.number(0, INT64), *firsts, *(g.unsqueeze(first, 1) for first in firsts)]
    histories = g.loop(advance, carried, steps, op.input("Weight"), projection, bias)[3:]
    for slot, history in zip(("Projection", "Cell"), histories, strict=True):
        op.output(in_order(sequences.unpad(g.slice(history, 1, 1, TO_THE_END))), slot, op.lod("Input"))
