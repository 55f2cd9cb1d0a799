"""Finds the layers that exporters spell out in arithmetic: layer norm and GELU."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from oarlock import ops
from oarlock.ir import FLOAT32, Graph, Node, Op, Value
from oarlock.ir.patterns import made_by, match_operator, number_beside, operands_of
from oarlock.passes.rewriter import Rewriter

_DEVIATION = ("sqrt", ("add", "variance", "epsilon"))
_NORMALIZED = ("divide", "centred", _DEVIATION), ("multiply", "centred", ("divide", 1, _DEVIATION))
_ADD, _SUBTRACT, _MULTIPLY = map(ops.Elementwise, ("add", "subtract", "multiply"))
_CURVES = ops.Elementwise("erf"), ops.Elementwise("tanh")


def find_layers(graph: Graph) -> Graph:
    has_any = any(node.op in (ops.Elementwise("sqrt"), *_CURVES) for node in graph.nodes)
    return _Finder(graph).run() if has_any else graph


class _Finder(Rewriter):
    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        is_step = isinstance(node.op, ops.Elementwise) and node.outputs[0].type.dtype == FLOAT32
        found = is_step and (self._layer_norm(node.op, inputs) or self._gelu(node.op, inputs))
        return [found] if found else super().rewrite(node, inputs)

    def _layer_norm(self, op: Op, inputs: list[Value]) -> Value | None:
        if not (found := next(filter(None, (match_operator(op, inputs, x) for x in _NORMALIZED)), None)):
            return None
        centred, epsilon = found["centred"], number_beside(found["epsilon"], found["centred"])
        terms, squares = operands_of(centred, _SUBTRACT), _averaged(found["variance"])
        if epsilon is None or not terms or _averaged(terms[1]) is not terms[0] or not squares:
            return None
        is_variance = operands_of(squares, _MULTIPLY) == (centred, centred)
        return self.g.apply(ops.LayerNorm(epsilon), terms[0]) if is_variance else None

    def _gelu(self, op: Op, inputs: list[Value]) -> Value | None:
        """`x * (curve + 1) * 0.5` in any order. As `x * (curve * 0.5 + 0.5)`, it takes one instruction fewer."""
        for inner, outer in itertools.permutations(inputs) if op == _MULTIPLY else ():
            factors = operands_of(inner, _MULTIPLY)
            for x, half, gate in itertools.permutations((*factors, outer)) if factors else ():
                if number_beside(half, gate) == 0.5 and (curve := _raised_curve(gate)):
                    return self.g.multiply(x, self.g.affine(curve, 0.5, 0.5))
        return None


def _averaged(mean: Value) -> Value | None:
    """The tensor whose rows these are the means of."""
    if not (made := made_by(mean, ops.Reduce)):
        return None
    op, (x,) = made
    is_mean = op.kind == "mean" and op.keep_dims and x.type.known_shape
    return x if is_mean and op.reduced_axes(x.type) == (x.type.rank - 1,) else None


def _raised_curve(gate: Value) -> Value | None:
    """The curve in `curve + 1`."""
    for curve, one in itertools.permutations(operands_of(gate, _ADD), 2):
        if curve.producer and curve.producer.op in _CURVES and number_beside(one, curve) == 1:
            return curve
    return None
