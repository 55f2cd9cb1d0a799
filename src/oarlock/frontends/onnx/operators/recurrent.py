"""Recurrent layers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.halves import in_float32
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter
from oarlock.ops.layers import recurrent_layer

_DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_USUAL_ACTIVATIONS = {"RNN": ("tanh",), "GRU": ("sigmoid", "tanh"), "LSTM": ("sigmoid", "tanh", "tanh")}


def _cell(node: Node, activations: Sequence[str]) -> ops.Recurrent:
    if unknown := set(activations) - set(ops.CELL_ACTIVATIONS):
        raise UnsupportedError(f"Oarlock's cells lack the activation {min(unknown)!r}")
    if node.type == "RNN":
        return ops.SimpleRnn(activation=activations[0])
    gate, candidate, *memory = activations
    if node.type == "GRU":
        resets_product = node.attribute("linear_before_reset", False)
        return ops.Gru(gates="urc", gate_activation=gate, activation=candidate, resets_product=resets_product)
    return ops.Lstm(
        gates="iofc", gate_activation=gate, activation=candidate, memory_activation=memory[0], peepholes=node.has(7)
    )


@imports("RNN", "GRU", "LSTM")
@in_float32
def recurrent(g: Emitter, node: Node) -> Results:
    node.ignore("hidden_size", "activation_alpha", "activation_beta")  # The activations that run have no settings.
    directions, batch_first = node.choice("direction", "forward", _DIRECTIONS), node.attribute("layout", False)
    usual = _USUAL_ACTIVATIONS[node.type]
    names = [name.lower() for name in node.texts("activations", usual * len(directions))]
    if len(names) < len(usual) * len(directions):
        raise ModelError(f"it needs {len(usual) * len(directions)} activations, but has {len(names)}")

    def in_time_order(x: Value) -> Value:
        return g.transpose(x, (1, 0, 2)) if batch_first else x

    x, given = in_time_order(node.input()), node.optional(4)
    lengths = g.cast(given, INT64) if given else g.expand(g.sizes(x, 0, 1), g.sizes(x, 1, 2))
    firsts = [in_time_order(first) if (first := node.optional(index)) else None for index in (5, 6)]
    results = []
    for side, reverse in enumerate(directions):
        cell = replace(_cell(node, names[side * len(usual) :][: len(usual)]), padded=True, reverse=reverse)
        results.append(_direction(g, node, cell, side, x, lengths, firsts[: cell.state_count]))
    history = g.concat(1, *(g.unsqueeze(result[0], 1) for result in results))
    lasts = zip(*(result[len(result) // 2 :] for result in results), strict=True)
    states = (in_time_order(g.concat(0, *(g.unsqueeze(last, 0) for last in state))) for state in lasts)
    return g.transpose(history, (2, 0, 1, 3)) if batch_first else history, *states


def _direction(
    g: Emitter, node: Node, cell: ops.Recurrent, side: int, x: Value, lengths: Value, firsts: Sequence[Value | None]
) -> Sequence[Value]:
    weights, zero = [g.take(node.input(index), side) for index in (1, 2)], g.number(0, x.type.dtype)
    given = node.optional(3)
    biases = g.reshape(g.take(given, side), [2, -1]) if given else g.expand(zero, [2, g.size(weights[1])])
    parameters, others = [*weights, g.take(biases, 0), g.take(biases, 1)], []
    if node.has(7):  # ONNX lists the output gate's before the forget gate's.
        others.append(g.take(g.reshape(g.take(node.input(7), side), [3, -1]), [0, 2, 1]))
    if node.attribute("input_forget", False):
        if cell != replace(cell, gate_activation="sigmoid"):  # type: ignore[call-arg]
            raise UnsupportedError("it couples the input and forget gates, which aren't sigmoids")
        parameters = [_coupled(g, parameter) for parameter in parameters]
        others = [g.multiply(g.take(peep, [0, 0, 2]), g.constant([[1], [-1], [1]], x.type.dtype)) for peep in others]
    if any(firsts):
        blank = g.expand(zero, [g.size(x, 1), g.size(weights[1], 1)])
        others += [g.take(first, side) if first else blank for first in firsts]
    results = recurrent_layer(g, cell, x, lengths, parameters, others)
    if not node.has(4) or not any(firsts):
        return results
    is_empty = g.unsqueeze(g.equal(lengths, 0), 1)  # Such a sequence ends in zeros, whatever it starts with.
    return *results[: cell.state_count], *(g.where(is_empty, 0, last) for last in results[cell.state_count :])


def _coupled(g: Emitter, parameter: Value) -> Value:
    """The forget gate is what the input gate leaves, which is the sigmoid of the opposite sum."""
    gates = g.take(g.reshape(parameter, [4, -1]), [0, 1, 0, 3])
    return g.reshape(g.multiply(gates, g.constant([[1], [1], [-1], [1]], gates.type.dtype)), g.shape(parameter))
