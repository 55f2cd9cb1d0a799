"""Finds the variables that each sub-block must hand on, since something may read them before they are written again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from oarlock.errors import ModelError
from oarlock.formats.paddle_records import OperatorRecord, ProgramRecord, VariableKind, VariableReference
from oarlock.limits import enforce_nesting

BLOCK_ATTRIBUTES = ("sub_block", "true_block", "false_block", "blocks")


@dataclass
class Flow:
    """How a block or an operator uses variables."""

    reads: set[str] = field(default_factory=set)
    """Those whose earlier contents it may read."""
    writes: set[str] = field(default_factory=set)
    replaces: set[str] = field(default_factory=set)
    """Those that it is sure to write."""


class Liveness:
    def __init__(self, program: ProgramRecord) -> None:
        self.leaving: dict[int, list[str]] = {}
        """By block: the variables that it may write, and that may be read after its operator."""
        self.carried: dict[int, list[str]] = {}
        """By block of a loop: the variables that one iteration may pass to the next."""
        self.arrays: dict[int, list[str]] = {}
        """By block: the tensor arrays that start there, empty."""
        self._blocks = program.blocks
        self._flows: dict[int, Flow] = {}
        homes = {
            name: index
            for index, block in reversed(list(enumerate(program.blocks)))
            for name, variable in block.variables.items()
            if variable.kind is VariableKind.TENSOR_ARRAY
        }
        for name, index in homes.items():
            self.arrays.setdefault(index, []).append(name)
        if any(sub_blocks(record) for record in program.blocks[0].operators):
            self._summarise(0, depth=0)
            self._walk_back(0, set())

    def _summarise(self, index: int, depth: int) -> None:
        if index in self._flows or not 0 <= index < len(self._blocks):
            raise ModelError(f"block {index} is missing or belongs to another operator: is the file cut short?")
        enforce_nesting(depth, "blocks", ModelError)
        arrays = self.arrays.get(index, [])
        flow = self._flows[index] = Flow(set(), set(arrays), set(arrays))
        for record in self._blocks[index].operators:
            for block in sub_blocks(record):
                self._summarise(block, depth + 1)
            step = self.flow_of(record)
            flow.reads |= step.reads - flow.replaces
            flow.writes |= step.writes
            flow.replaces |= step.replaces

    def flow_of(self, record: OperatorRecord) -> Flow:
        reads, writes = {*_names(record.inputs.values()), *_references(record)}, set(_names(record.outputs.values()))
        if record.type == "write_to_array":
            reads |= writes
        elif record.type == "write_back":
            writes = set(_names(names for slot, names in record.inputs.items() if slot.startswith("Dst_")))
            reads = set(_names(names for slot, names in record.inputs.items() if slot.startswith("Src_")))
        inner = [self._flows[block] for block in sub_blocks(record)]
        if not inner:
            return Flow(reads, writes, set() if record.type == "select_output" else writes)
        if record.type == "while" or record.attributes.get("is_scalar_condition"):
            # These list all that their block touches. The block itself tells what is read before it is written.
            reads = {*record.inputs.get("Condition", []), *record.inputs.get("Cond", [])}
        replaces = inner[0].replaces & inner[1].replaces if len(inner) == 2 else set()
        if record.type == "pylayer":
            return inner[0]
        if record.type == "recurrent":
            return Flow(reads | inner[0].reads, writes, writes)
        return Flow(reads.union(*(flow.reads for flow in inner)), set().union(*(f.writes for f in inner)), replaces)

    def _walk_back(self, index: int, live: set[str]) -> None:
        for record in reversed(self._blocks[index].operators):
            for block in sub_blocks(record):
                flow = self._flows[block]
                needed = flow.writes & live
                self.leaving[block] = sorted(needed)
                if record.type == "while":
                    needed |= flow.writes & set(record.inputs.get("Condition", []))
                    self.carried[block] = sorted(flow.writes & flow.reads | needed - flow.replaces)
                    needed.update(self.carried[block])
                elif record.type == "recurrent":
                    needed = set(flow.writes)
                self._walk_back(block, needed)
            step = self.flow_of(record)
            live -= step.replaces
            live |= step.reads


def block_index(record: OperatorRecord, name: str) -> int | None:
    """A `pylayer` lists its forward pass and then its backward one, which inference never runs."""
    stated = record.attributes.get(name)
    index = stated[0] if name == "blocks" and isinstance(stated, tuple) and stated else stated
    return index if isinstance(index, int) else None


def sub_blocks(record: OperatorRecord) -> list[int]:
    indices = (block_index(record, name) for name in BLOCK_ATTRIBUTES if name in record.attributes)
    return [index for index in indices if index is not None]


def _names(slots: Iterable[list[str]]) -> Iterator[str]:
    return (name for names in slots for name in names)


def _references(record: OperatorRecord) -> Iterator[str]:
    for value in record.attributes.values():
        items = value if isinstance(value, tuple) else (value,)
        yield from (item.name for item in items if isinstance(item, VariableReference))
