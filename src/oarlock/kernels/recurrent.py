"""Recurrent cells. A thread takes a group of sequences through all their steps, and keeps their states in scratch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from oarlock import ops
from oarlock.frozen import Frozen
from oarlock.ir import (
    INT64,
    Array,
    ceil_divide,
    product,
    select,
)
from oarlock.jit import Float, Floats, Index, Int, Ints, Variable, maths
from oarlock.kernels.checks import checked_offsets
from oarlock.kernels.heap import PLACES, Heap, key_of, place_of
from oarlock.kernels.lowering import lowers
from oarlock.kernels.product import Panels, multiply
from oarlock.lazy import lazy
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_FLOATS
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

ACTIVATIONS: dict[str, Callable[[Float], Float]] = {
    "identity": lambda x: x,
    "relu": lambda x: maths.maximum(x, 0),
    "sigmoid": maths.sigmoid,
    "tanh": maths.tanh,
}
NUMBER, FIRST_ROW, LENGTH, FIELDS = range(4)
"""A sequence's entry in the table. In a group, the longest comes first, so those still running are the first few."""


class Layer(Frozen):
    cell: ops.Recurrent
    hidden: int
    products: tuple[tuple[str, Panels], ...]
    """The gates whose weights are multiplied in one go, and how those are packed."""
    has_first_states: bool
    has_shares: bool
    """As `Streams` has."""

    @lazy
    def group_size(self) -> int:
        return min(panels.rows for _, panels in self.products)

    @lazy
    def pitch(self) -> int:
        """Floats of scratch for a sequence's state or gate."""
        return -(-self.hidden // CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS

    @property
    def sequence_scratch(self) -> int:
        """Its states, a spare one, and its gates."""
        return self.pitch * (self.cell.state_count + 1 + len(self.cell.gates))


class Group:
    """The code that reaches a group's memory. Takes the kernel's next arguments."""

    def __init__(self, k: Kernel, layer: Layer) -> None:
        self.k, self.layer, states = k, layer, range(layer.cell.state_count)
        self.x, self.stride = k.next_pointer(Floats), k.next_int()
        self.shares = k.next_pointer(Floats) if layer.has_shares else None
        self.weights = [k.next_pointer(Floats) for _ in layer.products]
        self.vectors = [k.next_pointer(Floats) for _ in range(layer.cell.vectors)]
        self.firsts = [k.next_pointer(Floats) for _ in states if layer.has_first_states]
        self.histories, self.lasts = ([k.next_pointer(Floats) for _ in states] for _ in range(2))

    def state(self, member: Index, index: int) -> Floats:
        """The index after the last state's is the spare one."""
        return self.k.scratch + member * self.layer.sequence_scratch + index * self.layer.pitch

    def sums(self, member: Index, gate: str) -> Floats:
        """A gate's product with the weights. Gates that are multiplied in one go lie side by side."""
        order = "".join(gates for gates, _ in self.layer.products)
        return self.state(member, self.layer.cell.state_count + 1) + order.index(gate) * self.layer.hidden

    def copy(self, source: Floats | None, destination: Floats) -> None:
        """One state, or zeros."""
        for column, count in self.k.vectors(self.layer.hidden):
            destination.store(column, self.k.vector(0) if source is None else source.load(column, count), count)


@dataclass
class Step:
    """One step of the first `running` sequences of a group."""

    group: Group
    table: Ints
    number: Int
    running: Int

    def multiply(self, product: int, state: int = 0) -> None:
        group, k, layer = self.group, self.group.k, self.group.layer
        gates, panels = layer.products[product]
        sizes = sorted({1, layer.group_size // 2, layer.group_size})
        for fewer, size in zip([0, *sizes], sizes, strict=False):
            with k.when((self.running > fewer) & (self.running <= size)), k.loop(panels.count) as turn:
                # Every other step goes backwards, and so starts with the weights that are still cached.
                panel = k.select((self.number % 2).equals(0), turn, panels.count - 1 - turn)
                packed = group.weights[product] + panel * (layer.hidden * panels.width)
                rows = [group.state(member, state) for member in range(size)]
                for counts in panels.cases(k, panel):
                    sums = multiply(k, rows, packed, panels.width, counts, layer.hidden)
                    for member, totals in enumerate(sums):
                        for vector, (total, count) in enumerate(zip(totals, counts, strict=True)):
                            group.sums(member, gates[0]).store(panel * panels.width + vector * k.lanes, total, count)

    def scale_states(self, shares: Floats) -> None:
        for items in self.items():
            for index in range(self.group.layer.cell.state_count):
                items.set_state(index, items.state(index) * shares[items.row])

    def items(self) -> Iterator[CellVector]:
        group, k = self.group, self.group.k
        with k.loop(self.running) as member:
            row = self.table[member * FIELDS + FIRST_ROW] + self.number * group.stride
            for column, count in k.vectors(group.layer.hidden):
                yield CellVector(group, member, row, column, count)


@dataclass
class CellVector:
    """A vector of one sequence's items, at one step."""

    group: Group
    member: Int
    row: Int
    column: Index
    count: Index

    def _load(self, source: Floats) -> Float:
        return source.load(self.column, self.count)

    def input(self, gate: str) -> Float:
        gates, hidden = self.group.layer.cell.gates, self.group.layer.hidden
        return self._load(self.group.x + (self.row * len(gates) + gates.index(gate)) * hidden)

    def product(self, gate: str) -> Float:
        return self._load(self.group.sums(self.member, gate))

    def total(self, gate: str) -> Float:
        return self.input(gate) + self.product(gate)

    def vector(self, index: int) -> Float:
        return self._load(self.group.vectors[index])

    def state(self, index: int = 0) -> Float:
        return self._load(self.group.state(self.member, index))

    def set_state(self, index: int, value: Float) -> None:
        self.group.state(self.member, index).store(self.column, value, self.count)

    def finish(self, *states: Float) -> None:
        for index, (history, value) in enumerate(zip(self.group.histories, states, strict=True)):
            self.set_state(index, value)
            history.store(self.row * self.group.layer.hidden + self.column, value, self.count)


def _simple_step(cell: ops.Recurrent, step: Step) -> None:
    step.multiply(0)
    for items in step.items():
        items.finish(ACTIVATIONS[cell.activation](items.total("c")))


def _gru_step(cell: ops.Gru, step: Step) -> None:
    gate, spare = ACTIVATIONS[cell.gate_activation], cell.state_count
    step.multiply(0)
    if not cell.resets_product:
        for items in step.items():
            items.set_state(spare, gate(items.total("r")) * items.state())
        step.multiply(1, spare)
    for items in step.items():
        recalled = items.product("c")
        if cell.resets_product:
            recalled = gate(items.total("r")) * (recalled + items.vector(0))
        candidate, update = ACTIVATIONS[cell.activation](items.input("c") + recalled), gate(items.total("u"))
        start, end = (candidate, items.state()) if cell.update_keeps_state else (items.state(), candidate)
        items.finish(update.multiply_add(end - start, start))


def _lstm_step(cell: ops.Lstm, step: Step) -> None:
    def gate(items: CellVector, name: str, seen: Float) -> Float:
        total = items.total(name)
        peeped = seen.multiply_add(items.vector("ifo".index(name)), total) if cell.peepholes else total
        return ACTIVATIONS[cell.gate_activation](peeped)

    step.multiply(0)
    for items in step.items():
        memory, candidate = items.state(1), ACTIVATIONS[cell.activation](items.total("c"))
        memory = gate(items, "f", memory).multiply_add(memory, gate(items, "i", memory) * candidate)
        items.finish(gate(items, "o", memory) * ACTIVATIONS[cell.memory_activation](memory), memory)


STEPS: dict[type[ops.Recurrent], Callable[..., None]] = {
    ops.SimpleRnn: _simple_step,
    ops.Gru: _gru_step,
    ops.Lstm: _lstm_step,
}


def tabulate(
    k: Kernel,
    padded: bool,
    reverse: bool,
    are_full: bool,
    /,
    bounds: Ints,
    table: Ints,
    alarm: Int,
    count: Int,
    steps: Int,
) -> None:
    """Lists the sequences, the longest first. `bounds` has their lengths if `padded`, or else checked offsets.

    If they `are_full`, it isn't read.
    """
    keys = k.scratch.as_ints()
    with k.loop(count) as number:
        length = steps if are_full else bounds[number] if padded else bounds[number + 1] - bounds[number]
        k.alarm_if(~length.within(steps + 1), alarm)
        keys[number] = key_of(length.at_least(0).at_most(steps), number)
    heap = Heap(k, keys, count).arrange()
    with k.loop(count) as index:
        entry, key = table + index * FIELDS, heap.pop()
        entry[NUMBER], entry[LENGTH] = number, length = place_of(key), key // PLACES
        start, stride = (number, count) if padded else (bounds[number], 1)
        entry[FIRST_ROW] = start + (length - 1) * stride if reverse else start


def recur(k: Kernel, layer: Layer, /, sequences: Ints, count: Int, groups: Int, padded_steps: Int) -> None:
    group, hidden = Group(k, layer), layer.hidden
    with k.share(groups) as unit:
        first = unit * count // groups
        table, members = sequences + first * FIELDS, (unit + 1) * count // groups - first
        # A product may cover more rows than the group has members, so all the rows get a state.
        with k.loop(layer.group_size) as member:
            number = table[member.at_most(members - 1) * FIELDS + NUMBER]
            for index in range(layer.cell.state_count + 1):
                given = group.firsts[index] + number * hidden if index < len(group.firsts) else None
                group.copy(given, group.state(member, index))

        running = Variable(members)
        with k.loop(table[LENGTH]) as number, k.when(~k.is_stopped()):
            with k.repeat() as leave_if:
                leave_if(table[(running.value - 1) * FIELDS + LENGTH] > number)
                running.value -= 1
            step = Step(group, table, number, running.value)
            if group.shares is not None:
                step.scale_states(group.shares)
            STEPS[type(layer.cell)](layer.cell, step)

        with k.loop(members) as member:
            number = table[member * FIELDS + NUMBER]
            for index, (history, last) in enumerate(zip(group.histories, group.lasts, strict=True)):
                group.copy(group.state(member, index), last + number * hidden)
                with k.loop(table[member * FIELDS + LENGTH], padded_steps) as padding:
                    group.copy(None, history + (padding * count + number) * hidden)


def _pack(weights: Array, cell: ops.Recurrent, gates: str, panels: Panels) -> Array:
    return panels.pack(np.hstack([cell.columns(weights, gate) for gate in gates]))


@lowers(*STEPS, ops.Streams, when=lambda _, x, bounds, weights, *__: weights.value is not None)
def lower_recurrent(
    plan: Plan, op: ops.Recurrent | ops.Streams, x: TensorRef, bounds: TensorRef, weights: TensorRef, *others: TensorRef
) -> None:
    cell, shares = (op.cell, [bounds]) if isinstance(op, ops.Streams) else (op, [])
    hidden, (vectors, states), steps = len(weights.value), cell.split(others), x.shape[0]
    parts = ("ur", "c") if isinstance(cell, ops.Gru) and not cell.resets_product else (cell.gates,)
    products = tuple((gates, Panels.choose(plan.target, hidden, len(gates) * hidden)) for gates in parts)
    # The table says which way to go and where the rows are, so one kernel serves every direction and form.
    has_first_states = len(states) > 2 * cell.state_count
    layer = Layer(replace(cell, reverse=False, padded=False), hidden, products, has_first_states, bool(shares))
    packed = [
        plan.pack(p.count * p.width * hidden, _pack, weights.value, layer.cell, gates, p) for gates, p in products
    ]

    count, stride = states[-1].shape[0], x.shape[1] if cell.padded else 1
    plan.require((count < PLACES) & (steps < PLACES))
    table, bounds = plan.allocate(INT64, count, FIELDS), bounds if cell.padded else checked_offsets(plan, bounds, steps)
    kernel = plan.compile(tabulate, cell.padded, cell.reverse, layer.has_shares)
    plan.launch(kernel, 1, 64 * count, bounds, table, plan.alarm, count, steps, scratch=2 * count)

    groups = ceil_divide(count, layer.group_size)
    groups = select(count > layer.group_size // 2, plan.evened(groups, count), groups)
    arguments = (
        *(table, count, groups, steps if cell.padded else 0, x, -stride if cell.reverse else stride, *shares, *packed),
        *(vectors.at(index * hidden) for index in range(cell.vectors) if vectors),
        *states,
    )
    work = product(x.shape[:-1]) * len(cell.gates) * plan.vectors(hidden) * (hidden + 64)
    plan.launch(plan.compile(recur, layer), groups, work, *arguments, scratch=layer.group_size * layer.sequence_scratch)
