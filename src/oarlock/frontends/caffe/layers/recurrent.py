"""Recurrent layers. As in Caffe, the declared inputs fix the number of steps."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.caffe.broadcasting import same_shapes, with_axes
from oarlock.frontends.caffe.layer import Layer, imports
from oarlock.frontends.caffe.message import Message
from oarlock.ir import Value
from oarlock.ops import Emitter


@imports("LSTMUnit")
def lstm_unit(g: Emitter, layer: Layer) -> list[Value]:
    memory, sums, goes_on = layer.exactly(3)
    memory = g.expect(memory, [1, -1, -1], "the cell state")
    goes_on = with_axes(g, g.expect(goes_on, g.sizes(memory, 0, 2), "the sequence indicators"), 3)
    parts = [g.apply(ops.Section((2,)), sums, g.integers([-1] * 4), g.integers([number])) for number in range(4)]
    admitted, kept, shown = (g.elementwise("sigmoid", part) for part in parts[:3])
    remembered = same_shapes(g, "multiply", g.multiply(kept, goes_on), memory)
    memory = g.add(remembered, g.multiply(admitted, g.elementwise("tanh", parts[3])))
    return [memory, g.multiply(shown, g.elementwise("tanh", memory))]


@imports("LSTM")
def lstm(g: Emitter, layer: Layer) -> list[Value]:
    return _recur(g, layer, ops.Lstm(gates="ifoc", padded=True))


@imports("RNN")
def rnn(g: Emitter, layer: Layer) -> list[Value]:
    history, *lasts = _recur(g, layer, ops.SimpleRnn(padded=True))
    parameters = layer.parameters("recurrent_param")
    hidden = parameters.positive("num_output")
    outputs = _project(g, layer, parameters, "output_weight", history, hidden)
    return [g.elementwise("tanh", g.add(outputs, layer.bias([hidden], parameters, "output_bias"))), *lasts]


def _project(g: Emitter, layer: Layer, parameters: Message, role: str, x: Value, width: int) -> Value:
    weights = layer.weight(role, [width, layer.sizes(x)[-1]], parameters.message("weight_filler"), transposed=True)
    return g.apply(ops.MatMul(), x, weights)


def _recur(g: Emitter, layer: Layer, cell: ops.Recurrent) -> list[Value]:
    """The hidden state at every step, and then the last states if the layer exposes them."""
    parameters = layer.parameters("recurrent_param")
    parameters.ignore("debug_info")
    hidden, exposed = parameters.positive("num_output"), cell.state_count * parameters.get("expose_hidden", False)
    x, goes_on, *others = layer.exactly(2 + exposed, 3 + exposed)
    statics, firsts = others[: len(others) - exposed], others[len(others) - exposed :]
    x, width = g.apply(ops.Flatten(2), x), len(cell.gates) * hidden
    steps, streams = layer.declared_shape(x)[0], g.size_vector(x, 1)
    goes_on = g.expect(goes_on, g.sizes(x, 0, 2), "the sequence indicators")

    sums = g.add(_project(g, layer, parameters, "weight", x, width), layer.bias([width], parameters))
    for static in statics:
        rows = g.expect(g.apply(ops.Flatten(1), static), [streams, -1], "the static input")
        sums = g.add(sums, _project(g, layer, parameters, "static_weight", rows, width))
    weights = layer.weight("hidden_weight", [width, hidden], parameters.message("weight_filler"), transposed=True)

    states = (g.as_rows(g.expect(first, [1, streams, hidden], "a first state")) for first in firsts)
    results = g.apply_all(ops.Streams(cell, steps if isinstance(steps, int) else None), sums, goes_on, weights, *states)
    return [results[0], *(g.unsqueeze(last, 0) for last in results[cell.state_count :][:exposed])]
