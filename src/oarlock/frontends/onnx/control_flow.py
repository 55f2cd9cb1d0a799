"""Branches and loops over ONNX's tensors, sequences and optionals."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from oarlock import ops
from oarlock.constant_budget import claim_constant
from oarlock.errors import ModelError
from oarlock.frontends.onnx.tensor import Tensor
from oarlock.ir import BOOL, INT64, UNKNOWN, Graph, Node, TensorType, Value, common_type, enclose
from oarlock.ops import Emitter

Arm: TypeAlias = Callable[[], Sequence[Tensor]]


class MisfitError(ModelError):
    """A node's operands don't fit it. In a branch, that only matters to the runs that take it."""


class Iteration(NamedTuple):
    again: Value
    state: Sequence[Tensor]
    items: Sequence[Tensor] = ()
    """Each is stacked with those of the other iterations."""


Step: TypeAlias = Callable[[Value, Sequence[Tensor]], Iteration]
"""Takes the iteration's number and the state."""


def choose(g: Emitter, holds: Value, then: Arm, otherwise: Arm) -> Sequence[Tensor]:
    if (known := g.evaluate_now(holds)) is not None and known.size == 1:
        return then() if known.item() else otherwise()
    attempts = [_attempt(g, arm) for arm in (otherwise, then)]
    finished = [results for _, results in attempts if not isinstance(results, MisfitError)]
    if not finished:
        raise MisfitError(str(attempts[1][1]))
    if len(finished[0]) != len(finished[-1]):
        raise ModelError(f"its branches give {len(finished[-1])} and {len(finished[0])} tensors")
    forms = [_common_form(tensors) for tensors in zip(*finished, strict=True)]
    blanks = [(nodes, None if isinstance(results, MisfitError) else results) for nodes, results in attempts]
    return _join(g, holds, blanks, forms)


def repeat(g: Emitter, enters: Value, step: Step, state: Sequence[Tensor]) -> Sequence[Tensor]:
    """The last state, and then the stacked items. Unless `enters` holds, there is no iteration."""
    looping, skipping = list[Node](), list[Node]()
    known = g.evaluate_now(enters)
    if known is not None and known.all():
        return _do_while(g, step, state)
    with g.collecting(looping):
        results = _do_while(g, step, state)
    with g.collecting(skipping):
        skipped = [*state, *(replace(x, value=stand_in(g, x.value.type)) for x in results[len(state) :])]
    forms = [_common_form(pair) for pair in zip(skipped, results, strict=True)]
    return _join(g, enters, [(skipping, skipped), (looping, results)], forms)


def stand_in(g: Emitter, type: TensorType) -> Value:
    """Something of this type, and as small as can be."""
    if type.element is not None:
        return g.apply(ops.ArrayFill(), stand_in(g, type.element), g.constant(0, INT64))
    claim_constant(type.claimed_bytes)
    shape = (UNKNOWN,) if type.known_shape is None else type.known_shape
    return g.constant(np.zeros([size if isinstance(size, int) else 0 for size in shape], type.dtype))


def _attempt(g: Emitter, arm: Arm) -> tuple[list[Node], Sequence[Tensor] | MisfitError]:
    try:
        with g.collecting(nodes := list[Node]()):
            return nodes, arm()
    except MisfitError as error:
        with g.collecting(nodes := list[Node]()):
            g.apply_all(ops.Check(str(error), standalone=True), g.constant(False))
        return nodes, MisfitError(str(error))


def _join(
    g: Emitter, holds: Value, arms: Sequence[tuple[list[Node], Sequence[Tensor] | None]], forms: Sequence[Tensor]
) -> list[Tensor]:
    """The first arm is for false. One without results ends in an error."""
    graphs = []
    for nodes, results in arms:
        with g.collecting(nodes):
            if results is None:
                results = [Tensor(stand_in(g, form.value.type)) for form in forms]
            graphs.append(Graph((), nodes, _flatten(g, results, forms)))
    regions, captured = enclose(graphs)
    return _rebuild(iter(g.apply_all(ops.If(regions), holds, *captured)), forms)


def _do_while(g: Emitter, step: Step, state: Sequence[Tensor]) -> list[Tensor]:
    """The body is imported until the state's types hold for every iteration."""
    number, forms = Value(TensorType(INT64, ())), [_common_form([tensor]) for tensor in state]
    while True:
        with g.collecting(nodes := list[Node]()):
            again, following, items = step(number, forms)
        wider = [_common_form(pair) for pair in zip(forms, following, strict=True)]
        if list(map(_outline, wider)) == list(map(_outline, forms)):
            break
        forms = wider
    if any(item.is_sequence or item.present for item in items):
        raise ModelError("only tensors can be stacked, and not sequences or optionals")
    lists = [Value(TensorType.of_tensors(item.value.type)) for item in items]
    with g.collecting(nodes):
        longer = [g.apply(ops.ArrayWrite(), x, number, item.value) for x, item in zip(lists, items, strict=True)]
        outputs = (again, g.add(number, 1), *_flatten(g, following, forms), *longer)
    parameters = (number, *_flatten(g, forms, forms), *lists)
    regions, captured = enclose([Graph(parameters, nodes, outputs)])
    first = (g.constant(0, INT64), *_flatten(g, state, forms), *(stand_in(g, x.type) for x in lists))
    results = iter(g.apply_all(ops.While(regions, len(parameters)), *first, *captured)[1:])
    last = _rebuild(results, forms)
    stacks = (g.apply_all(ops.ArrayJoin(0, stacks=True), x)[0] for x in results)
    return last + [Tensor(stack, item.narrow) for stack, item in zip(stacks, items, strict=True)]


def _common_form(tensors: Sequence[Tensor]) -> Tensor:
    """A tensor of fresh values, whose types hold for each of these."""
    type = common_type([tensor.value.type for tensor in tensors])
    if len({tensor.narrow for tensor in tensors}) > 1:
        raise ModelError(f"one place can't hold both {' and '.join(tensor.element.name for tensor in tensors)}")
    present = Value(TensorType(BOOL, ())) if any(tensor.present for tensor in tensors) else None
    return Tensor(Value(type), tensors[0].narrow, present)


def _outline(form: Tensor) -> tuple[str, bool]:
    return str(form.value.type), form.present is None


def _flatten(g: Emitter, tensors: Sequence[Tensor], forms: Sequence[Tensor]) -> tuple[Value, ...]:
    values = []
    for tensor, form in zip(tensors, forms, strict=True):
        values += [tensor.value, tensor.present or g.constant(True)] if form.present else [tensor.value]
    return tuple(values)


def _rebuild(values: Iterator[Value], forms: Sequence[Tensor]) -> list[Tensor]:
    return [Tensor(next(values), form.narrow, form.present and next(values)) for form in forms]
