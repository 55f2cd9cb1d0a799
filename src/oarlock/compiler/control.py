"""Lowers branches and loops to jumps."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.compiler.nodes import NodeLowerer
from oarlock.ir import INT64, UNKNOWN, Dim, Op, RegionOp, Size, TensorType, ensure, possibly
from oarlock.kernels.checks import any_differ
from oarlock.ops.control import ENDLESS, PATIENCE, check_branch, check_iterations, check_one_number
from oarlock.program.layout import State
from oarlock.program.plan import Defer, Plan, PlannedBuffer
from oarlock.program.tensor import TensorRef

# What `If` and `While` check as they run, as operators, so that a failure is worded as any other is.


class _ExpectOneNumber(Op):
    def infer(self, x: TensorType) -> tuple[()]:
        check_one_number(x, "the condition")
        return ()


class _ExpectBranch(Op):
    branches: int

    shape_operands = slice(None)

    def infer(self, chosen: TensorType) -> tuple[()]:
        check_branch(chosen.integers()[0], self.branches)
        return ()


class _ExpectFewIterations(Op):
    shape_operands = slice(None)

    def infer(self, numbers: TensorType) -> tuple[()]:
        count, most = numbers.integers()
        if not ensure(count <= most) and isinstance(count, int):
            check_iterations(count)
        return ()


def lower_regions(
    lowerer: NodeLowerer, op: RegionOp, inputs: Sequence[TensorRef], types: Sequence[TensorType]
) -> Sequence[TensorRef]:
    return _loop(lowerer, op, inputs, types) if isinstance(op, ops.While) else _branch(lowerer, op, inputs, types)


def _branch(
    lowerer: NodeLowerer, op: RegionOp, inputs: Sequence[TensorRef], types: Sequence[TensorType]
) -> Sequence[TensorRef]:
    plan, chosen = lowerer.plan, _number(lowerer, inputs[0])
    lowerer.apply(_ExpectBranch(len(op.regions)), [_listed(chosen)])
    conditions = [chosen == number for number in range(len(op.regions))]
    results, end = [_variable(plan, type) for type in types], plan.tape.variable()
    with plan.region():
        for condition, region in zip(conditions, op.regions, strict=True):
            plan.jump_unless(condition, following := plan.tape.variable())
            if possibly(condition):
                with plan.tape.scope():
                    first_buffer = len(plan.buffers)
                    _assign(plan, results, lowerer.owned(lowerer.graph(region, inputs[1:]), first_buffer))
            plan.jump_unless(False, end)
            plan.mark(following)
        plan.mark(end)
    return results


def _loop(
    lowerer: NodeLowerer, op: ops.While, inputs: Sequence[TensorRef], types: Sequence[TensorType]
) -> Sequence[TensorRef]:
    plan, (body,), carried = lowerer.plan, op.regions, op.carried
    results = [_variable(plan, type) for type in (*(x.type for x in body.inputs[:carried]), *types[carried:])]
    _assign(plan, results[:carried], lowerer.owned(inputs[:carried], len(plan.buffers)))
    done, top = plan.tape.variable(), plan.tape.variable()
    plan.assign(done, 0)
    with plan.region(), plan.tape.scope():
        plan.mark(top)
        _count_iteration(lowerer)
        first_buffer = len(plan.buffers)
        again, *outputs = lowerer.graph(body, [*results[:carried], *inputs[carried:]])
        outputs = lowerer.owned(outputs, first_buffer)
        ends = _number(lowerer, again) == 0
        with plan.when((done > 0) & (done % PATIENCE == 0) & (ends == 0), Defer.KERNELS):
            pairs = [(results[index], outputs[index]) for index in sorted(op.deciding or ())]
            lowerer.apply(ops.Check(ENDLESS), [any_differ(plan, pairs)])
        _assign(plan, results, outputs)
        plan.assign(done, done + 1)
        plan.jump_unless(ends, top)
    return results


def _count_iteration(lowerer: NodeLowerer) -> None:
    tape = lowerer.plan.tape
    iterations, most = Size(tape, State.iterations), Size(tape, State.most_iterations)
    with tape.scope():  # All loops change that register.
        lowerer.plan.assign(iterations, count := iterations + 1)
        lowerer.apply(_ExpectFewIterations(), [_listed(count, most)])


def _listed(*items: Dim) -> TensorRef:
    return TensorRef(TensorType(INT64, (len(items),), items=items))


def _number(lowerer: NodeLowerer, x: TensorRef) -> Dim:
    lowerer.apply(_ExpectOneNumber(), [x])
    known = x.type.items if x.type.value is None else x.value.reshape(-1).tolist()
    return lowerer.plan.read(x) if known is None else (*known, 0)[0]


def _variable(plan: Plan, type: TensorType) -> TensorRef:
    """A tensor that gets its sizes and its memory from others."""
    shape = tuple(plan.tape.variable() if size is UNKNOWN else size for size in type.shape)
    return plan.add_buffer(TensorType(type.dtype, shape), PlannedBuffer(is_variable=True))


def _assign(plan: Plan, variables: Sequence[TensorRef], tensors: Sequence[TensorRef]) -> None:
    """All at once: a new size may be another variable's old one."""
    changes = []
    for variable, x in zip(variables, tensors, strict=True):
        plan.move(variable, x)
        for own, size in zip(variable.shape, x.shape, strict=True):
            if isinstance(own, Size):
                plan.assign(copy := plan.tape.variable(), size)
                changes.append((own, copy))
            else:
                plan.require(size == own)
    for own, copy in changes:
        plan.assign(own, copy)
