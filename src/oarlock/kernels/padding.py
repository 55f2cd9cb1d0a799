"""Zeros around an image, for kernels that would rather not check each window."""

from __future__ import annotations

from oarlock.ir import (
    Dim,
    Shape,
    maximum,
)
from oarlock.jit import Int, Pointer
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import Access, Reach, TensorRef


def pad(
    k: Kernel,
    dtype: str,
    /,
    x: Pointer,
    y: Pointer,
    batch: Int,
    planes: Int,
    height: Int,
    size: Int,
    lines: Int,
    padded: Int,
) -> None:
    """From [batch, planes, height, size] to [batch, lines, planes, padded]."""
    top, left = k.next_int(), k.next_int()
    with k.share(batch * lines) as unit, k.loop(planes) as plane:
        image, line = divmod(unit, lines)
        source = x.as_items(dtype) + ((image * planes + plane) * height + line - top) * size
        destination = y.as_items(dtype) + (unit * planes + plane) * padded
        copied = k.select((line - top).within(height), size, 0)
        for start, stop in ((0, left), (left + copied, padded)):
            for position, count in k.vectors(stop - start):
                destination.store(start + position, k.vector(0), count)
        for position, count in k.vectors(copied):
            destination.store(left + position, source.load(position, count), count)


def pad_pixels(plan: Plan, x: TensorRef, before: Shape, reach: Shape) -> TensorRef:
    """Puts `before` zeros ahead of a channels-last image along each axis, and enough after it to be `reach` long."""
    (batch, height, width, channels), (top, left) = x.shape, before
    is_needed = (top > 0) | (left > 0) | (reach[0] > height) | (reach[1] > width)
    y = plan.allocate(x.dtype, batch, maximum(top + height, reach[0]), maximum(left + width, reach[1]), channels)
    with plan.when(is_needed):
        _launch(plan, x.reading(Reach(before=top)), y, 1, height, width * channels, top, left * channels)
    return plan.either(is_needed, y, x)


def pad_planes(plan: Plan, x: TensorRef, before: Shape, reach: Shape) -> TensorRef:
    """The same, from channels first to [batch, lines, channels, columns]."""
    (batch, channels, height, width), (top, left) = x.shape, before
    y = plan.allocate(x.dtype, batch, maximum(top + height, reach[0]), channels, maximum(left + width, reach[1]))
    _launch(plan, x.at(), y, channels, height, width, top, left)
    return y


def _launch(plan: Plan, x: Access, y: TensorRef, planes: Dim, height: Dim, size: Dim, *before: Dim) -> None:
    batch, lines, floats = *y.shape[:2], y.shape[2] * y.shape[3]
    sizes = batch, planes, height, size, lines, floats // maximum(planes, 1)
    plan.launch(
        plan.compile(pad, y.dtype.name), batch * lines, 4 * y.size // plan.target.lanes, x, y.writing(), *sizes, *before
    )
