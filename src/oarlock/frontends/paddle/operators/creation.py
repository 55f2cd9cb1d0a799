"""Operators that make tensors from numbers."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import INT64, DType, Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import diagonals, positions


def fill_value(g: Emitter, op: Operator, dtype: DType, name: str = "value") -> Value:
    """A scalar from a tensor, or else from an attribute."""
    op.ignore(name, "str_value")
    if tensor := op.optional("ValueTensor") or op.referenced(name):
        return g.cast(g.reshape(tensor, []), dtype)
    if text := op.attribute("str_value", ""):  # It has all the digits that the float attribute lacks.
        try:
            is_exact = text.lstrip("-").isdecimal() and op.before(releases.INEXACT_FILLS)
            return (
                g.number(int(text) if is_exact else float(text), dtype)
                if dtype.kind != "c"
                else g.constant(complex(text), dtype)
            )
        except ValueError:
            raise ModelError(f"str_value is {text!r}, not a number") from None
    numbers = op.numbers(name, (0,)) if dtype.kind == "c" else op.floats(name, (0,))
    if len(numbers) != 1:
        raise ModelError(f"{name} must be one number, but is {list(numbers)}")
    return g.number(numbers[0], dtype)


def listed_values(g: Emitter, op: Operator, dtype: DType) -> Value:
    """The vector in whichever of the attributes for each dtype is filled."""
    read = op.numbers if dtype.kind == "c" else op.floats
    lists = [read(f"{kind}values") for kind in ("", "bool_", "fp16_", "fp32_", "fp64_", "int32_", "int64_")]
    return g.constant(np.array(max(lists, key=len)).astype(dtype))


@imports("fill_constant", "empty")
def fill_constant(g: Emitter, op: Operator) -> None:
    op.output(g.expand(fill_value(g, op, op.dtype()), op.integers("ShapeTensor", "ShapeTensorList", "shape")))


def batch_shape(g: Emitter, op: Operator) -> list[Value | int]:
    """The stated shape, with one size taken from `Input`."""
    x, source, target = op.input("Input"), op.attribute("input_dim_idx", 0), op.attribute("output_dim_idx", 0)
    sizes: list[Value | int] = list(op.ints("shape"))
    if not 0 <= target < len(sizes):
        raise ModelError(f"the shape {sizes} has no axis {target}")
    if source == 0 and op.lod("Input"):  # A batch of sequences counts those, not its rows.
        sizes[target] = g.add(g.shape(op.offsets("Input")), -1)
    else:
        sizes[target] = g.size(x, source)
    return sizes


@imports("fill_constant_batch_size_like")
def fill_constant_batch_size_like(g: Emitter, op: Operator) -> None:
    op.output(g.expand(fill_value(g, op, op.dtype()), batch_shape(g, op)))


@imports("fill_any_like", "fill_zeros_like", "fill_any")
def fill_any_like(g: Emitter, op: Operator) -> None:
    x = op.input()
    dtype = x.type.dtype if op.attribute("dtype", -1) == -1 else op.dtype()
    op.output(g.expand(fill_value(g, op, dtype), g.shape(x)), lod=op.lod())


@imports("diag")
def diag(g: Emitter, op: Operator) -> None:
    vector = op.input("Diagonal")
    vector.type.dims(1, "Diagonal")
    op.output(g.where(g.equal(diagonals(g, *[g.shape(vector)] * 2), 0), vector, 0))


@imports("assign_value")
def assign_value(g: Emitter, op: Operator) -> None:
    op.output(g.reshape(listed_values(g, op, op.dtype()), op.ints("shape")))


@imports("range")
def range_(g: Emitter, op: Operator) -> None:
    start, end, step = map(op.input, ("Start", "End", "Step"))
    op.output(g.apply(ops.Range(), start, g.cast(end, start.type.dtype), g.cast(step, start.type.dtype)))


def _evenly_spaced(g: Emitter, op: Operator, dtype: DType) -> Value:
    """In float64, between bounds that are first cast to `dtype`."""
    exact = np.dtype(np.float64)
    start, stop = (g.cast(g.cast(g.reshape(op.input(slot), []), dtype), exact) for slot in ("Start", "Stop"))
    count = g.cast(g.reshape(op.input("Num"), []), exact)
    index, gaps = g.cast(positions(g, count), exact), g.maximum(g.add(count, -1), 1)
    step = g.divide(g.subtract(stop, start), gaps)
    # Each half is counted from its own end, which decides how integers round.
    early = g.less(g.multiply(index, 2), gaps)
    from_stop = g.add(stop, g.multiply(step, g.subtract(index, gaps)))
    return g.where(early, g.add(start, g.multiply(step, index)), from_stop)


@imports("linspace", "logspace")
def linspace(g: Emitter, op: Operator) -> None:
    dtype = op.dtype() if op.has("dtype") else op.input("Start").type.dtype
    y = _evenly_spaced(g, op, dtype)
    if op.type == "logspace":
        y = g.elementwise("power", g.cast(g.cast(g.scalar(op.input("Base")), dtype), y.type.dtype), y)
    op.output(g.cast(y, dtype))


@imports("eye")
def eye(g: Emitter, op: Operator) -> None:
    rows, columns = (g.cast(op.integers(name), INT64) for name in ("num_rows", "num_columns"))
    if op.has("num_columns"):
        columns = g.where(g.equal(columns, -1), rows, columns)
    ones = g.equal(diagonals(g, rows, columns if op.has("num_columns") else rows), 0)
    op.output(g.cast(ones, op.dtype()))
