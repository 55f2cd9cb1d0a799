"""Tells arithmetic on shapes from arithmetic on data."""

from __future__ import annotations

from oarlock.ir import Graph, RegionOp, Value
from oarlock.ops import ShapeOf


def static_values(graph: Graph) -> set[Value]:
    """The results that follow from shapes and constants alone, so that bind can compute them once."""
    static: set[Value] = set()
    for node in graph.nodes:
        known = all(value in static or value.constant is not None for value in node.inputs)
        if isinstance(node.op, ShapeOf) or (known and not isinstance(node.op, RegionOp) and not node.op.has_effect):
            static.update(node.outputs)
    return static
