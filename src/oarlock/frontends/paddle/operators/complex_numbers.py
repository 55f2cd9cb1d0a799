"""Operators that make complex tensors, and take them apart."""

from __future__ import annotations

from oarlock.frontends.paddle.complex_tensors import conjugate, join, parts
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.activations import activation
from oarlock.ir import Value
from oarlock.ops import Emitter


@activation("real", "imag")
def part(g: Emitter, op: Operator, x: Value) -> Value:
    return parts(g, x)[op.type == "imag"]


@activation("conj")
def conj(g: Emitter, op: Operator, x: Value) -> Value:
    return conjugate(g, x)


@activation("angle")
def angle(g: Emitter, op: Operator, x: Value) -> Value:
    real, imaginary = parts(g, x)
    if x.type.dtype.kind != "c":
        real = g.add(real, 0)  # -0.0 isn't negative.
    return g.elementwise("atan2", imaginary, real)


@imports("complex")
def complex_(g: Emitter, op: Operator) -> None:
    real, imaginary = op.input(), op.input("Y")
    op.output(join(g, g.expand(real, g.shape(imaginary)), g.expand(imaginary, g.shape(real))))


@activation("as_complex")
def as_complex(g: Emitter, op: Operator, x: Value) -> Value:
    pairs = g.expect(x, [*[-1] * x.type.axis(-1), 2], "X")
    return join(g, g.take(pairs, 0, -1), g.take(pairs, 1, -1))


@activation("as_real")
def as_real(g: Emitter, op: Operator, x: Value) -> Value:
    return g.concat(-1, *(g.unsqueeze(part, -1) for part in parts(g, x)))
