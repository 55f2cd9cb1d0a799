"""Compiles a graph whose nodes all run natively."""

from __future__ import annotations

from oarlock.compiler.control import lower_regions
from oarlock.compiler.nodes import NodeLowerer
from oarlock.ir import Graph, TensorType, agreed, ensure
from oarlock.jit import Target
from oarlock.kernels.lost_nan import forget_nan, restore_nan
from oarlock.program import Precision, Segment
from oarlock.program.assembly import assemble, slot_of
from oarlock.program.plan import Plan, PlannedBuffer


def compile_segment(graph: Graph, target: Target, precision: Precision = "float32", *, packs: bool = True) -> Segment:
    """An export `packs` no weights here, since it may store them in another form."""
    plan = Plan(target, precision)
    shapes = [tuple(plan.tape.variable() for _ in x.type.shape) for x in graph.inputs]
    given, inputs, fixed_sizes = [], [], dict[int, int]()
    for value, shape in zip(graph.inputs, shapes, strict=True):
        x = plan.add_buffer(TensorType(value.type.dtype, shape), PlannedBuffer(is_input=True))
        pairs = list(zip(shape, value.type.shape, strict=True))
        ensure(*(size == fixed if isinstance(fixed, int) else size >= 0 for size, fixed in pairs))
        fixed_sizes |= {size.register: fixed for size, fixed in pairs if isinstance(fixed, int)}
        given.append(slot_of(plan.tape, x))
        known = TensorType(x.dtype, tuple(agreed(*pair) for pair in pairs))
        inputs.append(x.viewed(known) if value.type.value is None else plan.constant(value.type.value))
    forget_nan(plan)
    lowerer, first_buffer = NodeLowerer(plan, lower_regions), len(plan.buffers)
    outputs = lowerer.owned(lowerer.graph(graph, inputs), first_buffer, may_be_variables=False)
    restore_nan(plan, outputs)
    return assemble(plan, given, outputs, lowerer.sources, fixed_sizes, packs)
