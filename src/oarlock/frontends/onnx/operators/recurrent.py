"""Recurrent layers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.onnx.halves import in_float32
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.unusual_cells import Cell, activations_of
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.layers import recurrent_layer

_DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_USUAL_ACTIVATIONS = {"RNN": ("tanh",), "GRU": ("sigmoid", "tanh"), "LSTM": ("sigmoid", "tanh", "tanh")}


@imports("RNN", "GRU", "LSTM")
@in_float32
def recurrent(g: Emitter, node: Node) -> Results:
    node.ignore("hidden_size")
    directions, batch_first = node.choice("direction", "forward", _DIRECTIONS), node.attribute("layout", False)

    def in_time_order(x: Value) -> Value:
        return g.transpose(x, (1, 0, 2)) if batch_first else x

    x, given = in_time_order(node.input()), node.optional(4)
    lengths = g.cast(given, INT64) if given else g.expand(g.sizes(x, 0, 1), g.sizes(x, 1, 2))
    stated = [in_time_order(first) if (first := node.optional(index)) else None for index in (5, 6)]
    firsts = stated[: 1 + (node.type == "LSTM")]
    results = [_direction(g, node, directions, side, x, lengths, firsts) for side in range(len(directions))]
    histories, *lasts = zip(*results, strict=True)
    states = [g.concat(0, *(g.unsqueeze(last, 0) for last in sides)) for sides in lasts]
    if given and any(firsts):  # An empty sequence ends in zeros, whatever it starts with.
        states = [g.where(g.unsqueeze(g.equal(lengths, 0), 1), 0, state) for state in states]
    history = g.concat(1, *(g.unsqueeze(side, 1) for side in histories))
    return g.transpose(history, (2, 0, 1, 3)) if batch_first else history, *map(in_time_order, states)


def _direction(
    g: Emitter,
    node: Node,
    directions: Sequence[bool],
    side: int,
    x: Value,
    lengths: Value,
    stated: Sequence[Value | None],
) -> Sequence[Value]:
    """The hidden state at every step, and then each last state."""
    usual = _USUAL_ACTIVATIONS[node.type]
    names = [name.lower() for name in node.texts("activations", usual * len(directions))]
    if len(names) < len(usual) * len(directions):
        raise ModelError(f"it needs {len(usual) * len(directions)} activations, but has {len(names)}")
    own, activations = slice(side * len(usual), (side + 1) * len(usual)), activations_of(g, node, names)

    weights, zero = [g.take(node.input(index), side) for index in (1, 2)], g.number(0, x.type.dtype)
    biases = g.reshape(g.take(node.input(3), side), [2, -1]) if node.has(3) else g.expand(zero, [2, g.size(weights[1])])
    parameters = [*weights, g.take(biases, 0), g.take(biases, 1)]
    # ONNX lists the output gate's before the forget gate's.
    peepholes = g.take(g.reshape(g.take(node.input(7), side), [3, -1]), [0, 2, 1]) if node.has(7) else None
    blank = g.expand(zero, [g.size(x, 1), g.size(weights[1], 1)])
    firsts = [g.take(first, side) if first else blank for first in stated]
    if not (cell := _core_cell(node, names[own])):
        return Cell(g, node, activations[own], parameters, peepholes).run(x, lengths, firsts, directions[side])
    others = [*([peepholes] if peepholes else []), *(firsts if any(stated) else [])]
    results = recurrent_layer(g, replace(cell, padded=True, reverse=directions[side]), x, lengths, parameters, others)
    return results[0], *results[cell.state_count :]


def _core_cell(node: Node, activations: Sequence[str]) -> ops.Recurrent | None:
    if node.has("clip") or node.attribute("input_forget", False) or set(activations) - set(ops.CELL_ACTIVATIONS):
        return None
    if node.type == "RNN":
        return ops.SimpleRnn(activation=activations[0])
    gate, candidate, *memory = activations
    if node.type == "GRU":
        resets_product = node.attribute("linear_before_reset", False)
        return ops.Gru(gates="urc", gate_activation=gate, activation=candidate, resets_product=resets_product)
    return ops.Lstm(
        gates="iofc", gate_activation=gate, activation=candidate, memory_activation=memory[0], peepholes=node.has(7)
    )
