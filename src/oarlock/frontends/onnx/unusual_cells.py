"""Recurrent cells that the core lacks, as loops: with other activations, a clip, or coupled gates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.frontends.onnx.control_flow import Iteration, repeat
from oarlock.frontends.onnx.node import Node, Tensor
from oarlock.ir import Value
from oarlock.ops import Emitter
from oarlock.ops.compositions import curves

Activation: TypeAlias = Callable[[Value], Value]

_ACTIVATIONS: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {
    "relu": (Emitter.relu, ()),
    "tanh": (lambda g, x: g.elementwise("tanh", x), ()),
    "sigmoid": (lambda g, x: g.elementwise("sigmoid", x), ()),
    "affine": (Emitter.affine, (1, 0)),
    "leakyrelu": (lambda g, x, alpha: g.elementwise("prelu", x, alpha), (0.01,)),
    "thresholdedrelu": (lambda g, x, alpha: g.where(g.less(alpha, x), x, 0), (1,)),
    "scaledtanh": (lambda g, x, alpha, beta: g.affine(g.elementwise("tanh", g.affine(x, beta)), alpha), (1, 1)),
    "hardsigmoid": (lambda g, x, alpha, beta: g.clip(g.affine(x, alpha, beta), 0, 1), (0.2, 0.5)),
    "elu": (curves.elu, (1,)),
    "softsign": (lambda g, x: g.divide(x, g.add(g.elementwise("abs", x), 1)), ()),
    "softplus": (curves.softplus, ()),
}
"""Each with the defaults of the alpha and the beta that it takes."""


def activations_of(g: Emitter, node: Node, names: Sequence[str]) -> list[Activation]:
    """Those that have an alpha or a beta take the next of the node's."""
    stated = [iter(node.floats(f"activation_{name}")) for name in ("alpha", "beta")]
    activations: list[Activation] = []
    for name in names:
        if name not in _ACTIVATIONS:
            raise UnsupportedError(f"Oarlock doesn't know the activation {name!r}")
        function, defaults = _ACTIVATIONS[name]
        settings = [next(numbers, default) for numbers, default in zip(stated, defaults, strict=False)]
        activations.append(partial(_activated, g, function, settings))
    return activations


def _activated(g: Emitter, function: Callable[..., Value], settings: Sequence[float], x: Value) -> Value:
    return function(g, x, *settings)


class Cell(NamedTuple):
    g: Emitter
    node: Node
    activations: Sequence[Activation]
    parameters: Sequence[Value]
    """The input's and the state's weights, and their biases."""
    peepholes: Value | None
    """A row each for the input, the forget and the output gate."""

    def run(self, x: Value, lengths: Value, firsts: Sequence[Value], reverse: bool) -> list[Value]:
        """The hidden state at every step, and then each last state."""
        g, count = self.g, self.g.size(x)
        projected = self._product(x, self.parameters[0], self.parameters[2])

        def step(number: Value, state: Sequence[Tensor]) -> Iteration:
            time, olds = g.subtract(g.add(count, -1), number) if reverse else number, [old.value for old in state]
            news, runs = self._next(g.take(projected, time), *olds), g.unsqueeze(g.less(time, lengths), 1)
            kept = [Tensor(g.where(runs, new, old)) for new, old in zip(news, olds, strict=True)]
            return Iteration(g.less(g.add(number, 1), count), kept, [Tensor(g.where(runs, news[0], 0))])

        *lasts, history = (y.value for y in repeat(g, g.less(0, count), step, list(map(Tensor, firsts))))
        history = g.reshape(history, [count, g.shape(firsts[0])])
        return [g.take(history, g.subtract(g.add(count, -1), g.arange(count))) if reverse else history, *lasts]

    def _product(self, x: Value, weights: Value, bias: Value) -> Value:
        return self.g.add(self.g.apply(ops.MatMul(), x, self.g.transpose(weights, (1, 0))), bias)

    def _gates(self, sums: Value, count: int) -> list[Value]:
        return [self.g.take(self.g.apply(ops.Unflatten(1, (count, -1)), sums), gate, 1) for gate in range(count)]

    def _activate(self, number: int, x: Value) -> Value:
        if self.node.has("clip"):
            x = self.g.clip(x, -self.node.required("clip", float), self.node.required("clip", float))
        return self.activations[number](x)

    def _next(self, x: Value, hidden: Value, *memory: Value) -> list[Value]:
        recalled = self._product(hidden, self.parameters[1], self.parameters[3])
        if self.node.type == "GRU":
            return [self._next_of_gru(x, recalled, hidden)]
        sums = self.g.add(x, recalled)
        return self._next_of_lstm(sums, *memory) if memory else [self._activate(0, sums)]

    def _next_of_gru(self, x: Value, recalled: Value, hidden: Value) -> Value:
        g, given, own = self.g, self._gates(x, 3), self._gates(recalled, 3)
        update, reset = (self._activate(0, g.add(given[gate], own[gate])) for gate in (0, 1))
        if self.node.attribute("linear_before_reset", False):
            recalled = g.multiply(reset, own[2])
        else:
            recalled = self._gates(self._product(g.multiply(reset, hidden), *self.parameters[1::2]), 3)[2]
        candidate = self._activate(1, g.add(given[2], recalled))
        return g.add(candidate, g.multiply(update, g.subtract(hidden, candidate)))

    def _next_of_lstm(self, sums: Value, memory: Value) -> list[Value]:
        g, (admitted, shown, kept, candidate) = self.g, self._gates(sums, 4)

        def gate(x: Value, row: int, seen: Value) -> Value:
            return self._activate(0, g.add(x, g.multiply(g.take(self.peepholes, row), seen)) if self.peepholes else x)

        admitted = gate(admitted, 0, memory)
        kept = g.subtract(1, admitted) if self.node.attribute("input_forget", False) else gate(kept, 1, memory)
        memory = g.add(g.multiply(kept, memory), g.multiply(admitted, self._activate(1, candidate)))
        return [g.multiply(gate(shown, 2, memory), self.activations[2](memory)), memory]
