"""Gives a fixed size to what only the data sizes: room for all that could be found, and a count of the items."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.ir import FLOAT32, INT64, Array, Graph, Node, Value, all_known
from oarlock.passes.rewriter import Rewriter

_KEEP_THE_ORDER = ops.Cast | ops.Unsqueeze | ops.Flatten


class Bounder(Rewriter):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.counts: dict[Value, Value] = {}
        """By old value, a new vector of one integer."""

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        op = node.op
        if any(x in self.counts for x in node.inputs):
            if not isinstance(op, _KEEP_THE_ORDER) or any(x in self.counts for x in node.inputs[1:]):
                raise UnsupportedError(
                    f"{node.origin} can't be exported, since the size of its operand depends on the data. "
                    "--outputs cuts a model off before that"
                )
            self.counts[node.outputs[0]] = self.counts[node.inputs[0]]
        elif isinstance(op, ops.TrimRows | ops.ListDetections) and all(map(is_fixed, inputs)):
            (rows, offsets), result = inputs, node.outputs[0]
            found = self.g.slice(offsets, 0, -1, ops.TO_THE_END)
            if isinstance(op, ops.ListDetections):
                table, self.counts[result] = self._listed(rows, offsets, found)
                return [table]
            count = self.g.multiply(found, sizes_of(rows)[1])
            if op.marks_empty:
                rows, count = self._or_else(found, rows, count, np.full((1, 1), -1))
            self.counts[result] = count
            return rows, offsets
        return super().rewrite(node, inputs)

    def _listed(self, rows: Value, offsets: Value, found: Value) -> tuple[Value, Value]:
        g, (room, columns), images = self.g, sizes_of(rows), sizes_of(offsets)[0] - 1
        ends, numbers = g.cast(g.slice(offsets, 0, 1, images + 1), FLOAT32), g.constant(np.c_[:room], FLOAT32)
        is_past = g.cast(g.elementwise("less_equal", ends, numbers), FLOAT32)
        table = g.apply(ops.Concat(1), g.apply(ops.Reduce("sum", (1,), keep_dims=True), is_past), rows)
        blanks = np.c_[:images, np.full((images, columns), -1)]
        return self._or_else(found, table, g.multiply(found, columns + 1), blanks)

    def _or_else(self, found: Value, rows: Value, count: Value, placeholder: Array) -> tuple[Value, Value]:
        """The rows and their count of items, or the placeholder and its own if nothing was found."""
        g, shape = self.g, sizes_of(rows)
        if placeholder.size > math.prod(shape):
            raise UnsupportedError(f"{g.origin} can't be exported, since it may keep no box at all")
        padded, nothing = np.zeros(shape, rows.type.dtype), g.elementwise("equal", found, 0)
        padded.flat[: placeholder.size] = placeholder
        chosen = g.elementwise("where", nothing, g.constant(padded), rows)
        return chosen, g.elementwise("where", nothing, g.constant([placeholder.size], INT64), count)


def is_fixed(value: Value) -> bool:
    return value.type.known_shape is not None and all_known(value.type.shape)


def sizes_of(value: Value) -> tuple[int, ...]:
    """Of one whose shape is fixed."""
    return cast("tuple[int, ...]", value.type.shape)
