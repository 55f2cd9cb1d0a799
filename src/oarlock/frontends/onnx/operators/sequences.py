"""Sequences, which are tensor arrays, and optionals.

A sequence whose tensors are known one by one needs no array, unless it enters a loop or a position is computed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.formats.onnx import ELEMENTS, Declaration, GraphRecord, element_numbered
from oarlock.frontends.onnx.control_flow import Iteration, repeat, stand_in
from oarlock.frontends.onnx.node import Element, Node, Results, Tensor, imports
from oarlock.frontends.onnx.operands import settled
from oarlock.ir import INT64, UNKNOWN, ShapeError, TensorType, Value
from oarlock.ops import TO_THE_END, Emitter

_FLOAT = ELEMENTS[1]
_MOST_LISTED = 256
"""Tensors of a sequence that are followed one by one."""


def _empty(g: Emitter, element: Element) -> Tensor:
    array = stand_in(g, TensorType.of_tensors(TensorType(element.dtype, None)))
    return replace(Tensor.of(array, element), items=())


def _listing(g: Emitter, items: Sequence[Value], element: Element) -> Tensor:
    array = _empty(g, element).value
    for index, item in enumerate(items):
        array = g.apply(ops.ArrayWrite(), array, g.constant(index, INT64), item)
    return replace(Tensor.of(array, element), items=tuple(items) if len(items) <= _MOST_LISTED else None)


def _sequence(node: Node) -> Tensor:
    if not (sequence := node.tensor()).is_sequence or sequence.present:
        raise ModelError("its input 0 must be a sequence")
    return sequence


def _member(node: Node, index: int, element: Element) -> Value:
    if node.element(index) != element:
        raise ModelError(f"a sequence of {element.name} can't hold {node.element(index).name}")
    return node.input(index)


def _length(g: Emitter, sequence: Tensor) -> Value:
    if sequence.items is None:
        return g.apply(ops.ArrayLength(), sequence.value)
    return g.constant(len(sequence.items), INT64)


def _position(g: Emitter, node: Node, index: int, sequence: Tensor, spare: int = 0) -> Value:
    """Counted from the start. By default it is the last, which lies `spare` places past the last tensor."""
    length = _length(g, sequence)
    if not node.has(index):
        given = g.add(length, spare - 1)
    elif node.input(index).type.dtype.kind == "i":
        given = g.cast(g.scalar(node.input(index)), INT64)
    else:
        raise ModelError(f"the position must be an integer, but is {node.input(index).type}")
    place = g.where(g.less(given, 0), g.add(given, length), given)
    fits = g.logical_and(g.less(-1, place), g.less(place, g.add(length, spare)))
    return place if g.evaluate_now(fits) else g.apply(ops.Check("the position is outside the sequence"), fits, place)


def _known(g: Emitter, sequence: Tensor, place: Value) -> tuple[tuple[Value, ...], tuple[Value, ...]] | None:
    """The tensors before a place, and those from it on."""
    if sequence.items is None or (number := g.evaluate_now(place)) is None:
        return None
    return sequence.items[: int(number)], sequence.items[int(number) :]


@imports("SequenceEmpty")
def sequence_empty(g: Emitter, node: Node) -> Results:
    return _empty(g, node.element_attribute("dtype", _FLOAT))


@imports("SequenceConstruct")
def sequence_construct(g: Emitter, node: Node) -> Results:
    element = node.element()
    return _listing(g, [_member(node, index, element) for index in range(len(node.operands))], element)


@imports("SequenceLength")
def sequence_length(g: Emitter, node: Node) -> Results:
    return _length(g, _sequence(node))


@imports("SequenceAt")
def sequence_at(g: Emitter, node: Node) -> Results:
    sequence, _ = _sequence(node), node.input(1)
    parts = _known(g, sequence, place := _position(g, node, 1, sequence))
    return Tensor(parts[1][0] if parts else g.apply(ops.ArrayRead(), sequence.value, place), sequence.narrow)


@imports("SequenceInsert")
def sequence_insert(g: Emitter, node: Node) -> Results:
    sequence = _sequence(node)
    item, length = _member(node, 1, sequence.element), _length(g, sequence)
    appended = g.apply(ops.ArrayWrite(), sequence.value, length, item)
    if not node.has(2):
        is_listed = sequence.items is not None and len(sequence.items) < _MOST_LISTED
        return Tensor(appended, sequence.narrow, items=(*(sequence.items or ()), item) if is_listed else None)
    if parts := _known(g, sequence, place := _position(g, node, 2, sequence, spare=1)):
        return _listing(g, [*parts[0], item, *parts[1]], sequence.element)
    order = g.concat(0, g.arange(place), g.vector(length), g.slice(g.arange(length), 0, place, TO_THE_END))
    return Tensor(g.apply(ops.ArrayTake(), appended, order), sequence.narrow)


@imports("SequenceErase")
def sequence_erase(g: Emitter, node: Node) -> Results:
    sequence = _sequence(node)
    if parts := _known(g, sequence, place := _position(g, node, 1, sequence)):
        return _listing(g, [*parts[0], *parts[1][1:]], sequence.element)
    after = g.slice(g.arange(_length(g, sequence)), 0, g.add(place, 1), TO_THE_END)
    return Tensor(g.apply(ops.ArrayTake(), sequence.value, g.concat(0, g.arange(place), after)), sequence.narrow)


@imports("ConcatFromSequence")
def concat_from_sequence(g: Emitter, node: Node) -> Results:
    sequence, axis, stacks = _sequence(node), node.required("axis", int), node.attribute("new_axis", False)
    if sequence.items:
        joined = g.concat(axis, *(g.unsqueeze(x, axis) if stacks else x for x in sequence.items))
    else:
        joined = g.apply_all(ops.ArrayJoin(axis, stacks), sequence.value)[0]
    return Tensor(joined, sequence.narrow)


@imports("SplitToSequence")
def split_to_sequence(g: Emitter, node: Node) -> Results:
    x, element = node.input(), node.element()
    axis, drops_axis = x.type.axis(node.attribute("axis", 0)), not (node.attribute("keepdims", True) or node.has(1))
    ends = _ends_of_parts(g, g.size(x, axis), node.optional(1))
    starts = g.concat(0, g.integers([0]), ends)

    def part(number: Value) -> Value:
        if drops_axis:
            return g.take(x, number, axis)
        return g.slice(x, axis, *(settled(g, g.take(bounds, number)) for bounds in (starts, ends)))

    if (known := g.evaluate_now(count := g.size(ends))) is not None and known <= _MOST_LISTED:
        return _listing(g, [part(g.constant(number, INT64)) for number in range(int(known))], element)

    def step(number: Value, state: Sequence[Tensor]) -> Iteration:
        longer = g.apply(ops.ArrayWrite(), state[0].value, number, part(number))
        return Iteration(g.less(g.add(number, 1), count), [Tensor.of(longer, element)])

    return repeat(g, g.less(0, count), step, [_empty(g, element)])


def _ends_of_parts(g: Emitter, size: Value, split: Value | None) -> Value:
    """`split` is the size of each part, or one size for all but the last."""
    split = split or g.constant(1, INT64)
    if split.type.dtype.kind != "i" or split.type.rank > 1:
        raise ShapeError(f"split must be an integer or a list of them, but is {split.type}")
    split = g.cast(split, INT64)
    if split.type.rank:
        ends = g.apply(ops.Scan("sum", 0), split)
        negatives = g.reduce("sum", g.cast(g.less(split, 0), INT64), 0)
        fits = g.logical_and(g.equal(g.reduce("sum", split, 0), size), g.equal(negatives, 0))
    else:
        step, fits = g.maximum(split, 1), g.less(0, split)
        starts = g.apply(ops.Range(), g.constant(0, INT64), size, step)
        ends = g.add(starts, g.minimum(step, g.subtract(size, starts)))
    return ends if g.evaluate_now(fits) else g.apply(ops.Check("split doesn't fit the input's size"), fits, ends)


@imports("SequenceMap")
def sequence_map(g: Emitter, node: Node) -> Results:
    body, operands, length = node.required("body", GraphRecord), node.tensors(), _length(g, _sequence(node))
    for other in (x for x in operands[1:] if x.is_sequence):
        length = g.apply(ops.Check("the sequences differ in length"), g.equal(length, _length(g, other)), length)
    elements = [element_numbered(port.code) for port in body.outputs]

    def step(number: Value, lists: Sequence[Tensor]) -> Iteration:
        given = [Tensor(g.apply(ops.ArrayRead(), x.value, number), x.narrow) if x.is_sequence else x for x in operands]
        pairs = list(zip(lists, node.scope.run_graph(body, given), strict=True))
        if any(x.is_sequence or x.element != y.element for y, x in pairs):
            raise ModelError("its body's outputs aren't what it declares")
        longer = [Tensor(g.apply(ops.ArrayWrite(), y.value, number, x.value), x.narrow) for y, x in pairs]
        return Iteration(g.less(g.add(number, 1), length), longer)

    return repeat(g, g.less(0, length), step, [_empty(g, element) for element in elements])


@imports("Optional")
def optional(g: Emitter, node: Node) -> Results:
    if node.has(0):
        node.ignore("type")
        return replace(node.tensor(), present=g.constant(True))
    port = node.required("type", Declaration)
    element = element_numbered(port.code)
    type = TensorType(element.dtype, None if port.shape is None else (UNKNOWN,) * len(port.shape))
    type.check_possible()
    blank = stand_in(g, TensorType.of_tensors(type) if port.is_sequence else type)
    return replace(Tensor.of(blank, element), present=g.constant(False))


@imports("OptionalHasElement")
def optional_has_element(g: Emitter, node: Node) -> Results:
    return (node.tensor().present or g.constant(True)) if node.has(0) else g.constant(False)


@imports("OptionalGetElement")
def optional_get_element(g: Emitter, node: Node) -> Results:
    if (held := node.tensor()).present is None or g.evaluate_now(held.present):
        return replace(held, present=None)
    return Tensor(g.apply(ops.Check("the optional is empty"), held.present, held.value), held.narrow)
