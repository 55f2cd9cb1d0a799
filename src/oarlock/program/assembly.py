"""Finishes a plan: frees its buffers, drops the arithmetic that nothing reads, and packs its weights."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from oarlock.ir import INT32, INT64, Array
from oarlock.ir.sizes import REQUIRE, Instruction, Tape
from oarlock.ir.types import MOST_AXES
from oarlock.jit import Routine
from oarlock.program import NodeInfo, Segment, Slot
from oarlock.program.layout import INSTRUCTION_FIELDS, Command, Lifetime, State
from oarlock.program.plan import LABEL, Plan, PlannedBuffer
from oarlock.program.storage import detached, reserving
from oarlock.program.tensor import TensorRef


def slot_of(tape: Tape, x: TensorRef) -> Slot:
    type, register = x.type, tape.register
    items = None if type.items is None else tuple(map(register, type.items))
    value = type.value.copy() if type.value is not None and type.value.size <= MOST_AXES else None
    return Slot(type.dtype, tuple(map(register, type.shape)), register(x.place), items, value)


def assemble(
    plan: Plan,
    inputs: Sequence[Slot],
    outputs: Sequence[TensorRef],
    sources: Mapping[int, NodeInfo],
    sizes: Mapping[int, int],
    packs: bool,
) -> Segment:
    """`sizes` has the first value of each of the inputs' registers. Unless it `packs`, every `Packing` is deferred."""
    tape, results = plan.tape, {x.buffers[0] for x in outputs}
    plan.end_block()
    tape.emit(Command.END)
    tape.computed.clear()  # Sizes refer to their tape, and so would leave cycles.
    slots = [slot_of(tape, x) for x in outputs]
    packed = [x for x in plan.buffers if packs and callable(x.contents) and x.is_always_needed]
    with reserving([x.size for x in packed if isinstance(x.size, int)]):
        resources, deferred = _resources(plan.buffers, packs)
    waiting = {number for number in deferred if not plan.buffers[number].is_always_needed}
    buffers = [_described(tape, x, number in results, number in waiting) for number, x in enumerate(plan.buffers)]
    instructions = _with_frees(plan, {number for number, x in enumerate(buffers) if x[1] == Lifetime.RUN} - results)

    live = {*range(State.WORDS), *plan.launches, *(buffer[0] for buffer in buffers)}
    for slot in itertools.chain(inputs, slots, *(source.inputs + source.outputs for source in sources.values())):
        live.update(slot.shape, slot.items or (), (slot.place,))
    instructions, labels = _without_labels(_without_dead(instructions, live))
    numbers = np.zeros(tape.registers, INT32)
    numbers[sorted(live)] = range(len(live))
    firsts = np.zeros(tape.registers, INT64)
    for values in ({register: number for number, register in tape.constants.items()}, labels, sizes):
        firsts[list(values)] = list(values.values())

    renumbered = numbers.tolist().__getitem__

    def compacted(slots: Sequence[Slot]) -> tuple[Slot, ...]:
        return tuple(
            Slot(
                dtype, tuple(map(renumbered, shape)), renumbered(place), items and tuple(map(renumbered, items)), value
            )
            for dtype, shape, place, items, value in slots
        )

    code = np.array([(x.opcode, x.result, *x.operands, 0, 0, 0)[:INSTRUCTION_FIELDS] for x in instructions], INT32)
    code[:, 1:] = numbers[code[:, 1:]]
    table = np.array(buffers, INT64)
    table[:, 0] = numbers[table[:, 0]]
    return Segment(
        compacted(inputs),
        compacted(slots),
        code,
        firsts[sorted(live)],
        numbers[plan.launches],
        table,
        resources,
        deferred,
        {n: x._replace(inputs=compacted(x.inputs), outputs=compacted(x.outputs)) for n, x in sources.items()},
        np.array([x.node for x in instructions], INT32),
    )


def _resources(
    buffers: Sequence[PlannedBuffer], packs: bool
) -> tuple[dict[int, Array | Routine], dict[int, Callable[[], Array] | Routine]]:
    resources: dict[int, Array | Routine] = {}
    deferred: dict[int, Callable[[], Array] | Routine] = {}
    for number, buffer in enumerate(buffers):
        if (contents := buffer.contents) is None or not buffer.uses:
            continue
        if isinstance(contents, np.ndarray):
            resources[number] = detached(contents)
        elif isinstance(contents, Routine):
            (resources if buffer.is_always_needed else deferred)[number] = contents
        elif not packs:
            deferred[number] = contents
        elif buffer.is_always_needed:
            resources[number] = contents()
        else:
            deferred[number] = functools.cache(functools.partial(_quietly, contents))
    return resources, deferred


def _quietly(pack: Callable[[], Array]) -> Array:
    with np.errstate(all="ignore"):  # As at load, a weight that overflows just becomes infinite.
        return pack()


def _described(tape: Tape, buffer: PlannedBuffer, is_result: bool, is_deferred: bool) -> tuple[int, int, bool, bool]:
    """The fields of a `Buffer`."""
    if buffer.is_input or buffer.contents is not None:
        return tape.register(0), Lifetime.ALWAYS, True, not is_deferred
    lasts = is_result or buffer.is_variable or len(buffer.uses) > 1
    size = tape.register(buffer.size if buffer.uses else 0)
    return size, Lifetime.RUN if lasts else Lifetime.BLOCK, is_result, False


def _with_frees(plan: Plan, numbers: Collection[int]) -> list[Instruction]:
    """Each of these buffers is freed after its last use, or after the loop or the branch that this is in."""
    frees = defaultdict(list)
    for number in numbers:
        buffer = plan.buffers[number]
        last = max(buffer.uses, default=buffer.defined)
        for region in plan.regions:
            if last in region and buffer.defined <= region.start:
                last = region[-1]
        frees[last].append(Instruction(Command.FREE, 0, (plan.tape.register(number),), 0))
    return [x for position, own in enumerate(plan.tape.instructions) for x in (own, *frees.get(position, ()))]


def _without_dead(instructions: Sequence[Instruction], live: set[int]) -> list[Instruction]:
    """Adds what the others read to the `live` registers."""
    kept = []
    for instruction in reversed(instructions):
        if instruction.opcode == REQUIRE:
            instruction = instruction._replace(result=0)
        elif 0 <= instruction.opcode < REQUIRE and instruction.result not in live:
            continue
        live.add(instruction.result)
        live.update(instruction.operands)
        kept.append(instruction)
    return kept[::-1]


def _without_labels(instructions: Sequence[Instruction]) -> tuple[list[Instruction], dict[int, int]]:
    """Also gives the position that each label's register holds."""
    kept: list[Instruction] = []
    labels = {}
    for instruction in instructions:
        if instruction.opcode == LABEL:
            labels[instruction.result] = len(kept)
        else:
            kept.append(instruction)
    return kept, labels
