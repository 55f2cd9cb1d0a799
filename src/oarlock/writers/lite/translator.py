"""Paddle's translator, held to the operators that Lite has a kernel for.

Many of Lite's operators fail on a tensor without axes, so every scalar is held as a vector of one item.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from oarlock import ops
from oarlock.ir import FLOAT32, INT64, Graph, Node, Op, TensorType, Value
from oarlock.ops import Emitter
from oarlock.ops.rules import InexpressibleError, Rules
from oarlock.writers.common.int8_layers import with_int8_layers
from oarlock.writers.common.refusal import OPEN_RANK
from oarlock.writers.lite.indexing import gather_along, set_slice
from oarlock.writers.lite.int8 import INT8_RULES
from oarlock.writers.lite.kernels import Target, kernel_type
from oarlock.writers.lite.tensor_limits import why_unsupported
from oarlock.writers.paddle.translator import Inputs, Translator


@dataclass(frozen=True)
class Request:
    """An operator that a rule for Paddle has called."""

    type: str
    inputs: dict[str, list[Value]]
    outputs: dict[str, list[TensorType]]
    attributes: dict[str, Any]
    written_back: Mapping[str, str] | None

    @property
    def operands(self) -> list[Value]:
        return [value for values in self.inputs.values() for value in values]

    @property
    def x(self) -> Value:
        return self.operands[0]

    @property
    def results(self) -> list[TensorType]:
        return [type for types in self.outputs.values() for type in types]

    def on(self, **operands: Value) -> Request:
        return replace(self, inputs=self.inputs | {slot: [value] for slot, value in operands.items()})

    def set(self, **attributes: Any) -> Request:
        return replace(self, attributes=self.attributes | attributes)


SUBSTITUTES: Rules[str] = Rules()
"""By Paddle's operator type. Each takes the translator and a `Request`, and returns what replaces its results."""


def translate(graph: Graph, target: Target, format: str) -> Graph:
    t, graph = LiteTranslator(target), with_int8_layers(graph) if target == "arm" else graph
    inputs = [t.input(value.type, value.name) for value in graph.inputs]
    vectors = [x if x.type.known_shape != () else _as_vector(t, x) for x in inputs]
    return t.accepted(t.calls(inputs, t.inline(graph, vectors)), format)


def _as_vector(t: LiteTranslator, scalar: Value) -> Value:
    return t.call_all("reshape2", {"X": scalar}, {"Out": scalar.type, "XShape": scalar.type}, shape=())[0]


def _owners(g: Emitter, offsets: Value, count: Value) -> list[Value]:
    """The image of each of a detector's rows."""
    ends, rows = g.slice(offsets, 0, 1, ops.TO_THE_END), g.unsqueeze(g.arange(count), 1)
    return [g.reduce("sum", g.cast(g.elementwise("less_equal", ends, rows), INT64), 1)]


def _no_owners(g: Emitter, offsets: Value, count: Value) -> list[Value]:
    """An empty vector. Lite can fill an empty tensor, but its `range` can't give one."""
    return [g.expand(g.constant(0, INT64), count)]


class LiteTranslator(Translator):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target

    def apply_all(self, op: Op, *inputs: Value) -> tuple[Value, ...]:
        """Where free sizes decide which axes are dropped, Lite decides that too, and the rank stays open."""
        if isinstance(op, ops.Squeeze) and op.axes and not why_unsupported((x := inputs[0]).type):
            (result,) = op.result_types([x.type])
            if result.known_shape is None and not (op.least_rank and len(op.axes) >= len(x.type.known_shape or ())):
                return self.call_all("squeeze2", {"X": x}, {"Out": result, "XShape": result}, axes=op.axes)[:1]
        return super().apply_all(op, *inputs)

    def apply_rules(self, node: Node) -> tuple[Value, ...] | None:
        made = INT8_RULES.rewrite(self, node.op, node.inputs) if self.target == "arm" else None
        return made or super().apply_rules(node)

    def translate(self, node: Node) -> tuple[Value, ...] | None:
        if isinstance(node.op, ops.RowImages) and node.op.from_offsets:
            offsets, count = node.inputs
            return self.branch(self.less(0, count), _owners, _no_owners, offsets, count)
        if isinstance(node.op, ops.GatherAt) and node.op.along is not None:
            return (gather_along(self, node.op.along, *node.inputs),)
        if isinstance(node.op, ops.SetSlice) and self.target == "x86" and node.inputs[0].type.dtype == FLOAT32:
            return (set_slice(self, node.op, *node.inputs),)
        return super().translate(node)

    def call_all(
        self,
        type: str,
        inputs: Inputs,
        outputs: Mapping[str, TensorType | Sequence[TensorType]],
        written_back: Mapping[str, str] | None = None,
        /,
        **attributes: Any,
    ) -> tuple[Value, ...]:
        given = {slot: [held] if isinstance(held, Value) else list(held) for slot, held in inputs.items() if held}
        types = {slot: [held] if isinstance(held, TensorType) else list(held) for slot, held in outputs.items()}
        request = Request(type, given, types, attributes, written_back)
        for held in (*request.results[:1], *(value.type for value in request.operands)):
            if reason := why_unsupported(held):
                raise InexpressibleError(reason)
            if held.known_shape is None and type not in ("squeeze2", "scale"):
                raise InexpressibleError(OPEN_RANK)
        results = SUBSTITUTES.apply(type, self, request)
        return self.call_unchanged(request) if results is None else results

    def has_kernel(self, request: Request) -> bool:
        dtypes = {slot: values[0].type.dtype for slot, values in request.inputs.items()}
        return kernel_type(self.target, request.type, dtypes) is not None

    def call_unchanged(self, request: Request) -> tuple[Value, ...]:
        """Calls the operator itself, with no substitute."""
        if not self.has_kernel(request):
            dtype = request.operands[0].type.dtype
            raise InexpressibleError(f"Lite has no kernel for {request.type}{f' on {dtype}' * (dtype != FLOAT32)}")
        slots = request.inputs, request.outputs, request.written_back
        return super().call_all(request.type, *slots, **request.attributes)
