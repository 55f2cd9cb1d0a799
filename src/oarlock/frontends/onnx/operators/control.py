"""Operators that run a graph of their own."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.onnx import Declaration, GraphRecord
from oarlock.frontends.onnx.control_flow import Iteration, choose, repeat
from oarlock.frontends.onnx.node import Node, Results, Tensor, imports
from oarlock.ir import BOOL, INT64, DType, Value
from oarlock.ops import Emitter


@imports("If")
def if_(g: Emitter, node: Node) -> Results:
    arms = (partial(node.scope.run_graph, node.required(x, GraphRecord), []) for x in ("then_branch", "else_branch"))
    return choose(g, _one(g, node.input(), BOOL, "the condition"), *arms)


@imports("Loop")
def loop(g: Emitter, node: Node) -> Results:
    """As in ONNX Runtime, the body's condition counts even if the loop has none at its start."""
    body, state = node.required("body", GraphRecord), node.tensors(2)
    trips = _one(g, node.input(0), INT64, "the trip count") if node.has(0) else None
    holds = _one(g, node.input(1), BOOL, "the condition") if node.has(1) else g.constant(True)
    if len(body.inputs) < 2 or len(body.outputs) <= len(state):
        raise ModelError(f"its body has too few inputs or outputs for {len(state)} carried tensors")

    def goes_on(holds: Value, number: Value) -> Value:
        return g.logical_and(holds, g.less(number, trips)) if trips else holds

    def step(number: Value, state: Sequence[Tensor]) -> Iteration:
        given = map(partial(_as_declared, g), (number, g.constant(True)), body.inputs)
        again, *results = node.scope.run_graph(body, [*given, *state])
        holds = _one(g, again.value, BOOL, "the body's condition")
        return Iteration(goes_on(holds, g.add(number, 1)), results[: len(state)], results[len(state) :])

    return repeat(g, goes_on(holds, g.constant(0, INT64)), step, state)


@imports("Scan")
def scan(g: Emitter, node: Node) -> Results:
    body, count = node.required("body", GraphRecord), node.required("num_scan_inputs", int)
    operands = node.tensors(node.opset < 9)
    carried, stacked = len(operands) - count, len(body.outputs) - len(operands) + count
    if count < 1 or carried < 0 or stacked < 0:
        raise ModelError(f"it can't scan {count} of {len(operands)} inputs, for {len(body.outputs)} outputs")
    if node.opset < 9:
        return _scan_batch(g, node, body, operands, carried)
    axes, backwards = (_one_each(node, f"scan_input_{x}", count) for x in ("axes", "directions"))
    results = _scan(g, node, body, operands[:carried], operands[carried:], axes, backwards)
    placings = (_one_each(node, f"scan_output_{x}", stacked) for x in ("axes", "directions"))
    return [*results[:carried], *map(partial(_placed, g), results[carried:], *placings)]


def _scan(
    g: Emitter,
    node: Node,
    body: GraphRecord,
    state: Sequence[Tensor],
    scanned: Sequence[Tensor],
    axes: Sequence[int],
    backwards: Sequence[int],
) -> Sequence[Tensor]:
    length = _common_length(g, scanned, axes)

    def step(number: Value, state: Sequence[Tensor]) -> Iteration:
        following = g.add(number, 1)
        places = [g.subtract(length, following) if is_backward else number for is_backward in backwards]
        results = node.scope.run_graph(body, [*state, *map(partial(_item, g), scanned, places, axes)])
        return Iteration(g.less(following, length), results[: len(state)], results[len(state) :])

    return repeat(g, g.less(0, length), step, state)


def _scan_batch(g: Emitter, node: Node, body: GraphRecord, operands: Sequence[Tensor], carried: int) -> Results:
    """In opset 8, each operand's first axis is a batch."""
    if node.has(0):
        raise UnsupportedError("Oarlock doesn't have sequence_lens, which only opset 8 has")
    firsts, count = [0] * len(operands), len(operands) - carried
    size, backwards = _common_length(g, operands, firsts), _one_each(node, "directions", count)

    def step(number: Value, _: Sequence[Tensor]) -> Iteration:
        items = [_item(g, x, number, 0) for x in operands]
        results = _scan(g, node, body, items[:carried], items[carried:], firsts[:count], backwards)
        return Iteration(g.less(g.add(number, 1), size), [], results)

    return repeat(g, g.less(0, size), step, [])


def _one(g: Emitter, x: Value, dtype: DType, role: str) -> Value:
    if x.type.dtype != dtype:
        raise ModelError(f"{role} must be one {dtype}, but is {x.type}")
    return g.scalar(x)


def _as_declared(g: Emitter, scalar: Value, port: Declaration) -> Tensor:
    return Tensor(g.reshape(scalar, [1]) if len(port.shape or ()) == 1 else scalar)


def _one_each(node: Node, name: str, count: int) -> tuple[int, ...]:
    if len(items := node.ints(name, [0] * count)) != count:
        raise ModelError(f"{name} must have {count} items, but has {len(items)}")
    return items


def _common_length(g: Emitter, tensors: Sequence[Tensor], axes: Sequence[int]) -> Value:
    if any(x.is_sequence or x.present for x in tensors):
        raise ModelError("only tensors can be scanned, and not sequences or optionals")
    first, *others = (g.size(x.value, x.value.type.axis(axis)) for x, axis in zip(tensors, axes, strict=True))
    if not others:
        return first
    agree = reduce(g.logical_and, [g.equal(first, other) for other in others])
    return first if g.evaluate_now(agree) else g.apply(ops.Check("the scanned inputs differ in length"), agree, first)


def _item(g: Emitter, x: Tensor, place: Value, axis: int) -> Tensor:
    return Tensor(g.take(x.value, place, x.value.type.axis(axis)), x.narrow)


def _placed(g: Emitter, stack: Tensor, axis: int, is_backward: int) -> Tensor:
    x = stack.value
    if is_backward:
        x = g.take(x, g.subtract(g.subtract(g.size(x), 1), g.arange(g.size(x))))
    if axis and (axis := x.type.axis(axis)):
        x = g.transpose(x, [*range(1, axis + 1), 0, *range(axis + 1, x.type.rank)])
    return Tensor(x, stack.narrow)
