"""Operators that make tensors, or change nothing but their shape."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import INT32, Value
from oarlock.ops import Emitter


def _output_view(g: Emitter, op: Operator, y: Value) -> None:
    """A view keeps the LoD as long as it keeps the row count."""
    x = op.input()
    op.output(y, lod=tuple(g.apply(ops.KeepOffsets(), offsets, g.shape(x), g.shape(y)) for offsets in op.lod()))
    output_xshape(g, op)


def output_xshape(g: Emitter, op: Operator) -> None:
    """`XShape` is an empty tensor of shape [0, *X.shape]."""
    x = op.input()
    op.output(g.apply(ops.Expand(), g.constant(0, x.type.dtype), g.integers([0, g.shape(x)])), "XShape", op.lod())


@imports("reshape", "reshape2")
def reshape(g: Emitter, op: Operator) -> None:
    op.ignore("inplace")
    _output_view(g, op, g.apply(ops.Reshape(), op.input(), op.integers("ShapeTensor", "Shape", "shape")))


@imports("squeeze", "squeeze2")
def squeeze(g: Emitter, op: Operator) -> None:
    squeezed = ops.Squeeze(op.ints("axes") or None, strict=False, least_rank=op.least_rank)
    _output_view(g, op, g.apply(squeezed, op.input()))


@imports("unsqueeze", "unsqueeze2")
def unsqueeze(g: Emitter, op: Operator) -> None:
    _output_view(g, op, g.apply(ops.Unsqueeze(), op.input(), op.integers("AxesTensorList", "AxesTensor", "axes")))


@imports("flatten", "flatten2")
def flatten(g: Emitter, op: Operator) -> None:
    framed = g.apply(ops.Unsqueeze(), op.input(), g.integers([0, -1]))  # So that either side may have no axes.
    axis = op.attribute("axis", 1)
    _output_view(g, op, g.apply(ops.Flatten(0, axis), g.apply(ops.Flatten(axis + 1), framed)))


@imports("flatten_contiguous_range")
def flatten_contiguous_range(g: Emitter, op: Operator) -> None:
    merged = ops.Flatten(op.attribute("start_axis", 1), op.attribute("stop_axis", 1))
    _output_view(g, op, g.apply(merged, op.input()))


@imports("shape")
def shape(g: Emitter, op: Operator) -> None:
    op.output(g.cast(g.shape(op.input("Input")), INT32))


@imports("fill_constant")
def fill_constant(g: Emitter, op: Operator) -> None:
    number: float = op.attribute("value", 0.0)
    if text := op.attribute("str_value", ""):  # It has all the digits that the float attribute lacks.
        try:
            number = int(text) if text.lstrip("-").isdecimal() else float(text)
        except ValueError:
            raise ModelError(f"str_value is {text!r}, not a number") from None
    stated = g.number(number, op.dtype())
    sizes = op.integers("ShapeTensor", "ShapeTensorList", "shape")
    op.output(g.apply(ops.Expand(), op.scalar("ValueTensor", stated) or stated, sizes))


@imports("assign_value")
def assign_value(g: Emitter, op: Operator) -> None:
    lists = [op.floats(f"{kind}values") for kind in ("", "bool_", "fp32_", "fp64_", "int32_", "int64_")]
    op.output(g.reshape(g.constant(np.array(max(lists, key=len)).astype(op.dtype())), op.ints("shape")))
