"""Lowers the nodes of a segment into its plan, one after another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from oarlock import ops
from oarlock.compiler import integer_lists
from oarlock.ir import (
    UNKNOWN,
    Graph,
    Op,
    Origin,
    RegionOp,
    ShapeError,
    TensorType,
    Value,
    agreed,
    ensure,
    possibly,
    select,
)
from oarlock.kernels.copying import copy_whole
from oarlock.kernels.formula import Tail
from oarlock.kernels.integers import stored
from oarlock.kernels.lowering import find_lowering
from oarlock.program import NodeInfo
from oarlock.program.assembly import slot_of
from oarlock.program.layout import Command
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

LowerRegions = Callable[["NodeLowerer", RegionOp, Sequence[TensorRef], Sequence[TensorType]], Sequence[TensorRef]]


class NodeLowerer:
    def __init__(self, plan: Plan, lower_regions: LowerRegions) -> None:
        self.plan, self._lower_regions = plan, lower_regions
        self.sources: dict[int, NodeInfo] = {}
        self._count = 0

    def graph(self, graph: Graph, inputs: Sequence[TensorRef]) -> list[TensorRef]:
        tensors = dict(zip(graph.inputs, inputs, strict=True))

        def tensor(value: Value) -> TensorRef:
            if value not in tensors:
                assert value.constant is not None
                tensors[value] = self.plan.constant(value.constant)
            return tensors[value]

        for node in graph.nodes:
            outputs = self.apply(node.op, list(map(tensor, node.inputs)), [y.type for y in node.outputs], node.origin)
            tensors.update(zip(node.outputs, outputs, strict=True))
        return list(map(tensor, graph.outputs))

    def apply(
        self, op: Op, inputs: list[TensorRef], types: Sequence[TensorType] = (), origin: Origin | None = None
    ) -> list[TensorRef]:
        """`types` are the results' in the graph, which the passes and the choice of lowerings have relied on."""
        tape, within = self.plan.tape, self.plan.tape.node
        tape.node = self._count = number = self._count + 1
        if isinstance(op, RegionOp):
            outputs = list(map(self._conformed, self._lower_regions(self, op, inputs, types), types))
            op = replace(op, regions=())
        else:
            try:
                outputs = list(map(self._conformed, self._lower(op, inputs), types))
            except ShapeError:  # It fits no size. As with any other, that is only a fault of a run that comes here.
                tape.emit(Command.REQUIRE, 0)
                outputs = list(map(self._never_computed, types))
        slots = (tuple(slot_of(tape, x) for x in tensors) for tensors in (inputs, outputs))
        self.sources[number] = NodeInfo(
            op, origin, next(slots), next(slots), within, self.plan.arithmetic.get(number, "")
        )
        tape.node = within
        return outputs

    def _lower(self, op: Op, inputs: list[TensorRef]) -> Sequence[TensorRef]:
        """Reads into `inputs` the items that the shape rule needs."""
        plan, read = self.plan, integer_lists.read_operands(op, len(inputs))
        for index in read:
            inputs[index] = integer_lists.with_items(plan, op, inputs, index)
        given = [x.type for x in inputs]
        types = [integer_lists.computed(op, given, type) for type in op.result_types(given)]
        if len(types) == 1 and types[0].value is not None:
            return [plan.constant(types[0].value)]
        if len(types) == 1 and integer_lists.are_in_registers(types[0]):
            return [TensorRef(types[0])]
        if not types and not op.sized_by_data:  # Its shape rule is all that it does.
            return ()
        operands = [x if index in read else stored(plan, x) for index, x in enumerate(inputs)]
        if isinstance(op, ops.View):
            return [operands[0].viewed(TensorType(types[0].dtype, types[0].shape))]
        lowering = find_lowering(op, given)
        assert lowering, f"{op} has no lowering"
        if lowering.allocates:
            results: Sequence[TensorRef] = lowering.function(plan, op, *operands)
            return results
        outputs = [plan.allocate(type.dtype, *type.shape) for type in types]
        has_items = outputs[0].size
        for y in outputs[1:]:
            has_items = select(y.size, 1, has_items)
        if lowering.runs_when_empty or possibly(has_items):
            with plan.when(lowering.runs_when_empty or has_items):
                lowering.function(plan, op, *operands, *outputs, *[Tail()] * lowering.takes_epilogue)
        return outputs

    def _conformed(self, x: TensorRef, type: TensorType) -> TensorRef:
        """With the sizes that the graph has fixed."""
        if all(isinstance(size, int) or fixed is UNKNOWN for size, fixed in zip(x.shape, type.shape, strict=True)):
            return x
        ensure(*(size == fixed for size, fixed in zip(x.shape, type.shape, strict=True)))
        return x.viewed(replace(x.type, known_shape=tuple(map(agreed, x.shape, type.shape))))

    def _never_computed(self, type: TensorType) -> TensorRef:
        if type.value is not None:
            return self.plan.constant(type.value)
        return self.plan.allocate(type.dtype, *(self.plan.tape.variable() if n is UNKNOWN else n for n in type.shape))

    def owned(
        self, tensors: Sequence[TensorRef], first_buffer: int, *, may_be_variables: bool = True
    ) -> list[TensorRef]:
        """Each fills a buffer of its own that is no older than the `first_buffer`. Those that don't are copied."""
        plan, results, taken = self.plan, [], set()
        for x in (stored(plan, x) for x in tensors):
            number, buffer = x.buffers[0], plan.buffers[x.buffers[0]]
            is_computed = buffer.contents is None and (may_be_variables or not buffer.is_variable)
            if not (x.fills_buffer and is_computed and number >= first_buffer and number not in taken):
                x, shared = plan.allocate(x.dtype, *x.shape), x
                copy_whole(plan, shared, x)
            taken.add(x.buffers[0])
            results.append(x)
        return results
