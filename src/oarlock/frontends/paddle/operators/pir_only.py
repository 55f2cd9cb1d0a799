"""Operators that arrived with PIR, and have no form in ProgramDesc."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.arrays import pick
from oarlock.ir import INT64
from oarlock.ops import Emitter, MatMul


@imports("shape64")
def shape64(g: Emitter, op: Operator) -> None:
    op.output(g.shape(op.input("Input")))


@imports("full_int_array")
def full_int_array(g: Emitter, op: Operator) -> None:
    op.output(g.cast(g.integers(op.ints("value")), op.dtype()))


@imports("arange")
def arange(g: Emitter, op: Operator) -> None:
    """As `range`, but the bounds are first cast to the result's dtype."""
    op.output(g.apply(ops.Range(), *(g.cast(op.input(slot), op.dtype()) for slot in ("Start", "End", "Step"))))


@imports("range_v2")
def range_v2(g: Emitter, op: Operator) -> None:
    """As `arange`, but the end is part of the range."""
    start, end, step = (g.cast(g.scalar(op.input(slot)), op.dtype()) for slot in ("Start", "End", "Step"))
    count = g.add(g.cast(g.divide(g.subtract(end, start), step), INT64), 1)
    op.output(g.add(start, g.multiply(g.cast(g.arange(count), op.dtype()), step)))


@imports("masked_fill")
def masked_fill(g: Emitter, op: Operator) -> None:
    x = op.input()
    op.output(g.where(op.input("Mask"), g.cast(op.input("Value"), x.type.dtype), x))


@imports("trunc_divide")
def trunc_divide(g: Emitter, op: Operator) -> None:
    op.output(g.elementwise("truncate_divide", op.input(), op.input("Y")))


@imports("baddbmm")
def baddbmm(g: Emitter, op: Operator) -> None:
    addend = g.affine(op.input("Input"), op.attribute("Beta", 1.0), 0)
    op.output(g.affine(g.apply(MatMul(), op.input(), op.input("Y")), op.attribute("Alpha", 1.0), addend))


@imports("linear_v2")
def linear(g: Emitter, op: Operator) -> None:
    weights = g.transpose(op.input("W"), [1, 0]) if op.attribute("transpose_weight", False) else op.input("W")
    op.output(g.add(g.apply(MatMul(), op.input(), weights), op.input("Bias")))


@imports("swiglu")
def swiglu(g: Emitter, op: Operator) -> None:
    gate, x = op.input(), op.optional("Y")
    if x is None:
        gate, x = (g.apply(ops.Section((-1,)), gate, g.integers([-1, -1]), g.integers([half])) for half in (0, 1))
    op.output(g.multiply(g.multiply(gate, g.elementwise("sigmoid", gate)), x))


@imports("slice_array_dense")
def slice_array_dense(g: Emitter, op: Operator) -> None:
    """As `read_from_array`, but the index may count from the end."""
    array, index = op.array(), g.cast(op.input("I"), INT64)
    from_end = g.add(index, g.apply(ops.ArrayLength(), array.value))
    index = g.where(g.less(index, 0), from_end, index)
    op.results[op.output_name()] = pick(g, ops.ArrayRead(), array, index)
