"""Rewrites a graph until each of its nodes is legal in the format that is being written."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from oarlock import ops
from oarlock.ir import UNKNOWN, Graph, Node, Op, RegionOp, ShapeError, TensorType, UnknownRankError, Value, prune
from oarlock.ops import Emitter
from oarlock.ops.decompositions import SIMPLIFICATIONS, decompose
from oarlock.ops.rules import InexpressibleError
from oarlock.passes.folding import fold, identity
from oarlock.writers.common.refusal import OPEN_RANK, Refusals

T = TypeVar("T")

LARGEST_GROWTH = 2**16
"""Items that a folded result may have beyond its operands'. A larger one is better computed than stored."""


def operand_key(value: Value) -> Hashable:
    """Equal for operands that can replace each other. Equal weights can't, since training may make them differ."""
    return value if value.name else identity(value)


def _walk(graph: Graph) -> Iterator[Node]:
    for node in graph.nodes:
        yield node
        for region in node.op.regions if isinstance(node.op, RegionOp) else ():
            yield from _walk(region)


class Legalizer(Emitter):
    """Legalizes each node as it is added, so what a rule emits is legalized too.

    Constants are folded, equal nodes merged and the source's names kept. A node that `takes` doesn't accept is
    rewritten, inside regions too. `takes` may raise `InexpressibleError` in place of returning False, to say why.
    """

    keeps_levels = False
    """Whether the writer's rules get to see a `Dequantize` of a constant, which is otherwise folded."""

    def __init__(self, takes: Callable[[Node], bool]) -> None:
        super().__init__()
        self._takes = takes
        self._reasons: dict[Node, str] = {}
        self._seen: dict[Hashable, tuple[Value, ...]] = {}

    def translate(self, node: Node) -> tuple[Value, ...] | None:
        """Rewrites a node that the writer doesn't take. A writer overrides this to try its own rules first."""
        return decompose(self, node.op, node.inputs)

    def run(self, graph: Graph, format: str) -> Graph:
        return self.accepted(self._copy(graph), format)

    def accepted(self, graph: Graph, format: str) -> Graph:
        """Raises `UnsupportedError` if the graph holds a node that nothing could rewrite."""
        refusals = Refusals(format)
        for node in _walk(graph):
            if node in self._reasons:
                refusals.add(node.origin, self._reasons[node])
        refusals.raise_any()
        return graph

    def apply_all(self, op: Op, *inputs: Value) -> tuple[Value, ...]:
        if isinstance(op, RegionOp):
            return self._legalized(replace(op, regions=tuple(map(self._copy, op.regions))), inputs)
        key = (op, *map(operand_key, inputs))
        if key not in self._seen:
            self._seen[key] = self._legalized(op, inputs)
        return self._seen[key]

    def inline(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        """Adds a graph's nodes, given what stands for its inputs. Gives what stands for its outputs."""
        new = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph.nodes:
            self.origin = node.origin
            try:
                results = self.apply_all(node.op, *(new.get(value, value) for value in node.inputs))
            except ShapeError as error:
                raise node.blame(error) from None
            for old, result in zip(node.outputs, results, strict=True):
                new[old] = result
                if result.is_computed:
                    result.name = result.name or old.name
        return [new.get(value, value) for value in graph.outputs]

    def _copy(self, graph: Graph) -> Graph:
        inputs = tuple(Value(value.type, value.name) for value in graph.inputs)
        nodes: list[Node] = []
        outer, self._seen = self._seen, {}
        with self.collecting(nodes):
            outputs = self.inline(graph, inputs)
        self._seen = outer
        return prune(Graph(inputs, nodes, tuple(outputs)))

    def _legalized(self, op: Op, inputs: tuple[Value, ...]) -> tuple[Value, ...]:
        node = Node(op, inputs, (), self.origin)
        node.outputs = tuple(Value(type, producer=node) for type in op.result_types([x.type for x in inputs]))
        if not (self.keeps_levels and isinstance(op, ops.Dequantize)) and (constants := self._constants(node)):
            return constants
        if not self._attempt(self._takes, node):
            for rewrite in (self.translate, partial(self._constants, largest_growth=math.inf), self._simplified):
                if (results := self._attempt(rewrite, node)) is not None:
                    _keep_sizes(node.outputs, results)
                    return results
            self._reasons.setdefault(node, _lack(op))
        self._nodes.append(node)
        return node.outputs

    def _constants(self, node: Node, largest_growth: float = LARGEST_GROWTH) -> tuple[Value, ...] | None:
        if type(node.op).evaluate is Op.evaluate:  # Such as a loop, or a writer's own operator.
            return None
        if (arrays := fold(node.op, node.inputs, node.outputs, largest_growth)) is None:
            return None
        constants = tuple(self.constant(array, name=_weight_name(node)) for array in arrays)
        for constant, result in zip(constants, node.outputs, strict=True):
            if result.type.element and constant.type.shape == (0,):  # No tensor in it tells its dtype.
                constant.type = replace(constant.type, element=result.type.element)
        return constants

    def _simplified(self, node: Node) -> tuple[Value, ...] | None:
        return SIMPLIFICATIONS.rewrite(self, node.op, node.inputs)

    def _attempt(self, step: Callable[[Node], T], node: Node) -> T | None:
        """Notes why a step fails. That matters only if the node is left in the graph."""
        try:
            return step(node)
        except InexpressibleError as error:
            self._reasons.setdefault(node, str(error))
        except UnknownRankError:
            self._reasons.setdefault(node, OPEN_RANK)
        return None


def _weight_name(node: Node) -> str:
    """The name of the largest weight that a node reads, which its folded results inherit."""
    weights = [(x.constant.size, x.name) for x in node.inputs if x.name and x.constant is not None]
    return max(weights, key=lambda weight: weight[0], default=(0, ""))[1]


def _keep_sizes(originals: Sequence[Value], results: Sequence[Value]) -> None:
    """An operator's own shape rule may know sizes that the rules of its parts don't."""
    for original, result in zip(originals, results, strict=True):
        if result.is_computed and (known := original.type.known_shape) is not None:
            found = result.type.dims(len(known))
            shape = tuple(size if size is not UNKNOWN else other for size, other in zip(found, known, strict=True))
            items = result.type.items or original.type.items
            result.type = TensorType(result.type.dtype, shape, result.type.value, items, result.type.element)


def _lack(op: Op) -> str:
    if isinstance(op, ops.Custom):
        return "it is computed by a NumPy function: compose it of built-in operators"
    return f"nothing there computes {op.function if isinstance(op, ops.Elementwise) else f'this {type(op).__name__}'}"
