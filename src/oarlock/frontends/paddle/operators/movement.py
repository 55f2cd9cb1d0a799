"""Slicing, cropping, joining and transposing."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.tensors import output_xshape
from oarlock.ops import Emitter


@imports("slice")
def slice_(g: Emitter, op: Operator) -> None:
    x, axes, dropped = op.input("Input"), op.ints("axes"), op.ints("decrease_axis")
    from_tensors = [axis for axis, flag in zip(axes, op.ints("infer_flags"), strict=False) if flag == -1]
    taken = ops.Slice(
        axes,
        may_be_empty=op.version >= releases.EMPTY_SLICES,
        indexed_axes=tuple(axis for axis in from_tensors if axis in dropped),
    )
    starts = op.integers("StartsTensor", "StartsTensorList", "starts")
    y = g.apply(taken, x, starts, op.integers("EndsTensor", "EndsTensorList", "ends"))
    if dropped:
        y = g.apply(ops.Squeeze(dropped, least_rank=op.least_rank), y)
    op.output(y, lod=op.lod("Input") if axes[:1] != (0,) else ())


@imports("crop", "crop_tensor")
def crop(g: Emitter, op: Operator) -> None:
    x, reference = op.input(), op.optional("Y")
    sizes = op.integers("Shape", "ShapeTensor", "shape")
    offsets = op.integers("Offsets", "OffsetsTensor", "offsets")
    if offsets.type.known_shape == (0,):
        offsets = g.integers([0] * x.type.rank)
    if reference:
        sizes = g.shape(reference)
    op.output(g.apply(ops.Crop(tuple(range(x.type.rank))), x, offsets, sizes))


@imports("transpose", "transpose2")
def transpose(g: Emitter, op: Operator) -> None:
    op.ignore("data_format")
    order = op.ints("axis")
    op.output(g.transpose(op.input(), [axis + len(order) if axis < 0 else axis for axis in order]))
    output_xshape(g, op)


@imports("concat")
def concat(g: Emitter, op: Operator) -> None:
    parts, axis = op.some_inputs("X"), op.attribute("axis", 0)
    joined, lods = g.apply(ops.Concat(axis), *parts), op.lods("X")
    if not lods[0] or parts[0].type.axis(axis) != 0:
        op.output(joined, lod=lods[0])
    elif not all(lods):
        op.output(joined)
    elif len({len(lod) for lod in lods}) > 1:
        raise ModelError("its inputs have different levels of LoD")
    else:
        op.output(joined, lod=tuple(g.apply(ops.JoinOffsets(), *level) for level in zip(*lods, strict=True)))
