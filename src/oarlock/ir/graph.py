"""Operators, the nodes that apply them, and graphs of nodes."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir.sizes import ShapeError
from oarlock.ir.types import Array, DType, TensorType, UnknownRankError, claim_memory


class Op(Frozen):
    """A core operator. Each is a dataclass of its attributes, with a shape rule and a NumPy reference."""

    shape_operands: ClassVar[slice] = slice(0)
    """The operands whose contents the shape rule reads."""
    sized_by_data: ClassVar[bool] = False
    """Whether only running the operator tells the size of its results."""
    is_common: ClassVar[bool] = False
    """Whether models repeat it so often that builders remember its types. It must then hold nothing but settings."""

    @property
    def has_effect(self) -> bool:
        """Whether the operator must run even if nothing reads its results."""
        return False

    def infer(self, *operands: Any, **kwargs: Any) -> TensorType | tuple[TensorType, ...]:
        """The types of the results. Raises `ShapeError` on operands that don't fit."""
        raise NotImplementedError

    def evaluate(self, *operands: Any, **kwargs: Any) -> Array | tuple[Array, ...]:
        """The results, for operands that `infer` has accepted. Never writes to an operand."""
        raise NotImplementedError

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        """The types of the results when the shape rule needs a rank that is still open."""
        return (TensorType(operands[0].dtype, None),)

    def result_types(self, operands: Sequence[TensorType]) -> tuple[TensorType, ...]:
        try:
            types = self.infer(*operands)
        except UnknownRankError:
            return self.unranked(*operands)
        types = types if isinstance(types, tuple) else (types,)
        for type in types:
            type.check_possible()
        return types

    def check(self, operands: Sequence[Array]) -> int:
        """Runs the shape rule, and gives the results' bytes.

        The rule sees the contents of `shape_operands` and of any that aren't floats. An empty operand counts as an
        empty result does, since the reference may make tables along its other axes.
        """
        pairs = zip(operands, self.contents_checked([x.dtype for x in operands]), strict=True)
        types = [TensorType.of(x) if is_seen else TensorType(x.dtype, x.shape) for x, is_seen in pairs]
        empties = [type for type, x in zip(types, operands, strict=True) if not x.size]
        return sum(type.claimed_bytes for type in (*self.result_types(types), *empties))

    def contents_checked(self, dtypes: Sequence[DType]) -> list[bool]:
        read = range(len(dtypes))[self.shape_operands]
        return [index in read or dtype.kind not in "fc" for index, dtype in enumerate(dtypes)]

    def results(self, operands: Sequence[Array], *, checked: bool = False) -> tuple[Array, ...]:
        if not checked:
            claim_memory(self.check(operands))
        with np.errstate(all="ignore"):
            arrays = self.evaluate(*operands)
        return tuple(map(np.asarray, arrays)) if isinstance(arrays, tuple) else (np.asarray(arrays),)


Runner = Callable[[Sequence[Array]], list[Array]]


class RegionOp(Op):
    """An operator that runs graphs of its own, such as a loop. A region sees nothing but its inputs and constants."""

    regions: tuple[Graph, ...] = field(repr=False)

    sized_by_data = True

    @property
    def has_effect(self) -> bool:
        return any(node.op.has_effect for region in self.regions for node in region.nodes)

    def drive(self, regions: Sequence[Runner], operands: Sequence[Array]) -> Sequence[Array]:
        """The results, given the back end's way to run each region. Takes the place of `evaluate`."""
        raise NotImplementedError


def regions_of(op: Op) -> tuple[Graph, ...]:
    return op.regions if isinstance(op, RegionOp) else ()


class Origin(Frozen):
    """The operator or layer of the model file that a node stands for."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}" if self.name else self.kind


class Value:
    """A graph input, a node's result, or a constant (which has known contents and no producer).

    Only graphs and builders keep nodes alive. So there is no cycle, and weights are freed as soon as their graph is.
    """

    __slots__ = ("_producer", "name", "type")

    def __init__(self, type: TensorType, name: str = "", producer: Node | None = None) -> None:
        self.type, self.name = type, name
        self._producer = None if producer is None else weakref.ref(producer)

    @property
    def producer(self) -> Node | None:
        if self._producer is None:
            return None
        node = self._producer()
        assert node, f"{self} has outlived its graph"
        return node

    @producer.setter
    def producer(self, node: Node) -> None:
        self._producer = weakref.ref(node)

    @property
    def is_computed(self) -> bool:
        return self._producer is not None

    @property
    def constant(self) -> Array | None:
        return self.type.value if self._producer is None else None

    def __repr__(self) -> str:
        return f"Value({self.type}, {self.name!r})"


@dataclass(eq=False, slots=True, weakref_slot=True)
class Node:
    op: Op
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    origin: Origin

    def blame(self, error: ShapeError) -> ShapeError:
        return ShapeError(f"{self.origin}: {error}")


@dataclass(eq=False)
class Graph:
    """Nodes in an order that they can run in."""

    inputs: tuple[Value, ...]
    nodes: list[Node]
    outputs: tuple[Value, ...]

    def use_counts(self) -> Counter[Value]:
        """How often each value is read, by a node or as an output."""
        return Counter([*(value for node in self.nodes for value in node.inputs), *self.outputs])


def prune(graph: Graph) -> Graph:
    """The graph without the nodes that no output needs."""
    needed, kept = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs) or node.op.has_effect:
            needed.update(node.inputs)
            kept.append(node)
    return Graph(graph.inputs, kept[::-1], graph.outputs)
