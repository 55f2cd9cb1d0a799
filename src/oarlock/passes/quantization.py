"""Runs quantised layers on their levels, and spells out the quantisation that is left."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.ir import Graph, Node, Value
from oarlock.passes.rewriter import Rewriter


def use_levels(graph: Graph) -> Graph:
    is_quantized = any(isinstance(node.op, ops.Quantize | ops.Dequantize) for node in graph.nodes)
    return _Leveler(graph).run() if is_quantized else graph


class _Leveler(Rewriter):
    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if isinstance(node.op, ops.Quantize | ops.Dequantize):
            from oarlock.ops.decompositions import decompose

            return decompose(self.g, node.op, inputs) or ()
        return super().rewrite(node, inputs)
