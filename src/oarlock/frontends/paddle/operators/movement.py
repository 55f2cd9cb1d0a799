"""Joining, splitting, repeating and reordering."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Lod, Operator, imports
from oarlock.frontends.paddle.operators.tensors import lod_if_rows_stay, output_xshape
from oarlock.ir import INT64, Value
from oarlock.ops import TO_THE_END, Emitter
from oarlock.ops.compositions.axes import on_axis


@imports("transpose", "transpose2")
def transpose(g: Emitter, op: Operator) -> None:
    op.ignore("data_format")
    order = op.ints("axis")
    op.output(g.transpose(op.input(), [axis + len(order) if axis < 0 else axis for axis in order]))
    output_xshape(g, op)


def _joined_lod(g: Emitter, lods: list[Lod], axis: Value, rank: Value) -> Lod:
    """The first LoD, followed by the others if all parts have one and are joined by rows."""
    if not all(lods) or ((known := g.evaluate_now(axis)) is not None and known.item() > 0):
        return lods[0]
    if len({len(lod) for lod in lods}) > 1:
        raise ModelError("its inputs have different levels of LoD")
    by_rows = g.equal(g.elementwise("floor_remainder", g.cast(axis, INT64), rank), 0)
    kept = g.where(by_rows, g.integers([TO_THE_END]), g.integers([1]))
    return tuple(
        g.apply(ops.JoinOffsets(), first, *(g.slice(offsets, 0, 0, kept) for offsets in others))
        for first, *others in zip(*lods, strict=True)
    )


@imports("concat")
def concat(g: Emitter, op: Operator) -> None:
    parts, axis = op.some_inputs("X"), op.integers("AxisTensor", "axis")
    (joined,) = on_axis(g, axis, parts, lambda axis, *views: [g.concat(axis, *views)])
    op.output(joined, lod=_joined_lod(g, op.lods("X"), axis, g.shape(g.shape(joined))))


@imports("stack")
def stack(g: Emitter, op: Operator) -> None:
    axis, parts = op.attribute("axis", 0), op.some_inputs("X")
    if all(part.type.known_shape is not None for part in parts) and {part.type.rank for part in parts} == {0, 1}:
        # Lite 2.14 makes some single items 0-D and others [1], and goes by the first.
        parts = [g.reshape(part, [1] * parts[0].type.rank) for part in parts]
    parts = [g.apply(ops.Unsqueeze(), part, g.integers([axis])) for part in parts]
    op.output(g.concat(axis, *parts), "Y", op.lod())


def _sections(g: Emitter, x: Value, axis: int, sizes: Value, count: int) -> list[Value]:
    return [g.apply(ops.Section((axis,)), x, sizes, g.integers([number])) for number in range(count)]


@imports("split")
def split(g: Emitter, op: Operator) -> None:
    x, count, axis = op.input(), op.output_count(), op.integers("AxisTensor", "axis")
    sizes, equal_parts = op.integers("SectionsTensorList", "sections"), op.attribute("num", 0)
    if equal_parts > 0 and not op.has("SectionsTensorList"):
        sizes = g.integers([-1] * min(equal_parts, count + 1))
    if not count or (sizes.type.rank and sizes.type.shape[0] != count):
        raise ModelError(f"num or sections doesn't fit its {count} outputs")
    parts = on_axis(g, axis, [x], lambda axis, view: _sections(g, view, axis, sizes, count))
    op.outputs(parts, lod=lod_if_rows_stay(g, op, parts[0]))


@imports("unbind", "unstack")
def unbind(g: Emitter, op: Operator) -> None:
    op.ignore("num")
    slot, axis = "Y" if op.type == "unstack" else "Out", op.attribute("axis", 0)
    count = op.output_count(slot)
    parts = _sections(g, op.input(), axis, g.integers([1] * count), count)
    op.outputs([g.apply(ops.Squeeze((axis,)), part) for part in parts], slot, op.lod() if op.type == "unbind" else ())


@imports("roll")
def roll(g: Emitter, op: Operator) -> None:
    x, axes = op.input(), op.ints("dims") or op.ints("axis")
    shifts = g.cast(g.reshape(op.integers("ShiftsTensor", "shifts"), [len(axes) or 1]), INT64)
    y = x if axes else g.apply(ops.Flatten(0), x)
    for index, axis in enumerate(axes or (0,)):
        period = g.maximum(g.size(y, axis), 1)
        cut = g.multiply(g.elementwise("floor_remainder", g.slice(shifts, 0, index, index + 1), period), -1)
        y = g.concat(axis, g.slice(y, axis, cut, TO_THE_END), g.slice(y, axis, 0, cut))
    op.output(g.reshape(y, g.shape(x)), lod=op.lod())


@imports("tile", "expand")
def tile(g: Emitter, op: Operator) -> None:
    x = op.input()
    if op.type == "tile":
        times = op.integers("RepeatTimes", "repeat_times_tensor", "repeat_times")
    else:
        times = g.reshape(op.integers("ExpandTimes", "expand_times_tensor", "expand_times"), g.shape(g.shape(x)))
    y = g.apply(ops.Tile(), x, times)
    keeps_lod = op.type == "expand" or op.since(releases.CROP_KEEPS_LOD)
    op.output(y, lod=lod_if_rows_stay(g, op, y) if keeps_lod else ())


@imports("expand_as")
def expand_as(g: Emitter, op: Operator) -> None:
    x, shape = op.input(), g.shape(op.input("target_tensor"))
    op.output(g.apply(ops.Expand(exact=True), g.apply(ops.Tile(), x, g.divide(shape, g.shape(x))), shape))


@imports("expand_v2", "expand_as_v2")
def expand_v2(g: Emitter, op: Operator) -> None:
    sizes = op.integers("Shape", "expand_shapes_tensor", "shape" if op.type == "expand_v2" else "target_shape")
    reference = op.optional("Y") or op.optional("target_tensor")
    y = g.apply(ops.Expand(exact=True), op.input(), g.shape(reference) if reference else sizes)
    op.output(y, lod=lod_if_rows_stay(g, op, y))


@imports("meshgrid")
def meshgrid(g: Emitter, op: Operator) -> None:
    vectors = [g.reshape(x, [1]) if x.type.known_shape == () else x for x in op.some_inputs("X")]
    shape = g.integers([g.reshape(g.shape(x), [1]) for x in vectors])
    columns = [g.apply(ops.Unsqueeze(), x, g.integers([-1] * after)) for after, x in enumerate(reversed(vectors))]
    op.outputs([g.expand(column, shape) for column in reversed(columns)])


@imports("repeat_interleave")
def repeat_interleave(g: Emitter, op: Operator) -> None:
    times = g.apply(ops.Flatten(0), op.integers("RepeatsTensor", "Repeats"))
    op.output(g.apply(ops.Repeat(op.attribute("dim", 0)), op.input(), times), lod=op.lod())
