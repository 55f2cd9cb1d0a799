"""A formula, or a cast, on operands of any dtype that broadcast in any way."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.frozen import Frozen
from oarlock.ir import (
    Shape,
    TensorType,
    every,
    product,
    select,
    surely,
)
from oarlock.jit import DTYPES, Int, Integer
from oarlock.kernels.formula import compute, is_number, operand, work_of
from oarlock.kernels.functions import DIVISIONS, has_function
from oarlock.kernels.lowering import lowers
from oarlock.kernels.strided import (
    Axis,
    broadcast_strides,
    by_lines_or_not,
    lined_axes,
    merged_axes,
    walk,
    walk_arguments,
)
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Argument, Plan
from oarlock.program.tensor import TensorRef


class Operand(Frozen):
    dtype: str
    varies: bool
    """Whether it is contiguous along a row. If not, it has one item for the whole row."""
    is_number: bool


def apply_formula(k: Kernel, formula: ops.Formula, terms: tuple[Operand, ...], dtype: str, /, alarm: Int) -> None:
    tensors = [k.next_items(name) for name in (*(term.dtype for term in terms), dtype)]
    with walk(k, tensors) as block, k.loop(block.rows) as row:
        *sources, y = (start + row * stride for start, stride in zip(block.starts, block.row_strides, strict=True))
        firsts = [operand(x[0], term.is_number) for x, term in zip(sources, terms, strict=True)]
        for column, count in k.vectors(block.columns):
            triples = zip(sources, terms, firsts, strict=True)
            operands = [x.load(column, count) if term.varies else first for x, term, first in triples]
            if isinstance(divisor := operands[-1], Integer) and any(x.op.function in DIVISIONS for x in formula.steps):
                k.alarm_if((divisor.equals(0) & k.first_lanes(count)).any(), alarm)
            y.store(column, compute(k, formula, operands, count), count)


def _is_computable(op: ops.Elementwise | ops.Cast, *inputs: TensorType) -> bool:
    if isinstance(op, ops.Cast):
        return op.dtype.name in DTYPES and inputs[0].dtype.name in DTYPES
    return has_function(op.function, inputs[-1].dtype)


@lowers(ops.Elementwise, ops.Cast, when=_is_computable, any_dtype=True)
def lower_elementwise(plan: Plan, op: ops.Elementwise | ops.Cast, *operands: TensorRef) -> None:
    *inputs, y = operands
    steps = () if isinstance(op, ops.Cast) else (ops.Step(op, tuple(range(len(inputs)))),)
    launch_formula(plan, ops.Formula(steps), inputs, y)


def launch_formula(plan: Plan, formula: ops.Formula, inputs: Sequence[TensorRef], y: TensorRef) -> None:
    """The kernel is compiled for the usual case, in which a size that the model leaves open doesn't broadcast."""
    shape = y.shape
    given = [(1,) * (y.rank - x.rank) + x.shape for x in inputs]
    usual = [tuple(1 if surely(size == 1) else whole for size, whole in zip(x, shape, strict=True)) for x in given]
    inner = next((axis for axis in reversed(range(y.rank)) if not surely(shape[axis] == 1)), None)
    varies = [inner is not None and not surely(sizes[inner] == 1) for sizes in usual]
    terms = tuple(Operand(x.dtype.name, varied, is_number(x.type)) for x, varied in zip(inputs, varies, strict=True))
    plan.may_lose_nan |= formula.narrows
    kernel = plan.compile(apply_formula, formula, terms, y.dtype.name)

    def launch(axes: Sequence[Axis], *pointers: Argument) -> None:
        blocks, arguments = walk_arguments(axes)
        vectors = product(axis.size for axis in axes[:-1]) * plan.vectors(axes[-1].size)
        plan.launch(kernel, blocks, vectors * (work_of(formula) + len(pointers)), plan.alarm, *pointers, *arguments)

    is_usual = every(a == b for sizes in zip(given, usual, strict=True) for a, b in zip(*sizes, strict=True))
    with plan.when(is_usual):
        strides = [broadcast_strides(sizes, shape) for sizes in (*usual, shape)]
        for by_lines in by_lines_or_not(plan, y):
            if by_lines:
                has_lines = [all(surely(sizes[axis] == shape[axis]) for axis in (0, 1)) for sizes in usual]
                reads = (x.reading() if has else x for x, has in zip(inputs, has_lines, strict=True))
                launch(lined_axes(shape, *strides), *reads, y.writing())
            else:
                launch(merged_axes(shape, *strides), *inputs, y)
    if not surely(is_usual):
        with plan.when(is_usual == 0):
            axes = merged_axes(shape, *(broadcast_strides(sizes, shape) for sizes in (*given, shape)))
            launch(_with_columns(axes, (*map(int, varies), 1)), *inputs, y)


def _with_columns(axes: list[Axis], strides: Shape) -> list[Axis]:
    """The same walk, with columns that have these strides. If its own don't, each of their items becomes a row."""
    fits = every(given == wanted for given, wanted in zip(axes[-1].strides, strides, strict=True))

    def either(chosen: Axis, otherwise: Axis) -> Axis:
        steps = zip(chosen.strides, otherwise.strides, strict=True)
        return Axis(select(fits, chosen.size, otherwise.size), tuple(select(fits, *pair) for pair in steps))

    *outer, rows, columns = axes
    return [
        *outer,
        either(rows._replace(size=1), rows),
        either(rows, columns),
        Axis(select(fits, columns.size, 1), strides),
    ]
