"""Lowers a `Fused` node: its head with an epilogue, or a formula alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock import ops
from oarlock.ir import (
    BOOL,
    FLOAT32,
    INT8,
    Dim,
    Node,
    Shape,
    TensorType,
    every,
    product,
    surely,
)
from oarlock.kernels.elementwise import launch_formula
from oarlock.kernels.formula import Epilogue, Tail, Term, is_number, work_of
from oarlock.kernels.functions import has_function
from oarlock.kernels.lowering import find_lowering, is_ranked, lowers
from oarlock.ops import Spread
from oarlock.program.plan import Defer, Plan
from oarlock.program.tensor import TensorRef

CHEAP_EPILOGUE = 8
"""Vector instructions, which are lost in the head's own."""
LARGEST_MODERATE = 1e6
_PLAIN = {"widen", "add", "subtract", "multiply", "maximum", "minimum", "prelu", "round_half_even"}


def is_fusable(node: Node) -> bool:
    """Whether a node can be a step of a formula, or the head of one."""
    if not node.inputs or not is_ranked(node):
        return False
    if isinstance(node.op, ops.Elementwise):
        wanted = BOOL if node.op.function.startswith("logical_") else INT8 if node.op.function == "widen" else FLOAT32
        return node.inputs[-1].type.dtype == wanted and has_function(node.op.function, wanted)
    lowering = find_lowering(node.op, [value.type for value in node.inputs])
    return lowering is not None and lowering.takes_epilogue


def _has_kernel(op: ops.Fused, *inputs: TensorType) -> bool:
    return op.head is None or find_lowering(op.head, list(inputs[: op.head_arity])) is not None


@lowers(ops.Fused, when=_has_kernel, any_dtype=True)
def lower_fused(plan: Plan, op: ops.Fused, *operands: TensorRef) -> None:
    *inputs, y = operands
    if op.head is None:
        launch_formula(plan, op.formula, inputs, y)
        return
    own, others = inputs[: op.head_arity], inputs[op.head_arity :]
    (result,), lowering = op.head.result_types([x.type for x in own]), find_lowering(op.head, [x.type for x in own])
    assert lowering
    pairs = [(x, ops.spread_of(x.shape, y.shape) or Spread.WHOLE) for x in others]
    terms = tuple(Term(x.dtype.name, spread, is_number(x.type)) for x, spread in pairs)
    is_finite = op.formula.narrows and _is_surely_finite(op.formula, inputs)
    plan.may_lose_nan |= op.formula.narrows and not is_finite
    fits = every([_covers(result.shape, y.shape, Spread.WHOLE), *(_covers(x.shape, y.shape, how) for x, how in pairs)])
    with plan.when(fits):
        arguments = tuple(x.reading() if spread is Spread.WHOLE else x.at() for x, spread in pairs)
        tail = Tail(Epilogue(op.formula, terms, is_finite), arguments)
        lowering.function(plan, op.head, *own, y.viewed(TensorType(y.dtype, result.shape)), tail)
    if (work := work_of(op.formula)) > CHEAP_EPILOGUE:
        plan.add_work(work * product(y.shape[:-1]) * plan.vectors(product(y.shape[-1:])) // plan.threads)
    if not surely(fits):  # A size that the model leaves open may turn out to be 1, and broadcast.
        with plan.when(fits == 0, Defer.KERNELS):
            unfinished = plan.allocate(FLOAT32, *result.shape)
            lowering.function(plan, op.head, *own, unfinished, Tail())
            launch_formula(plan, op.formula, [unfinished, *others], y)


def _is_surely_finite(formula: ops.Formula, operands: Sequence[TensorRef]) -> bool:
    """It is if integers only meet moderate constants, in plain arithmetic."""
    floats = (x.type.value for x in operands if x.dtype.kind == "f")
    are_moderate = all(x is not None and (np.abs(x) < LARGEST_MODERATE).all() for x in floats)
    return are_moderate and all(step.op.function in _PLAIN for step in formula.steps[:-1])


def _covers(shape: Shape, result: Shape, spread: Spread) -> Dim:
    padded = (1,) * (len(result) - len(shape)) + shape
    axes = range(len(result))[{Spread.SCALAR: slice(0), Spread.COLUMNS: slice(-1, None)}.get(spread, slice(None))]
    return every(padded[axis] == result[axis] for axis in axes)
