"""Recurrent layers, and single steps of them."""

from __future__ import annotations

from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.ragged import vector
from oarlock.ir import Value
from oarlock.ops import CELL_ACTIVATIONS, Emitter
from oarlock.ops.compositions.layers import recurrent_layer

ACTIVATIONS = {"": "identity", "sigmoid_v2": "sigmoid", "tanh_v2": "tanh"} | {name: name for name in CELL_ACTIVATIONS}
NUMBERED_ACTIVATIONS = dict(enumerate(("identity", "sigmoid", "tanh", "relu")))
MODES: dict[str, ops.Recurrent] = {
    "LSTM": ops.Lstm(gates="ifco", padded=True),
    "GRU": ops.Gru(gates="ruc", padded=True, resets_product=True),
    "RNN_TANH": ops.SimpleRnn(padded=True),
    "RNN_RELU": ops.SimpleRnn(padded=True, activation="relu"),
}


def activated(g: Emitter, function: str, x: Value) -> Value:
    return x if function == "identity" else g.relu(x) if function == "relu" else g.elementwise(function, x)


def _offsets(op: Operator) -> Value:
    if len(op.lod("Input")) > 1:
        raise UnsupportedError("the input has more than one level of LoD")
    return op.offsets("Input")


def _blocks(g: Emitter, x: Value, count: int) -> list[Value]:
    """The columns of a matrix, in equal parts."""
    width = g.elementwise("floor_divide", g.sizes(x, 1, 2), count)
    stacked = g.reshape(x, [g.sizes(x, 0, 1), count, width])
    return [g.apply(ops.Squeeze((1,)), g.slice(stacked, 1, index, index + 1)) for index in range(count)]


@imports("lstm")
def lstm(g: Emitter, op: Operator) -> None:
    cell = ops.Lstm(
        gates="cifo",
        reverse=op.attribute("is_reverse", False),
        peepholes=op.attribute("use_peepholes", True),
        gate_activation=op.choice("gate_activation", "sigmoid", ACTIVATIONS),
        activation=op.choice("candidate_activation", "tanh", ACTIVATIONS),
        memory_activation=op.choice("cell_activation", "tanh", ACTIVATIONS),
    )
    bias = g.reshape(op.input("Bias"), [4 + cell.vectors, -1])  # The peepholes' weights follow the gates' biases.
    x = g.add(op.input("Input"), g.reshape(g.slice(bias, 0, 0, 4), [-1]))
    peepholes = [g.slice(bias, 0, 4, 7)] if cell.peepholes else []
    firsts = [*op.inputs("H0"), *op.inputs("C0")]
    hidden, memory, *_ = g.apply_all(cell, x, _offsets(op), op.input("Weight"), *peepholes, *firsts)
    op.output(hidden, "Hidden", op.lod("Input"))
    op.output(memory, "Cell", op.lod("Input"))


def _gru_operands(g: Emitter, op: Operator) -> tuple[Value, Value, Value]:
    """The biased input, the gates' weights and the candidate's."""
    x, weights = op.input("Input"), op.input("Weight")
    if bias := op.optional("Bias"):
        x = g.add(x, g.reshape(bias, g.sizes(weights, 1)))
    # The tensor is declared [H, 3H], but holds an [H, 2H] matrix and then an [H, H] one.
    hidden, blocks = g.sizes(weights, 0, 1), g.reshape(weights, [3, -1])
    gates, candidate = (g.reshape(g.slice(blocks, 0, *rows), [hidden, -1]) for rows in ((0, 2), (2, 3)))
    return x, gates, candidate


@imports("gru")
def gru(g: Emitter, op: Operator) -> None:
    x, gates, candidate = _gru_operands(g, op)
    cell = ops.Gru(
        gates="urc",
        reverse=op.attribute("is_reverse", False),
        gate_activation=op.choice("gate_activation", "sigmoid", ACTIVATIONS),
        activation=op.choice("activation", "tanh", ACTIVATIONS),
        update_keeps_state=op.attribute("origin_mode", False),
    )
    hidden, _ = g.apply_all(cell, x, _offsets(op), g.concat(1, gates, candidate), *op.inputs("H0"))
    op.output(hidden, "Hidden", op.lod("Input"))


@imports("gru_unit")
def gru_unit(g: Emitter, op: Operator) -> None:
    def activate(name: str, default: int, given: Value, state: Value, weights: Value) -> Value:
        if (function := NUMBERED_ACTIVATIONS.get(code := op.attribute(name, default))) is None:
            raise UnsupportedError(f"{name} is number {code}")
        x = g.apply(ops.Elementwise("add", broadcasts=False), g.apply(ops.MatMul(), state, weights), given)
        return activated(g, function, x)

    (x, gate_weights, candidate_weights), previous = _gru_operands(g, op), op.input("HiddenPrev")
    *for_gates, for_candidate = _blocks(g, x, 3)
    gates = activate("gate_activation", 1, g.concat(1, *for_gates), previous, gate_weights)
    update, reset = _blocks(g, gates, 2)
    recalled = g.multiply(reset, previous)
    candidate = activate("activation", 2, for_candidate, recalled, candidate_weights)
    start, end = (candidate, previous) if op.attribute("origin_mode", False) else (previous, candidate)
    op.output(g.add(start, g.multiply(update, g.subtract(end, start))), "Hidden")
    op.output(g.concat(1, gates, candidate), "Gate")
    op.output(recalled, "ResetHiddenPrev")


@imports("lstm_unit")
def lstm_unit(g: Emitter, op: Operator) -> None:
    admitted, kept, shown, candidate = _blocks(g, op.input(), 4)
    kept = g.elementwise("sigmoid", g.add(kept, op.attribute("forget_bias", 0.0)))
    old = g.apply(ops.Elementwise("multiply", broadcasts=False), kept, op.input("C_prev"))
    memory = g.add(old, g.multiply(g.elementwise("sigmoid", admitted), g.elementwise("tanh", candidate)))
    op.output(memory, "C")
    op.output(g.multiply(g.elementwise("sigmoid", shown), g.elementwise("tanh", memory)), "H")


@imports("rnn")
def rnn(g: Emitter, op: Operator) -> None:
    op.ignore("dropout_prob", "seed", "input_size", "hidden_size", "DropoutState", "DropoutStateIn")
    x, firsts, stored = op.input("Input"), op.some_inputs("PreState"), op.some_inputs("WeightList")
    cell, directions = op.choice("mode", "LSTM", MODES), 1 + op.attribute("is_bidirec", False)
    count = op.attribute("num_layers", 1) * directions
    if len(stored) != 4 * count or len(firsts) != cell.state_count:
        raise ModelError(
            f"expected {4 * count} weights and {cell.state_count} states, not {len(stored)} and {len(firsts)}"
        )
    given = op.optional("SequenceLength")
    lengths = vector(g, given) if given else g.expand(g.sizes(x, 0, 1), g.sizes(x, 1, 2))
    firsts = [g.reshape(first, [count, g.sizes(first, 1)]) for first in firsts]
    lasts = []
    for layer in range(0, count, directions):
        outputs = []
        for index in range(layer, layer + directions):
            # All the pairs of matrices come first, and then all the pairs of biases.
            parameters = [stored[start + 2 * index + side] for start in (0, 2 * count) for side in (0, 1)]
            states = [g.apply(ops.Squeeze((0,)), g.slice(first, 0, index, index + 1)) for first in firsts]
            results = recurrent_layer(g, replace(cell, reverse=index > layer), x, lengths, parameters, states)
            outputs.append(results[0])
            lasts.append([g.unsqueeze(last, 0) for last in results[cell.state_count :]])
        x = g.concat(2, *outputs) if directions > 1 else outputs[0]
    op.output(x)
    if op.has("State"):
        op.outputs([g.concat(0, *state) for state in zip(*lasts, strict=True)], "State")
