"""The table of Paddle operators, and the view of one operator that its import function gets."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, cast

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.paddle_records import BFLOAT16_CODE, DTYPES, OperatorRecord, VariableReference
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.attributes import is_harmless
from oarlock.frontends.paddle.complex_tensors import refuse_complex
from oarlock.frontends.paddle.liveness import block_index
from oarlock.frontends.paddle.scope import Lod, LodValue, Scope
from oarlock.frozen import Frozen
from oarlock.ir import FLOAT32, DType, Value, all_known
from oarlock.ops import Emitter, Flatten

__all__ = ["Lod", "LodValue", "Operator", "imports"]

T = TypeVar("T")
Importer = Callable[[Emitter, "Operator"], None]

OPERATORS: dict[str, Importer] = {}
ARRAY_OPERATORS: dict[str, Importer] = {}
"""What some of `OPERATORS` mean when their input is a tensor array."""
UNCONFIRMED: set[str] = set()
HOW_TO_ADD = "docs/plugins.md shows how to add one in a few lines of Python"


def imports(*types: str, confirmed: bool = True) -> Callable[[Importer], Importer]:
    """Registers an operator's function. One that no framework could be run on for comparison isn't `confirmed`."""

    def register(function: Importer) -> Importer:
        OPERATORS.update(dict.fromkeys(types, function))
        if not confirmed:
            UNCONFIRMED.update(types)
        return function

    return register


def imports_on_arrays(*types: str) -> Callable[[Importer], Importer]:
    def register(function: Importer) -> Importer:
        ARRAY_OPERATORS.update(dict.fromkeys(types, function))
        return function

    return register


class SubBlock(Frozen):
    run: Callable[[Scope], None]
    leaving: Sequence[str]
    """The variables that it may write, and that may be read after it."""
    carried: Sequence[str]
    """The variables that it may pass to its next iteration."""
    forms: dict[str, LodValue]
    """What has been found out about those."""


class Surroundings(Protocol):
    """What an operator may ask of the program that it stands in."""

    release: releases.Release
    bfloat16: frozenset[str]
    """The variables that are declared so."""

    def declared_shape(self, name: str) -> tuple[int, ...]: ...

    def sub_block(self, index: int) -> SubBlock: ...


class Operator:
    """One operator of a program. Records which attributes and inputs are read, since an unread one fails the load."""

    def __init__(self, record: OperatorRecord, scope: Scope, program: Surroundings) -> None:
        self.type = record.type
        self.scope = scope
        self.results: dict[str, LodValue | None] = {}
        self._record, self._program, self._emitter = record, program, scope.emitter
        self._unread = {*record.attributes, *record.inputs}
        self._left_as_they_are: set[str] = set()

    def since(self, change: releases.Change) -> bool:
        """Whether the release that wrote the program had made a change of meaning."""
        return self._program.release.has(change, self._record.lite_target)

    def before(self, change: releases.Change) -> bool:
        return not self.since(change)

    def lod_since(self, change: releases.Change, slot: str = "X") -> Lod:
        """An input's LoD, for an operator that used to drop it."""
        return self.lod(slot) if self.since(change) else ()

    def lod_before(self, change: releases.Change, slot: str = "X") -> Lod:
        return self.lod(slot) if self.before(change) else ()

    def _read(self, name: str) -> LodValue:
        tensor = self.scope.read(name)
        if tensor.is_array:
            raise UnsupportedError(f"its input {name!r} is a tensor array")
        refuse_complex(self.type, tensor.value)
        return tensor

    def input_names(self, slot: str) -> list[str]:
        self._unread.discard(slot)
        return self._record.inputs.get(slot, [])

    def output_names(self, slot: str = "Out") -> list[str]:
        return self._record.outputs.get(slot, [])

    def input_name(self, slot: str = "X") -> str:
        return _only(self.input_names(slot), f"the input {slot}")

    def output_name(self, slot: str = "Out") -> str:
        return _only(self.output_names(slot), f"the output {slot}")

    def inputs(self, slot: str) -> list[Value]:
        return [self._read(name).value for name in self.input_names(slot)]

    def some_inputs(self, slot: str) -> list[Value]:
        if values := self.inputs(slot):
            return values
        raise ModelError(f"the input {slot} is missing")

    def input(self, slot: str = "X") -> Value:
        return self._read(self.input_name(slot)).value

    def optional(self, slot: str) -> Value | None:
        return self.input(slot) if slot in self._record.inputs else None

    def array(self, slot: str = "X") -> LodValue:
        if not (tensor := self.scope.read(self.input_name(slot))).is_array:
            raise ModelError(f"the input {slot} must be a tensor array")
        return tensor

    def declared_shape(self, slot: str) -> tuple[int, ...]:
        """What the program says of an input or output, with -1 for a free size. A hint, and () if there is none."""
        names = self._record.inputs.get(slot) or self.output_names(slot)
        return self._program.declared_shape(names[0]) if names else ()

    def gives_bfloat16(self) -> bool:
        return not self._program.bfloat16.isdisjoint(self.output_names())

    def block(self, name: str = "sub_block") -> SubBlock:
        """The block that an attribute names, or the first of those that it lists."""
        self._unread.discard(name)
        if (index := block_index(self._record, name)) is None:
            raise ModelError(f"the attribute {name} is missing, or names no block")
        return self._program.sub_block(index)

    def lod(self, slot: str = "X") -> Lod:
        return self.lods(slot)[0]

    def lods(self, slot: str) -> list[Lod]:
        if slot not in self._record.inputs:
            raise ModelError(f"the input {slot} is missing")
        return [self._read(name).lod for name in self._record.inputs[slot]]

    def offsets(self, slot: str = "X") -> Value:
        """The innermost level of an input's LoD."""
        if lod := self.lod(slot):
            return lod[-1]
        raise UnsupportedError(f"the input {slot} has no LoD")

    def attribute(self, name: str, default: T) -> T:
        """An attribute of the same kind as `default`."""
        self._unread.discard(name)
        value = self._record.attributes.get(name, default)
        if isinstance(value, VariableReference):
            raise UnsupportedError(f"the attribute {name} is given by a tensor")
        if isinstance(default, int | float) and isinstance(value, int):
            value = type(default)(value)
        if not isinstance(value, type(default)):
            raise ModelError(f"the attribute {name} must be of type {type(default).__name__}, but is {value!r}")
        return value

    def referenced(self, name: str) -> Value | None:
        """The tensor that an attribute names in place of a number, if it does."""
        if not isinstance(reference := self._record.attributes.get(name), VariableReference):
            return None
        self._unread.discard(name)
        return self._read(reference.name).value

    def texts(self, name: str) -> tuple[str, ...]:
        return self._items(name, (), str)

    def ints(self, name: str, default: tuple[int, ...] = ()) -> tuple[int, ...]:
        return tuple(map(int, self._items(name, default, int)))  # NumPy takes no bool for an axis or a size.

    def floats(self, name: str, default: tuple[float, ...] = ()) -> tuple[float, ...]:
        return self._items(name, default, int | float)

    def numbers(self, name: str, default: tuple[float, ...] = ()) -> tuple[Any, ...]:
        """As `floats`, but they may be complex."""
        return self._items(name, default, int | float | complex)

    def _items(self, name: str, default: tuple[T, ...], kind: Any) -> tuple[T, ...]:
        self._unread.discard(name)
        value = self._record.attributes.get(name, default)
        items = value if isinstance(value, tuple) else (value,)
        if any(isinstance(item, VariableReference) for item in items):
            raise UnsupportedError(f"the attribute {name} is given by a tensor")
        if not all(isinstance(item, kind) for item in items):
            raise ModelError(f"the attribute {name} must hold {'text' if kind is str else 'numbers'}, but is {value!r}")
        return cast("tuple[T, ...]", items)

    def choice(self, name: str, default: str, meanings: Mapping[str, T]) -> T:
        spelling = self.attribute(name, default)
        if spelling not in meanings:
            raise UnsupportedError(f"{name} is {spelling!r}, not one of {', '.join(map(repr, meanings))}")
        return meanings[spelling]

    def dtype(self, name: str = "dtype") -> DType:
        code = self.attribute(name, 5)
        if code == BFLOAT16_CODE:  # The importer rounds the result.
            return FLOAT32
        if code not in DTYPES:
            raise UnsupportedError(f"{name} is dtype number {code}")
        return DTYPES[code]

    def channel_axis(self, name: str = "data_format") -> int:
        first = dict.fromkeys(("NCHW", "NC", "NCL", "NCDHW", "AnyLayout", "ANYLAYOUT"), 1)
        return self.choice(name, "NCHW", first | dict.fromkeys(("NHWC", "NLC", "NDHWC"), -1))

    def scalar(self, slot: str, like: Value) -> Value | None:
        """An optional input of one item, in the dtype of `like`."""
        value = self.optional(slot)
        return value and self._emitter.cast(self._emitter.reshape(value, []), like.type.dtype)

    def integers(self, *sources: str) -> Value:
        """An integer vector from the first input slot that is filled, or else from the attribute named last."""
        *slots, attribute = sources
        given: list[Sequence[Value | int]] = [values for values in map(self.inputs, slots) if values]
        stated = self._record.attributes.get(attribute)
        items = stated if isinstance(stated, tuple) else (stated,)
        if references := [item for item in items if isinstance(item, VariableReference)]:
            self.ignore(attribute)
            given.append([self._read(reference.name).value for reference in references])
        else:
            given.append(self.ints(attribute))
        return self._emitter.integers([self._flat(item, alone=len(given[0]) == 1) for item in given[0]])

    def _flat(self, item: Value | int, alone: bool) -> Value | int:
        """One of several tensors is one item, which keeps the vector's length known."""
        if isinstance(item, Value) and not alone and (item.type.known_shape is None or not all_known(item.type.shape)):
            return self._emitter.reshape(item, [1])
        if isinstance(item, Value) and len(item.type.known_shape or ()) > 1:
            return self._emitter.apply(Flatten(0), item)
        return item

    def known_integers(self, *sources: str) -> tuple[int, ...]:
        """As `integers`, for a setting such as an axis, which must not depend on the model's inputs."""
        items = self._emitter.evaluate_now(self.integers(*sources))
        if items is None:
            raise UnsupportedError(f"{sources[-1]} isn't known until the model runs")
        return tuple(items.reshape(-1).tolist())

    def has(self, name: str) -> bool:
        """Whether an attribute, an input or an output is there. Asking doesn't count as reading it."""
        return name in self._record.attributes or name in self._record.inputs or name in self._record.outputs

    def ignore(self, *names: str) -> None:
        """Attributes or inputs that don't bear on inference."""
        self._unread.difference_update(names)

    def output(self, value: Value, slot: str = "Out", lod: Lod = ()) -> None:
        for name in self._record.outputs.get(slot, []):
            self.results[name] = LodValue(value, lod)

    def output_count(self, slot: str = "Out") -> int:
        return len(self._record.outputs.get(slot, []))

    def outputs(self, values: Sequence[Value], slot: str = "Out", lod: Lod = ()) -> None:
        """Fills a slot that holds several tensors."""
        self.output_tensors([LodValue(value, lod) for value in values], slot)

    def output_tensors(self, tensors: Sequence[LodValue], slot: str = "Out") -> None:
        """As `outputs`, with a LoD for each."""
        if len(tensors) != self.output_count(slot):
            raise ModelError(f"it gives {len(tensors)} tensors, but {slot} names {self.output_count(slot)}")
        self.results.update(zip(self.output_names(slot), tensors, strict=True))

    def leave(self, slot: str = "Out") -> None:
        """For outputs that are written through `scope`, and perhaps not at all."""
        self._left_as_they_are.add(slot)

    def must_give(self, slot: str) -> bool:
        return slot not in self._left_as_they_are

    def all_attributes(self) -> Mapping[str, Any]:
        self.ignore(*self._record.attributes)
        return self._record.attributes

    def refuse_unread(self) -> None:
        attributes = self._record.attributes
        unread = [
            f"{name}={attributes[name]!r}" if name in attributes else f"input {name}"
            for name in sorted(self._unread)
            if name not in attributes or not is_harmless(name, attributes[name])
        ]
        if unread:
            raise UnsupportedError(f"Oarlock doesn't know the meaning of {', '.join(unread)}")


def _only(names: list[str], role: str) -> str:
    if len(names) != 1:
        raise ModelError(f"{role} takes one tensor" if names else f"{role} is missing")
    return names[0]
