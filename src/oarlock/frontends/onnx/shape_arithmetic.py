"""What can be told early of the short lists that exporters compute shapes in, so that they stay size expressions."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.frontends.onnx.operands import settled
from oarlock.ir import BOOL, INT64, UNKNOWN, Value, surely
from oarlock.ir.types import MOST_AXES
from oarlock.ops import Emitter


def is_short_list(x: Value) -> bool:
    shape = x.type.known_shape or ()
    return x.type.dtype == INT64 and len(shape) == 1 and surely(shape[0] <= MOST_AXES)


def settled_list(g: Emitter, x: Value) -> Value:
    return settled(g, x) if is_short_list(x) else x


def equal_to_markers(g: Emitter, sizes: Value, markers: Value) -> Value | None:
    """PyTorch's `expand` looks for -1 in a shape, and no size of a tensor is that."""
    items = sizes.type.items
    if not items or not is_short_list(sizes) or markers.type.known_shape not in ((), (len(items),)):
        return None
    if (known := g.evaluate_now(markers)) is None or (known >= 0).any() or not _open_items_are_sizes(sizes):
        return None
    return g.constant(np.array([0 if item is UNKNOWN else item for item in items]) == known)


def _open_items_are_sizes(x: Value) -> bool:
    pending, seen = [x], {x}
    while pending:
        node = (value := pending.pop()).producer
        if value.type.value is not None or (node and isinstance(node.op, ops.ShapeOf)):
            continue
        if not node or not value.type.items or not isinstance(node.op, ops.Concat | ops.View | ops.Slice | ops.Gather):
            return False
        sources = set(node.inputs if isinstance(node.op, ops.Concat) else node.inputs[:1]) - seen
        seen |= sources
        pending += sources
    return True


def chosen_items(g: Emitter, holds: Value, x: Value, y: Value) -> Value | None:
    """`where` on lists, if the condition is known."""
    if not (is_short_list(x) and is_short_list(y) and x.type.shape == y.type.shape == holds.type.known_shape):
        return None
    if holds.type.dtype != BOOL or not (x.type.items or y.type.items) or (known := g.evaluate_now(holds)) is None:
        return None
    places = np.arange(len(known)) + np.where(known, 0, len(known))
    return g.take(g.integers([settled(g, x), settled(g, y)]), g.constant(places, INT64))
