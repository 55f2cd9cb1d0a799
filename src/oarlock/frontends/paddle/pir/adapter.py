"""Turns PIR's numbered values and nested blocks into ProgramDesc's named variables and list of blocks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.paddle_records import (
    BFLOAT16_CODE,
    DTYPES,
    Block,
    OperatorRecord,
    ProgramRecord,
    Variable,
    VariableKind,
    VariableReference,
)
from oarlock.formats.pir import PARAMETER, PirBlock, PirOperator, PirProgram, PirValue
from oarlock.frontends.imported import naming
from oarlock.frontends.paddle.pir.forms import Setting, find_form
from oarlock.frontends.paddle.release_detection import paddle_of_pir

T = TypeVar("T")
U = TypeVar("U")

LEFT_OUT = 0
YIELD = "cf.yield"

_BOOKKEEPING = frozenset({"place", "dst_place_type", "stop_gradient", "persistable", "chunk_id", "is_inplace"})
_MOST_FOLDED_ITEMS = 64
_REAL_CODES = {code for code, dtype in DTYPES.items() if dtype.kind != "c"}


def adapt(program: PirProgram) -> ProgramRecord:
    adapter = _Adapter(program.main)
    adapter.add_block(program.main)
    return ProgramRecord(paddle_of_pir(program.version), adapter.blocks)


class _Adapter:
    def __init__(self, main: PirBlock) -> None:
        self.blocks: list[Block] = []
        self._open: list[Block] = []
        self._columns = itertools.count()
        self._names: dict[int, list[str]] = {LEFT_OUT: []}
        """The variables of each value: one for a tensor, and any number for a list."""
        self._computed: dict[int, PirValue] = {}
        self._numbers: dict[str, list[Any]] = {}
        """The items of the small constants, which may be settings of later operators."""
        self._overwritten = {
            operand
            for operator in main.walk()
            for index, operand in enumerate(operator.operands)
            if index == find_form(operator.name).overwrites
        }

    def add_block(self, block: PirBlock, targets: Sequence[str] = ()) -> int:
        """Adds a block that leaves what it yields in `targets`, and returns its index."""
        index = len(self.blocks)
        self.blocks.append(Block({}, []))
        self._open.append(self.blocks[index])
        self._add_operators(block, targets)
        self._open.pop()
        return index

    def _add_operators(self, block: PirBlock, targets: Sequence[str]) -> None:
        yielded: list[str] = []
        for operator in block.operators:
            with naming(operator.name):
                if operator.name == YIELD:
                    yielded = self._read_all(operator.operands)
                else:
                    STRUCTURE.get(operator.name, _Adapter.ordinary)(self, operator)
        # A loop may yield its arguments in another order, so all are read before any is written.
        held = [f"{target} yielded" for target in targets]
        self._assign(yielded, held)
        self._assign(held, targets)

    def ordinary(self, operator: PirOperator) -> None:
        form = find_form(operator.name)
        attributes = {
            form.renamed.get(name, name): value
            for name, value in operator.attributes.items()
            if name not in _BOOKKEEPING and name not in form.ignored
        }
        record = OperatorRecord(form.type, {}, {}, attributes | form.fixed, operator.name)
        for index, operand in enumerate(operator.operands):
            role, names = form.operand(index), self._read(operand)
            if names and isinstance(role, Setting):
                self._set(record, role, names)
            elif names and isinstance(role, str):
                record.inputs.setdefault(role, []).extend(names)
                if (
                    role == "Filter" and operand in self._computed
                ):  # Its declared shape may be all that tells the window.
                    self._declare(self._computed[operand], _only(names), persistable=False)
        for index, result in enumerate(operator.results):
            if index == 0 and form.overwrites is not None:
                self._names[result.id] = self._read_all(operator.operands[form.overwrites :][:1])
            else:
                self._define(result)
            if names := self._names[result.id]:
                record.outputs.setdefault(form.result(index), []).extend(names)
        self._open[-1].operators.append(record)
        self._note_constant(operator)

    def _set(self, record: OperatorRecord, setting: Setting, names: list[str]) -> None:
        """A constant operand becomes the attribute that it was before PIR. Any other stays a tensor."""
        if all(name in self._numbers for name in names):
            items = tuple(_whole(item) for name in names for item in self._numbers[name])
            record.attributes[setting.attribute] = items[0] if len(items) == 1 and not setting.is_list else items
        elif setting.slot:
            record.inputs[setting.slot] = names
        else:
            references = tuple(map(VariableReference, names))
            record.attributes[setting.attribute] = references if len(references) > 1 else references[0]

    def _note_constant(self, operator: PirOperator) -> None:
        if operator.name not in ("pd_op.full", "pd_op.full_int_array"):
            return
        result, items = _only(operator.results), operator.attributes.get("value")
        if not isinstance(items, tuple):
            count = math.prod(result.shape)
            items = (items,) * count if 0 <= count <= _MOST_FOLDED_ITEMS else (None,)
        is_plain = result.dtype_code in _REAL_CODES and all(isinstance(item, int | float) for item in items)
        if is_plain and result.id not in self._overwritten:
            self._numbers[self._read_one(result.id)] = np.array(items).astype(DTYPES[result.dtype_code]).tolist()

    def parameter(self, operator: PirOperator) -> None:
        self._declare(_only(operator.results), _text(operator, "parameter_name"), operator.persistable)

    def data(self, operator: PirOperator) -> None:
        name = _text(operator, "name")
        self._declare(_only(operator.results), name, operator.persistable)
        if not operator.persistable:
            self._emit("feed", {}, {"Out": [name]}, col=next(self._columns))

    def fetch(self, operator: PirOperator) -> None:
        name = _text(operator, "name")
        self._assign(self._read_all(operator.operands), [name])
        self._declare(_only(operator.results), name, persistable=False)
        self._emit("fetch", {"X": [name]}, {}, col=operator.attributes.get("col"))

    def label(self, operator: PirOperator) -> None:
        """Names a value for Paddle's executor, and computes nothing."""

    def combine(self, operator: PirOperator) -> None:
        self._names[_only(operator.results).id] = self._read_all(operator.operands)

    def split(self, operator: PirOperator) -> None:
        for result, name in _pairs(operator.results, self._read_all(operator.operands)):
            self._names[result.id] = [name]

    def item(self, operator: PirOperator) -> None:
        names, index = self._read_all(operator.operands), operator.attributes.get("index")
        if not isinstance(index, int) or not 0 <= index < len(names):
            raise ModelError(f"index is {index!r}, but the list has {len(names)} tensors")
        self._names[_only(operator.results).id] = [names[index]]

    def create_array(self, operator: PirOperator) -> None:
        array = _only(operator.results)
        name = _only(self._define(array))
        self._open[-1].variables[name] = Variable(name, VariableKind.TENSOR_ARRAY, array.dtype_code, (), 0, False)

    def branch(self, operator: PirOperator) -> None:
        results = self._define_all(operator.results)
        blocks = {
            name: self.add_block(block, results) for name, block in _pairs(("true", "false"), self._arms(operator))
        }
        condition = self._read_all(operator.operands)
        self._emit("if", {"Cond": condition}, {}, true_block=blocks["true"], false_block=blocks["false"])

    @staticmethod
    def _arms(operator: PirOperator) -> tuple[PirBlock, ...]:
        """An `if` without results may have no `else`."""
        return operator.blocks + (PirBlock((), ()),) * (len(operator.blocks) == 1)

    def loop(self, operator: PirOperator) -> None:
        body = _only(operator.blocks)
        condition, carried = f"%condition{len(self.blocks)}", self._define_all(body.arguments)
        self._assign(self._read_all(operator.operands), [condition, *carried])
        self._emit("while", {"Condition": [condition]}, {}, sub_block=self.add_block(body, [condition, *carried]))
        self._assign(carried, self._define_all(operator.results))

    def python_layer(self, operator: PirOperator) -> None:
        """Its block is the forward pass."""
        self._add_operators(_only(operator.blocks), self._define_all(operator.results))

    def _read(self, id: int) -> list[str]:
        if id not in self._names:
            raise ModelError(f"the value %{id} is read before anything defines it")
        return self._names[id]

    def _read_one(self, id: int) -> str:
        return _only(self._read(id))

    def _read_all(self, ids: Iterable[int]) -> list[str]:
        return [name for id in ids for name in self._read(id)]

    def _define(self, value: PirValue) -> list[str]:
        if value.items is not None:
            self._names[value.id] = [f"%{value.id}.{index}" for index in range(len(value.items))]
        else:
            self._names[value.id] = [f"%{value.id}"]
            if value.dtype_code == BFLOAT16_CODE and value.kind is VariableKind.TENSOR:  # The importer rounds these.
                self._declare(value, f"%{value.id}", persistable=False)
            self._computed[value.id] = value
        return self._names[value.id]

    def _define_all(self, values: Iterable[PirValue]) -> list[str]:
        return [name for value in values for name in self._define(value)]

    def _declare(self, value: PirValue, name: str, persistable: bool) -> None:
        if value.kind is not VariableKind.TENSOR:
            raise UnsupportedError(f"{name!r} is not a dense tensor")
        self._names[value.id] = [name]
        self.blocks[0].variables.setdefault(
            name, Variable(name, value.kind, value.dtype_code, value.shape, 0, persistable)
        )

    def _assign(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        for source, target in _pairs(sources, targets):
            self._emit("assign", {"X": [source]}, {"Out": [target]})

    def _emit(self, type: str, inputs: dict[str, list[str]], outputs: dict[str, list[str]], **attributes: Any) -> None:
        self._open[-1].operators.append(OperatorRecord(type, inputs, outputs, attributes, f"pd_op.{type}"))


STRUCTURE: dict[str, Callable[[_Adapter, PirOperator], None]] = {
    PARAMETER: _Adapter.parameter,
    YIELD: _Adapter.label,
    "builtin.combine": _Adapter.combine,
    "builtin.shadow_output": _Adapter.label,
    "builtin.slice": _Adapter.item,
    "builtin.split": _Adapter.split,
    "pd_op.create_array": _Adapter.create_array,
    "pd_op.data": _Adapter.data,
    "pd_op.feed": _Adapter.data,
    "pd_op.fetch": _Adapter.fetch,
    "pd_op.if": _Adapter.branch,
    "pd_op.pylayer": _Adapter.python_layer,
    "pd_op.while": _Adapter.loop,
}
"""The operators that give a program its structure. All others go by their `Form`."""

BOUNDARY = (PARAMETER, "pd_op.data", "pd_op.feed", "pd_op.fetch")


def _whole(number: float) -> float:
    """Counts and axes are often held in float tensors."""
    return int(number) if abs(number) < 2**53 and number % 1 == 0 else number


def _only(items: Sequence[T]) -> T:
    if len(items) != 1:
        raise ModelError(f"it has {len(items)} values or blocks where one belongs")
    return items[0]


def _pairs(left: Sequence[T], right: Sequence[U]) -> Iterable[tuple[T, U]]:
    if len(left) != len(right):
        raise ModelError(f"it pairs {len(left)} values or blocks with {len(right)}")
    return zip(left, right, strict=True)


def _text(operator: PirOperator, name: str) -> str:
    if not isinstance(text := operator.attributes.get(name), str):
        raise ModelError(f"the attribute {name} is missing")
    return text
