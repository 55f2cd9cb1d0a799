"""What the passes on attention share: which nodes it is made of, and how to do without the scores between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from oarlock import ops
from oarlock.ir import BOOL, FLOAT32, Graph, Node, Value
from oarlock.ir.patterns import operands_of
from oarlock.passes.rewriter import Rewriter

MOST_STEPS = 24
STEP_FUNCTIONS = {
    *("add", "subtract", "multiply", "divide", "negative", "maximum", "minimum", "tanh", "where"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_not", "logical_and", "logical_or"),
}

Readers = Mapping[Value, Sequence[Node | None]]
"""None stands for the graph's caller."""


def readers_of(graph: Graph) -> Readers:
    """But for those that only take a value's shape."""
    readers: dict[Value, list[Node | None]] = defaultdict(list, {value: [None] for value in graph.outputs})
    for node in graph.nodes:
        for value in node.inputs if type(node.op) is not ops.ShapeOf else ():
            readers[value].append(node)
    return readers


def is_product(node: Node) -> bool:
    """Of floats, neither of them a layer's weights."""
    return node.op == ops.MatMul() and all(
        x.type.dtype == FLOAT32 and len(x.type.known_shape or ()) >= 2 + (x.constant is not None) for x in node.inputs
    )


def step_operands(node: Node) -> Sequence[Value]:
    """None, unless it can be a step. Paddle's `where` broadcasts by adding zeros that it expands to a value's shape."""
    op, operands = node.op, node.inputs
    if op == ops.Expand() and (like := operands_of(operands[1], ops.ShapeOf())):
        operands = operands[0], *like
    elif not (isinstance(op, ops.Elementwise) and op.broadcasts and op.function in STEP_FUNCTIONS):
        operands = operands if isinstance(op, ops.Cast) and op.dtype != operands[0].type.dtype else ()
    types = [x.type for x in (*operands, *node.outputs)]
    return operands if all(x.dtype in (FLOAT32, BOOL) and x.known_shape is not None for x in types) else ()


class WithoutScores(Rewriter):
    """The nodes `inside` attention are copied too, and pruned once nothing reads them, or even their shapes."""

    def __init__(self, graph: Graph, inside: Collection[Node]) -> None:
        super().__init__(graph)
        self._inside = inside
        self._shapes: dict[Value, Value] = {}

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if type(node.op) is ops.ShapeOf and node.inputs[0].producer in self._inside:
            return [self.shape(node.inputs[0])]
        return super().rewrite(node, inputs)

    def shape(self, value: Value) -> Value:
        """Of one of the old graph's values."""
        node = value.producer
        if not node or node not in self._inside:
            return self.g.shape(self.new(value))
        if value not in self._shapes:
            self._shapes[value] = self._result_shape(node)
        return self._shapes[value]

    def _result_shape(self, node: Node) -> Value:
        if isinstance(node.op, ops.View):
            return self.g.apply(ops.ResultShape(node.op), self.shape(node.inputs[0]), *map(self.new, node.inputs[1:]))
        shape, *others = map(self.shape, step_operands(node) or node.inputs)
        for other in others:
            shape = self.g.apply(ops.ResultShape(node.op if is_product(node) else ops.Elementwise("add")), shape, other)
        return shape
