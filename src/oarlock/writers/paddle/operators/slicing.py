"""Ranges of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from oarlock import ops
from oarlock.ir import INT64, Value, all_known
from oarlock.ir.patterns import operands_of
from oarlock.ops.decompositions.slices import is_plain
from oarlock.writers.paddle.sizes import LARGEST, Item, comes_from_shapes, items_of, listed, stated
from oarlock.writers.paddle.translator import RULES, Translator


@RULES.register(ops.Section)
def split(t: Translator, op: ops.Section, x: Value, sizes: Value, number: Value) -> Value | None:
    sections, (index,) = sizes.type.integers(), number.type.integers()
    if not all_known(sections) or not isinstance(index, int) or 0 in sections or len(sections) < 2:
        return None
    is_even = set(sections) == {-1}
    if sections.count(-1) > 1 and not is_even:
        return None
    parts = [op.infer(x.type, sizes.type, t.integers([each]).type) for each in range(len(sections))]
    division = {"num": len(sections), "sections": ()} if is_even else {"num": 0, "sections": tuple(sections)}
    return t.call_all("split", {"X": x}, {"Out": parts}, axis=x.type.axis(op.axes[0]), **division)[index]


@RULES.register(ops.Slice)
def forwards(t: Translator, op: ops.Slice, x: Value, *bounds: Value) -> Value | None:
    """Paddle 2.6 and 3 differ on backward steps, so those become a flip and forward steps."""
    if not is_plain(op, *bounds):
        return None
    if len(bounds) == 3:
        return None if bounds[2].constant is not None else _by_positions(t, op, x, bounds)
    steps = op.steps or (1,) * len(op.axes)
    if flipped := tuple(axis for axis, step in zip(op.axes, steps, strict=True) if step < 0):
        is_backward = t.constant([int(step < 0) for step in steps], INT64)
        signs = t.add(t.multiply(is_backward, -2), 1)
        mirrored = (t.subtract(t.multiply(bound, signs), is_backward) for bound in bounds)
        (x,) = t.call_all("flip", {"X": x}, {"Out": replace(x.type, value=None, items=None)}, axis=flipped)
        return t.apply(ops.Slice(op.axes, tuple(map(abs, steps))), x, *mirrored)
    if set(steps) - {1}:  # `strided_slice` gives items for a start that lies past the end.
        return _every(t, t.apply(ops.Slice(op.axes), x, *bounds), op.axes, steps)
    spans = zip(op.axes, _spans(t, op, x, *bounds), strict=True)
    if not (ranges := {axis: span for axis, span in spans if span != (0, LARGEST)}):
        return x
    starts, ends = zip(*ranges.values(), strict=True)
    return t.call(
        "slice",
        {"Input": x, "StartsTensorList": listed(t, starts), "EndsTensorList": listed(t, ends)},
        axes=tuple(ranges if x.type.known_shape is None else map(x.type.axis, ranges)),
        starts=stated(starts),
        ends=stated(ends),
        infer_flags=tuple(-1 if listed(t, span) else 1 for span in ranges.values()),
        decrease_axis=(),
    )


def _every(t: Translator, x: Value, axes: Sequence[int], steps: tuple[int, ...]) -> Value:
    return t.call(
        "strided_slice",
        {"Input": x},
        axes=tuple(axes if x.type.known_shape is None else map(x.type.axis, axes)),
        starts=(0,) * len(axes),
        ends=(LARGEST,) * len(axes),
        strides=tuple(min(step, LARGEST) for step in steps),
        infer_flags=(1,) * len(axes),
        decrease_axis=(),
    )


def is_crop(starts: Value, ends: Value) -> bool:
    """Whether the ends are computed by adding sizes to the starts."""
    return operands_of(ends, "add")[:1] == (starts,)


def _spans(t: Translator, op: ops.Slice, x: Value, starts: Value, ends: Value) -> list[tuple[Item, Item]]:
    """Bounds that fit int32 and never cross, which Paddle 2.6 would refuse."""
    spans = []
    for axis, *pair in zip(op.axes, *(items_of(t, bound, len(op.axes)) for bound in (starts, ends)), strict=True):
        start, end = (x if isinstance(x, int) or comes_from_shapes(x) else t.clip(x, -LARGEST, LARGEST) for x in pair)
        if isinstance(start, int) and isinstance(end, int) and (start < 0) == (end < 0):
            end = max(start, end)
        elif not (start == 0 or end == LARGEST or is_crop(starts, ends)):
            size = t.sizes(x, axis, axis + 1 or LARGEST)
            first, last = (_from_start(t, t.integers([bound]), size) for bound in (start, end))
            ((start,), (end,)) = items_of(t, first), items_of(t, t.maximum(first, last))
        spans.append((start, end))
    return spans


def _from_start(t: Translator, bound: Value, size: Value, least: Value | int = 0) -> Value:
    if bound.constant is not None and bound.constant >= 0:
        return bound
    counted = t.add(bound, t.multiply(t.cast(t.less(bound, 0), INT64), size))
    return t.maximum(counted, least)


def _by_positions(t: Translator, op: ops.Slice, x: Value, bounds: Sequence[Value]) -> Value:
    """Slices with a gather, for steps that aren't known until the model runs."""
    for index, axis in enumerate(op.axes):
        start, end, step = (t.slice(bound, 0, index, index + 1) for bound in bounds)
        size, sign = t.sizes(x, axis, axis + 1 or LARGEST), t.clip(step, -1, 1)
        least = t.minimum(sign, 0)
        start, end = (t.minimum(_from_start(t, b, size, least), t.add(size, least)) for b in (start, end))
        end = t.add(start, t.multiply(t.relu(t.multiply(t.subtract(end, start), sign)), sign))
        x = t.apply(ops.Gather(axis, from_end=False), x, t.apply(ops.Range(), start, end, step))
    return x
