"""Taking and replacing ranges of a tensor."""

from __future__ import annotations

from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.creation import listed_values
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter
from oarlock.ops.emitter import TO_THE_END
from oarlock.ops.indexing import Gather
from oarlock.ops.movement import Crop, SetSlice, Slice
from oarlock.ops.shapes import Squeeze


def _indexed_axes(op: Operator) -> tuple[int, ...]:
    """The axes that Python code indexed with a tensor."""
    flagged = zip(op.ints("axes"), op.ints("infer_flags"), strict=False)
    return tuple(axis for axis, flag in flagged if flag == -1 and axis in op.ints("decrease_axis"))


def _bounds(op: Operator, name: str) -> Value:
    return op.integers(f"{name.title()}Tensor", f"{name.title()}TensorList", name)


def _decreased(g: Emitter, op: Operator, y: Value) -> Value:
    dropped = op.ints("decrease_axis")
    return g.apply(Squeeze(dropped, least_rank=op.least_rank), y) if dropped else y


@imports("slice")
def slice_(g: Emitter, op: Operator) -> None:
    axes = op.ints("axes")
    taken = Slice(
        axes,
        may_be_empty=op.version >= releases.EMPTY_SLICES,
        may_cross=op.version >= releases.PYTHON_INDICES,
        indexed_axes=_indexed_axes(op),
    )
    y = g.apply(taken, op.input("Input"), _bounds(op, "starts"), _bounds(op, "ends"))
    op.output(_decreased(g, op, y), lod=op.lod("Input") if axes[:1] != (0,) else ())


def _stepped(g: Emitter, op: Operator, steps: Value, floor: Value | None = None) -> tuple[Slice, list[Value]]:
    """A slice with steps, and its bounds in Python's meaning. No bound of a backward range counts as below `floor`."""
    axes, starts, ends = op.ints("axes"), _bounds(op, "starts"), _bounds(op, "ends")
    known = g.evaluate_now(steps)
    if op.version < releases.PYTHON_INDICES and (known is None or (known < 0).any()):
        starts, ends, steps = (g.cast(bound, INT64) for bound in (starts, ends, steps))
        # Going backwards, an end of -1 lay before the first item.
        is_open = g.elementwise("logical_and", g.elementwise("equal", ends, -1), g.elementwise("less", steps, 0))
        if floor:
            starts, ends = (g.elementwise("maximum", bound, floor) for bound in (starts, ends))
        ends = g.elementwise("where", is_open, g.constant(-TO_THE_END, INT64), ends)
    stated = None if known is None else tuple(known.reshape(-1).tolist())
    taken = Slice(axes, stated, indexed_axes=_indexed_axes(op))
    return taken, [starts, ends, steps] if known is None else [starts, ends]


@imports("strided_slice")
def strided_slice(g: Emitter, op: Operator) -> None:
    x = op.input("Input")
    floor = g.multiply(g.apply(Gather(), g.shape(x), g.integers(op.ints("axes"))), -1)
    taken, bounds = _stepped(g, op, _bounds(op, "strides"), floor)
    op.output(_decreased(g, op, g.apply(taken, x, *bounds)), lod=op.lod("Input"))


@imports("set_value")
def set_value(g: Emitter, op: Operator) -> None:
    x, dropped = op.input("Input"), op.ints("decrease_axes")
    op.ignore("dtype", "none_axes")
    listed, sizes = listed_values(g, op, x.type.dtype), op.ints("shape")
    update = op.optional("ValueTensor") or g.reshape(listed, sizes)
    steps = _bounds(op, "steps")
    if steps.type.known_shape == (0,):
        steps = g.integers([1] * len(op.ints("axes")))
    region, bounds = _stepped(g, op, steps)
    op.output(g.apply(SetSlice(region, dropped), x, g.cast(update, x.type.dtype), *bounds), lod=op.lod("Input"))


@imports("flip", "reverse")
def flip(g: Emitter, op: Operator) -> None:
    axes = op.ints("dims") or op.known_integers("axis")
    starts, ends = g.integers([-1] * len(axes)), g.integers([-TO_THE_END] * len(axes))
    op.output(g.apply(Slice(axes, (-1,) * len(axes)), op.input(), starts, ends), lod=op.lod())


@imports("crop", "crop_tensor")
def crop(g: Emitter, op: Operator) -> None:
    x, reference = op.input(), op.optional("Y")
    sizes = op.integers("Shape", "ShapeTensor", "shape")
    offsets = op.integers("Offsets", "OffsetsTensor", "offsets")
    if offsets.type.known_shape == (0,):
        offsets = g.integers([0] * x.type.rank)
    if reference:
        sizes = g.shape(reference)
    op.output(g.apply(Crop(tuple(range(x.type.rank))), x, offsets, sizes))
