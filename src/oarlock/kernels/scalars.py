"""Kernels for integers and truth values, where there is no NumPy to leave them to. They take one item at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from typing import Any

from oarlock import ops
from oarlock.ir import INT32, INT64, Node, TensorType
from oarlock.jit import Bool, Float, Floats, Int, Ints, Routine, Target, maths
from oarlock.jit.memory import Bytes, Flags, Pointer, ShortInts
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.formula import FUNCTIONS
from oarlock.kernels.kernel import Kernel
from oarlock.kernels.lowering import Bind, Site, lowering_of
from oarlock.kernels.strided import broadcast_strides, merged_axes, walk, walk_arguments

_POINTERS: dict[str, type[Pointer]] = {
    "float32": Floats,
    "int64": Ints,
    "int32": ShortInts,
    "uint8": Bytes,
    "bool": Flags,
}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **{name: FUNCTIONS[name] for name in ("add", "subtract", "multiply", "not_equal")},
    **{name: FUNCTIONS[name] for name in ("less", "less_equal", "greater", "greater_equal")},
    "equal": Int.equals,
    "maximum": Int.at_least,
    "minimum": Int.at_most,
    "negative": lambda x: 0 - x,
}
_ON_TRUTH_VALUES = ("logical_not", "logical_and", "logical_or")
_BY_KIND: dict[str, Container[str]] = {"f": FUNCTIONS, "i": _ON_INTEGERS, "u": _ON_INTEGERS, "b": _ON_TRUTH_VALUES}
_MOVERS = ops.Transpose | ops.Slice | ops.Concat | ops.Expand | ops.Tile | ops.Gather


def compute_items(k: Kernel, formula: ops.Formula, dtypes: tuple[str, ...], /) -> None:
    """The last dtype is the result's, which the formula's is converted to."""

    def call(op: ops.Elementwise, operands: list[Any]) -> Any:
        if op.function == "where":
            return k.select(*operands)
        if op.function == "power":
            return maths.exp(maths.log(operands[0]) * operands[1])
        return (_ON_INTEGERS if isinstance(operands[0], Int) else FUNCTIONS)[op.function](*operands)

    tensors: list[Any] = [k.next_pointer(_POINTERS[dtype]) for dtype in dtypes]
    with walk(k, tensors) as block, k.loop(block.rows) as row, k.loop(block.columns) as column:
        steps = zip(block.starts, block.row_strides, block.column_strides, strict=True)
        *sources, y = (start + (row * down + column * across) for start, down, across in steps)
        y[0] = _converted(k, formula.apply([x[0] for x in sources], call), dtypes[-1])


def _converted(k: Kernel, item: Bool | Int | Float, dtype: str) -> Any:
    number = k.select(item, k.integer(1), k.integer(0)) if isinstance(item, Bool) else item
    if dtype == "bool":
        return ~number.equals(0)
    if dtype == "float32":
        return number.to_float() if isinstance(number, Int) else number
    return number.to_int() if isinstance(number, Float) else number


def lower_without_numpy(node: Node, target: Target, kernels: list[Routine]) -> Bind | None:
    """For a node that `lower` has left."""
    op, inputs, outputs = node.op, [value.type for value in node.inputs], [value.type for value in node.outputs]
    if not inputs or any(x.dtype.name not in _POINTERS or x.known_shape is None for x in inputs + outputs):
        return None
    site = Site(op, inputs, outputs, target, kernels)
    if isinstance(op, _MOVERS) and inputs[0].dtype in (INT32, INT64) and (lowering := lowering_of(op)):
        return lowering(site)
    if (formula := _formula_of(site)) is None:
        return None
    kernel = site.compile(compute_items, formula, tuple(x.dtype.name for x in inputs + outputs))

    def bind(plan: Plan, *operands: Operand) -> None:
        shape = operands[-1].shape
        axes = merged_axes(shape, *(broadcast_strides(x.shape, len(shape)) for x in operands))
        blocks, arguments = walk_arguments(axes)
        work = math.prod(shape) * (len(formula.steps) + len(operands))
        plan.launch(kernel, blocks, work, *(x.at() for x in operands), *arguments)

    return bind


def _formula_of(site: Site[object]) -> ops.Formula | None:
    match op := site.op:
        case ops.Cast():
            return ops.Formula()
        case ops.Fused(head=None):
            return op.formula
        case ops.Elementwise() if _has_form(op.function, site.inputs):
            return ops.Formula((ops.Step(op, tuple(range(len(site.inputs)))),))
    return None


def _has_form(function: str, operands: Sequence[TensorType]) -> bool:
    if function == "power":  # Only a fractional one is sure to have no result for a negative base.
        return operands[1].value is not None and bool((operands[1].value % 1 > 0).all())
    return function == "where" or function in _BY_KIND[operands[0].dtype.kind]
