"""Takes a product of levels to float32, if its exact sums are only wanted as such floats."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.ir import FLOAT32, INT32, Graph, Node, Value
from oarlock.ir.patterns import operands_of
from oarlock.passes.rewriter import Rewriter


def sum_in_floats(graph: Graph) -> Graph:
    return _Summer(graph).run() if any(map(_exact_product, graph.nodes)) else graph


def _exact_product(cast: Node) -> Node | None:
    sums = operands_of(cast.inputs[0], ops.Cast(INT32)) if cast.op == ops.Cast(FLOAT32) else ()
    product = sums[0].producer if sums else None
    if not product or not isinstance(product.op, ops.Conv | ops.MatMul):
        return None
    return product if all(map(_are_levels, product.inputs)) else None


def _are_levels(x: Value) -> bool:
    operands = operands_of(x, ops.Dequantize())
    step = operands[1].constant if operands else None
    return step is not None and step.shape == () and step.item() == 1


class _Summer(Rewriter):
    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if not (product := _exact_product(node)):
            return super().rewrite(node, inputs)
        g, levels = self.g, [self.new(operands_of(x, ops.Dequantize())[0]) for x in product.inputs]
        g.origin = product.origin
        return [g.apply(product.op, *(g.apply(ops.Dequantize(), x, g.number(1, FLOAT32)) for x in levels))]
