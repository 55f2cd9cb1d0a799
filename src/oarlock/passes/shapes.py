"""Follows sizes through the lists that exporters build of them, to see what a reshaping or a choice really does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.ir import INT64, Graph, Node, Op, Value, all_known
from oarlock.ir.patterns import operands_of
from oarlock.ir.types import MOST_AXES
from oarlock.passes.rewriter import Rewriter


class _Size(NamedTuple):
    tensor: Value
    axis: int


_Items = tuple[int | _Size | None, ...]
"""None is an item that nothing is known of."""


def follow_sizes(graph: Graph) -> Graph:
    has_any = any(isinstance(node.op, ops.Reshape | ops.ShapeOf) for node in graph.nodes)
    return _Follower(graph).run() if has_any else graph


def _sizes_of(x: Value) -> _Items:
    return tuple(size if isinstance(size, int) else _Size(x, axis) for axis, size in enumerate(x.type.shape))


def _is_list(value: Value) -> bool:
    shape = value.type.known_shape
    is_short = shape is not None and len(shape) <= 1 and all_known(shape) and sum(shape) <= MOST_AXES
    return is_short and value.type.dtype == INT64


class _Follower(Rewriter):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._lists: dict[Value, _Items] = {}
        """By the new graph's values."""

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        results = self.g.apply_all(node.op, *inputs)
        if len(results) == 1 and (simpler := self._simpler(node.op, inputs)):
            results = (simpler,)
        elif len(results) == 1 and _is_list(results[0]) and (items := self._listed(node.op, inputs)):
            self._lists[results[0]] = items
        return results

    def _items(self, value: Value) -> _Items:
        if value.type.value is not None:
            return tuple(value.type.value.reshape(-1).tolist())
        return self._lists.get(value) or (None,) * len(value.type.integers())

    def _listed(self, op: Op, inputs: list[Value]) -> _Items:
        if type(op) is ops.ShapeOf:
            return _sizes_of(inputs[0])
        if not all(map(_is_list, inputs)):
            return ()
        if type(op) in (ops.Concat, ops.IntegerList):
            return tuple(item for x in inputs for item in self._items(x))
        arrays = [x.type.value for x in inputs[1:] if x.type.value is not None]
        only_moves = isinstance(op, ops.View | ops.Slice | ops.Gather) and len(arrays) == len(inputs) - 1
        if not only_moves or not any(items := self._items(inputs[0])):
            return ()
        (places,) = op.results([np.arange(len(items)) if inputs[0].type.rank else np.array(0), *arrays])
        return tuple(items[place] for place in places.flat)

    def _simpler(self, op: Op, inputs: list[Value]) -> Value | None:
        if type(op) is ops.Reshape and inputs[0].type.known_shape and _is_list(inputs[1]):
            wanted = self._items(inputs[1])
            return self._swapped(inputs[0], wanted) or self._flattened(inputs[0], wanted, op.zero_copies)
        if op == ops.Elementwise("where") and all(map(_is_list, inputs[1:])):
            return self._chosen(*inputs)
        return None

    def _flattened(self, x: Value, wanted: _Items, zero_copies: bool) -> Value | None:
        """If all axes stay, but for any that are merged. Unlike a reshaping, that keeps a layout."""
        sizes, lost = _sizes_of(x), x.type.rank - len(wanted)
        for first in reversed(range(len(wanted) if lost >= 0 else 0)):  # Last first, which spares the channels.
            flatten, unmoved = ops.Flatten(first, first + lost), first if lost else len(wanted)
            # An open size may turn out to be 0, which only does no harm where it copies that same size.
            are_same = (
                size == -1
                or (isinstance(own, int) and size == own != 0)
                or (zero_copies and axis < unmoved and size in (0, sizes[axis]))
                for axis, (size, own) in enumerate(zip(wanted, flatten.shape(x.type), strict=True))
            )
            if all(are_same):
                return self.g.apply(flatten, x) if lost else x
        return None

    def _swapped(self, matrices: Value, wanted: _Items) -> Value | None:
        """PyTorch merges the first axes of attention's keys, transposes those, and divides the axis again."""
        (merged,) = operands_of(matrices, ops.Transpose((0, 2, 1))) or (None,)
        node = merged and merged.producer
        if not node or not isinstance(node.op, ops.View) or len(node.inputs[0].type.known_shape or ()) < 3:
            return None
        x, *others = node.inputs
        *outer, rows, columns = sizes = _sizes_of(x)
        is_merged = node.op == ops.Flatten(0, len(outer) - 1) or (
            type(node.op) is ops.Reshape and _is_list(others[0]) and self._items(others[0]) == (-1, rows, columns)
        )
        if not is_merged or 0 in sizes or wanted != (*outer, columns, rows):
            return None
        return self.g.transpose(x, [*range(len(outer)), len(outer) + 1, len(outer)])

    def _chosen(self, holds: Value, x: Value, y: Value) -> Value | None:
        """PyTorch's `expand` replaces each -1 in a shape, which no size is."""
        pair = operands_of(holds, ops.Elementwise("equal"))
        if not pair or not all(_is_list(z) and z.type.shape == y.type.shape != () for z in (*pair, x)):
            return None
        items, markers = map(self._items, pair)
        if None in items or set(markers) != {-1}:
            return None
        places = [place + len(items) * (item != -1) for place, item in enumerate(items)]
        chosen, choices = self.g.take(self.g.concat(0, x, y), places), self._items(x) + self._items(y)
        self._lists[chosen] = tuple(choices[place] for place in places)
        return chosen
