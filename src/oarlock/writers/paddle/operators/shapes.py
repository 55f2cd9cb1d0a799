"""Views, and operators that repeat, reorder, join or pad."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.formats.paddle_records import DTYPE_CODES, Longs
from oarlock.ir import INT32, INT64, UNKNOWN, TensorType, Value, all_known
from oarlock.ir.patterns import made_by
from oarlock.writers.common.formulas import number
from oarlock.writers.paddle.sizes import Item, axis_measured, items_of, listed, stated
from oarlock.writers.paddle.translator import RULES, Inputs, Translator

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def _view(t: Translator, type: str, x: Value, inputs: Inputs | None = None, **attributes: Any) -> Value:
    old_shape = TensorType(x.type.dtype, (0, *(x.type.known_shape or ())))
    return t.call_all(type, {"X": x, **(inputs or {})}, {"Out": t.result.type, "XShape": old_shape}, **attributes)[0]


@RULES.register(ops.Reshape)
def reshape(t: Translator, op: ops.Reshape, x: Value, target: Value) -> Value | None:
    if (made := made_by(x, ops.Reshape)) and x.type.known_shape == () and len(t.result.type.known_shape or ()) == 1:
        return t.vector(made[1][0])
    if t.result.type.known_shape is None:
        return _view(t, "reshape2", x, {"Shape": t.cast(target, INT32)}, shape=())
    items = items_of(t, target)
    if not op.zero_copies and 0 in items:
        return t.expand(t.number(0, x.type.dtype), target)
    free = [axis for axis, item in enumerate(items) if not isinstance(item, int)]
    if len(free) == 1 and all(item > 0 for item in items if isinstance(item, int)):
        items[free[0]] = -1
    items = [0 if axis_measured(item) == (x, axis) else item for axis, item in enumerate(items)]
    if len(x.type.known_shape or ()) == 1 and items == [-1]:
        return x
    return _view(t, "reshape2", x, {"ShapeTensor": listed(t, items)}, shape=stated(items))


@RULES.register(ops.Flatten)
def flatten(t: Translator, op: ops.Flatten, x: Value) -> Value | None:
    if x.type.known_shape is not None and (x.type.rank == 0 or t.result.type.rank == x.type.rank):
        return None
    return _view(t, "flatten_contiguous_range", x, start_axis=op.first, stop_axis=op.last)


@RULES.register(ops.Squeeze)
def squeeze(t: Translator, op: ops.Squeeze, x: Value) -> Value | None:
    if op.strict and op.axes and x.type.rank and op == ops.Squeeze(tuple(sorted(set(map(x.type.axis, op.axes))))):
        return _view(t, "squeeze2", x, axes=op.axes)
    if op.axes is None and t.result.type.known_shape is None and not op.least_rank:
        return _view(t, "squeeze2", x, axes=())
    return None


@RULES.register(ops.Unsqueeze)
def unsqueeze(t: Translator, op: ops.Unsqueeze, x: Value, axes: Value) -> Value:
    if all_known(known := axes.type.integers()):
        return _view(t, "unsqueeze2", x, axes=tuple(known)) if known else x
    return _view(t, "unsqueeze2", x, {"AxesTensor": t.cast(t.reshape(axes, [-1]), INT32)}, axes=())


@RULES.register(ops.Transpose)
def transpose(t: Translator, op: ops.Transpose, x: Value) -> Value:
    return x if op.order == tuple(sorted(op.order)) else _view(t, "transpose2", x, axis=op.order)


@RULES.register(ops.Concat)
def concat(t: Translator, op: ops.Concat, *parts: Value) -> Value:
    return t.call("concat", {"X": parts}, axis=op.axis) if len(parts) > 1 else parts[0]


@RULES.register(ops.Tile)
def tile(t: Translator, op: ops.Tile, x: Value, times: Value) -> Value:
    items = items_of(t, times)
    return t.call("tile", {"X": x, "repeat_times_tensor": listed(t, items)}, repeat_times=stated(items))


@RULES.register(ops.Repeat)
def repeat(t: Translator, op: ops.Repeat, x: Value, times: Value) -> Value:
    axis = x.type.axis(op.axis)
    counts = t.expand(t.cast(times, INT64), [t.size(x, axis)])
    return t.call("repeat_interleave", {"X": x, "RepeatsTensor": counts}, dim=axis)


@RULES.register(ops.Expand)
def fill(t: Translator, op: ops.Expand, x: Value, shape: Value) -> Value | None:
    if x.constant is None or x.type.rank or x.constant != float(x.constant):
        return None
    if t.result.type.known_shape is None:
        inputs: Inputs = {"ShapeTensor": t.cast(shape, INT32)}
        items: list[Item] = []
    else:
        inputs = {"ShapeTensorList": listed(t, items := items_of(t, shape))}
    filler, code = float(x.constant), DTYPE_CODES[x.type.dtype]
    digits = repr(filler) if np.isfinite(filler) else ""
    return t.call("fill_constant", inputs, shape=Longs(stated(items)), dtype=code, value=filler, str_value=digits)


@RULES.register(ops.Expand)
def expand(t: Translator, op: ops.Expand, x: Value, shape: Value) -> Value:
    """Paddle's `expand` keeps an axis for a size of -1, where the core operator takes 1."""
    rank, items = t.result.type.rank, items_of(t, shape)
    if rank == 0 or [axis_measured(item) for item in items] == [(x, axis) for axis in range(x.type.rank)]:
        return x
    items, sizes = [1] * (rank - len(items)) + items, (1,) * (rank - x.type.rank) + x.type.shape
    for axis, (item, size) in enumerate(zip(items, sizes, strict=True)):
        if size > 1 or (size is UNKNOWN and item == 1):
            items[axis] = size if isinstance(size, int) else -1
        elif size is UNKNOWN and not isinstance(item, int) and not op.exact:
            items[axis] = t.where(t.equal(item, 1), -1, item)
    if x.type.rank == 0:
        x = t.reshape(x, [1])
    return t.call("expand_v2", {"X": x, "expand_shapes_tensor": listed(t, items)}, shape=stated(items))


@RULES.register(ops.Pad)
def pad(t: Translator, op: ops.Pad, x: Value, before: Value, after: Value, filler: Value) -> Value:
    rank, value = x.type.rank, number(filler, x) if op.mode == "constant" else 0.0
    pairs = list(zip(items_of(t, before, rank), items_of(t, after, rank), strict=True))
    widths = [width for pair in pairs for width in pair]
    if not any(widths):
        return x
    if value is not None and op.mode == "constant" and not listed(t, widths):
        return t.call("pad", {"X": x}, paddings=stated(widths), pad_value=value)
    if value is not None and 3 <= rank <= 5 and not any(widths[:4]):
        return _pad_volume(t, op, x, [width for pair in pairs[:1:-1] for width in pair], value)
    for axis, pair in enumerate(pairs):
        if any(pair):
            x = _fill_ends(t, x, axis, pair, filler) if op.mode == "constant" else _repeat_ends(t, op, x, axis, pair)
    return x


def _pad_volume(t: Translator, op: ops.Pad, x: Value, widths: list[Item], value: float) -> Value:
    """The widths start with the last axis."""
    added, sizes = tuple(range(2, 7 - x.type.rank)), t.result.type.shape
    widths = widths + [0] * (6 - len(widths))
    inputs = {
        "X": t.apply(ops.Unsqueeze(), x, t.integers(added)),
        "Paddings": t.cast(t.integers(widths), INT32) if listed(t, widths) else None,
    }
    outputs = {"Out": replace(t.result.type, known_shape=(*sizes[:2], *[1] * len(added), *sizes[2:]))}
    paddings = () if inputs["Paddings"] else stated(widths)
    (y,) = t.call_all(
        "pad3d", inputs, outputs, paddings=paddings, mode=_PAD_MODES[op.mode], value=value, data_format="NCDHW"
    )
    return t.apply(ops.Squeeze(added), y) if added else y


def _fill_ends(t: Translator, x: Value, axis: int, widths: tuple[Item, Item], filler: Value) -> Value:
    def rows(count: Item) -> list[Value]:
        return [t.expand(filler, [t.sizes(x, 0, axis), count, t.sizes(x, axis + 1)])] if count else []

    if all(isinstance(width, int) for width in widths):
        return t.concat(axis, *rows(widths[0]), x, *rows(widths[1]))
    # A width may turn out to be 0, and so one row is repeated.
    size, places = _padded_places(t, x, axis, widths)
    places = t.clip(t.add(places, 1), 0, t.add(size, 1))
    return t.apply(ops.Gather(axis, from_end=False), t.concat(axis, *rows(1), x, *rows(1)), places)


def _padded_places(t: Translator, x: Value, axis: int, widths: tuple[Item, Item]) -> tuple[Value, Value]:
    """The size of an axis, and the positions along it from the first of the padding to the last."""
    size, (before, after) = t.sizes(x, axis, axis + 1), (t.integers([width]) for width in widths)
    return size, t.apply(ops.Range(), t.multiply(before, -1), t.add(size, after), t.constant(1, INT64))


def _repeat_ends(t: Translator, op: ops.Pad, x: Value, axis: int, widths: tuple[Item, Item]) -> Value:
    size, places = _padded_places(t, x, axis, widths)
    last = t.add(size, -1)
    if op.mode == "reflect":
        places = t.subtract(last, t.elementwise("abs", t.subtract(last, t.elementwise("abs", places))))
    places = t.elementwise("floor_remainder", places, size) if op.mode == "wrap" else t.clip(places, 0, last)
    return t.apply(ops.Gather(axis, from_end=False), x, places)
