"""Finds the Paddle operators that compute each value of a graph.

Every node is translated on its own, but its rule may look back and take earlier nodes in, as `hard_swish` does. What
nothing reads in the end is dropped.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

from oarlock.ir import INT64, UNKNOWN, Graph, Node, Op, RegionOp, TensorType, Value, prune
from oarlock.ops.rules import InexpressibleError, Rules
from oarlock.writers.common.legalizer import Legalizer, operand_key
from oarlock.writers.paddle.calls import Call

Inputs: TypeAlias = Mapping[str, Value | Sequence[Value] | None]


RULES: Rules[type[Op]] = Rules()
"""They call Paddle's operators, or emit other core ones. A node that none of them rewrites is decomposed."""


class _Lacking(Op):
    reason: str

    def infer(self) -> TensorType:
        return TensorType(INT64, (UNKNOWN,))


class Translator(Legalizer):
    def __init__(self) -> None:
        super().__init__(self._has_rule)
        self._under_way: list[Node] = []
        self._computed_by: dict[Value, Value] = {}
        self._translated: set[Node] = set()

    @property
    def results(self) -> tuple[Value, ...]:
        """The results of the node whose rule is running."""
        return self._under_way[-1].outputs

    @property
    def result(self) -> Value:
        return self.results[0]

    def apply_all(self, op: Op, *inputs: Value) -> tuple[Value, ...]:
        return self._legalized(op, inputs) if isinstance(op, RegionOp) else super().apply_all(op, *inputs)

    def apply_rules(self, node: Node) -> tuple[Value, ...] | None:
        return RULES.rewrite(self, node.op, node.inputs)

    def lacking(self, reason: str) -> Value:
        """Stands for a vector of integers that can't be computed. The layer is refused only if something reads it."""
        return self.apply(_Lacking(reason))

    def block(self, inputs: Sequence[Value], compute: Callable[[], Sequence[Value]]) -> Graph:
        """The calls that `compute` makes. They may read any earlier value, but no later call can read theirs."""
        outside = dict(self._seen)
        try:
            with self.collecting([]):
                return self.calls(inputs, compute())
        finally:
            self._seen = outside

    def call(self, type: str, inputs: Inputs, output: str = "Out", /, **attributes: Any) -> Value:
        """An operator whose one output is the rule's result."""
        return self.call_all(type, inputs, {output: self.result.type}, **attributes)[0]

    def call_all(
        self,
        type: str,
        inputs: Inputs,
        outputs: Mapping[str, TensorType | Sequence[TensorType]],
        written_back: Mapping[str, str] | None = None,
        /,
        **attributes: Any,
    ) -> tuple[Value, ...]:
        given = {slot: [held] if isinstance(held, Value) else held for slot, held in inputs.items() if held}
        types = {slot: [held] if isinstance(held, TensorType) else held for slot, held in outputs.items()}
        call = Call(type, _counts(given), _counts(types), attributes, written_back or {})
        operands = tuple(value for values in given.values() for value in values)
        key: Hashable = (repr(call), *map(operand_key, operands))
        if key not in self._seen:
            self._seen[key] = self.add_node(call, operands, [each for held in types.values() for each in held])
        return self._seen[key]

    def add_node(self, op: Op, operands: Sequence[Value], types: Sequence[TensorType]) -> tuple[Value, ...]:
        """Adds a node that is not to be translated."""
        node = Node(op, tuple(operands), (), self.origin)
        node.outputs = tuple(Value(type, producer=node) for type in types)
        self._nodes.append(node)
        return node.outputs

    def calls(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> Graph:
        """The nodes that compute the outputs in Paddle, and those among them that nothing could translate."""
        for value, computed in self._computed_by.items():
            if computed.is_computed:
                computed.name = computed.name or value.name
        nodes = [node for node in self._nodes if node not in self._translated]
        for node in nodes:
            node.inputs = tuple(map(self._computed, node.inputs))
        return prune(Graph(tuple(inputs), nodes, tuple(map(self._computed, outputs))))

    def _computed(self, value: Value) -> Value:
        return self._computed_by.get(value, value)

    def _has_rule(self, node: Node) -> bool:
        if isinstance(node.op, _Lacking):
            raise InexpressibleError(node.op.reason)
        for dtype in (value.type.dtype for value in (*node.inputs, *node.outputs)):
            if dtype.kind == "u" and dtype.itemsize > 1:
                raise InexpressibleError(f"Paddle has no {dtype}")
        self._under_way.append(node)
        try:
            made = self.apply_rules(node)
        finally:
            self._under_way.pop()
        if made is not None:
            self._computed_by.update(zip(node.outputs, map(self._computed, made), strict=True))
            self._translated.add(node)
        return made is not None


def _counts(slots: Mapping[str, Sequence[object]]) -> dict[str, int]:
    return {slot: len(items) for slot, items in slots.items()}
