"""Pointers. Offsets count items, not bytes."""

from __future__ import annotations

import functools
from typing import Self

from oarlock.jit import offsets
from oarlock.jit.conversions import Item, cast, from_half, to_float, to_half
from oarlock.jit.integers import INTEGERS, Int64, Integer, Uint8, Uint16
from oarlock.jit.values import Bool, Float, Index, Int, V, Value, spell

_BYTES = {"i8": "1", "i16": "2", "i32": "4", "float": "4", "i64": "8"}
"""Alignments. They are an operand of masked loads and stores up to LLVM 21, and later ones still read it."""


class Pointer(Value):
    element = "ptr"
    item = ""

    def __add__(self, offset: Index) -> Self:
        if isinstance(offset, int) and offset == 0:
            return self
        if self.function.target.folds_offsets:
            items = offset.name if isinstance(offset, Int) else int(offset)
            return self.named(offsets.moved(self.function, self.name, items, int(_BYTES[self.item])))
        return self._computed(f"getelementptr {self.item}, {self}, i64 {spell(offset)}")

    def _accessed(self) -> Self:
        return self.named(offsets.accessed(self.function, self.name)) if self.function.target.folds_offsets else self

    def as_ints(self) -> Ints:
        return Ints(self.function, self.name)

    def as_items(self, dtype: str) -> Items:
        return Items.of(dtype)(self.function, self.name)

    def as_floats(self) -> Floats:
        return Floats(self.function, self.name)

    def prefetch(self) -> None:
        """Asks for the cache line into the second level. Any address will do."""
        if self.function.target.architecture == "wasm32":
            return
        arguments = ("ptr", self.name), ("i32", "0"), ("i32", "2"), ("i32", "1")
        self.function.emit(self.function.intrinsic("void", "prefetch.p0", *arguments))

    def _read(self, kind: type[V], lanes: int, count: Index | None = None, constant: bool = False) -> V:
        value, mask, alignment = kind(self.function, "", lanes), self._mask(lanes, count), _BYTES[kind.element]
        if mask is None:
            instruction = f"load {value.type}, {self._accessed()}, align {alignment}"
        else:
            arguments = ("ptr", self.name), ("i32", alignment), (mask.type, mask.name), (value.type, "zeroinitializer")
            instruction = self.function.intrinsic(value.type, f"masked.load.{_suffix(value)}.p0", *arguments)
        value.name = (self.function.pure if constant else self.function.result)(instruction)
        return value

    def _write(self, value: Value, count: Index | None = None) -> None:
        mask, alignment = self._mask(value.lanes, count), _BYTES[value.element]
        if mask is None:
            self.function.emit(f"store {value}, {self._accessed()}, align {alignment}")
        elif isinstance(count, int) and (count == 1 or not self.function.target.has_mask_registers):
            # AMD's masked stores take 20 cycles or more. With a mask of one lane, LLVM forgets to narrow an integer.
            for first, size in pieces(count):
                part = value.shuffled(value, range(first, first + size)) if size > 1 else value.lane(first)
                (self + first)._write(part)
        else:
            arguments = (value.type, value.name), ("ptr", self.name), ("i32", alignment), (mask.type, mask.name)
            self.function.emit(self.function.intrinsic("void", f"masked.store.{_suffix(value)}.p0", *arguments))

    def _mask(self, lanes: int, count: Index | None) -> Bool | None:
        return None if count is None or (isinstance(count, int) and count >= lanes) else first_lanes(self, count)


def pieces(count: int) -> list[tuple[int, int]]:
    """The start and the size of each, where so many items are cut into powers of two."""
    sizes = [1 << bit for bit in reversed(range(count.bit_length())) if count >> bit & 1]
    return [(count & -2 * size, size) for size in sizes]


def _suffix(vector: Value) -> str:
    return f"v{vector.lanes}{'f32' if vector.element == 'float' else vector.element}"


class Floats(Pointer):
    item = "float"

    def __getitem__(self, offset: Index) -> Float:
        return (self + offset)._read(Float, 1)

    def __setitem__(self, offset: Index, value: Float) -> None:
        (self + offset)._write(value)

    def constant(self, offset: Index) -> Float:
        """An item that the kernel never writes, so that reading it twice costs one load."""
        return (self + offset)._read(Float, 1, constant=True)

    def spread_at(self, offset: Index, lanes: int) -> Float:
        """An item in every lane."""
        if lanes < 16 or "sse4a" not in self.function.target.features:
            return self[offset].spread(lanes)
        # On Zen, `vbroadcastss` takes a turn of an arithmetic pipe and this doesn't. LLVM would swap it for that.
        load = f'asm "vpbroadcastd $1, $0", "=v,*m"(ptr elementtype(float) {(self + offset).name}) memory(argmem: read)'
        return Float(self.function, self.function.result(f"call <{lanes} x float> {load}"), lanes)

    def load(self, offset: Index = 0, count: Index | None = None, *, constant: bool = False) -> Float:
        """A vector. With a `count`, only that many items are read, and the other lanes are 0."""
        return (self + offset)._read(Float, self.function.target.lanes, count, constant)

    def store(self, offset: Index, value: Float, count: Index | None = None) -> None:
        (self + offset)._write(value.spread(), count)


class Items(Pointer):
    """To a tensor of any of `DTYPES`. Its vectors have as many lanes as those of floats, whatever their width.

    What is stored is cast to the dtype.
    """

    dtype = ""
    _stored: type[Float | Integer]

    @staticmethod
    @functools.cache
    def of(dtype: str) -> type[Items]:
        integers: dict[str, type[Integer]] = {"float16": Uint16, "bool": Uint8, **INTEGERS}
        stored: type[Float | Integer] = integers.get(dtype) or {"float32": Float}[dtype]
        return type(f"Items[{dtype}]", (Items,), {"dtype": dtype, "_stored": stored, "item": stored.element})

    def __getitem__(self, offset: Index) -> Item:
        return self._decoded((self + offset)._read(self._stored, 1))

    def __setitem__(self, offset: Index, value: Item | Int) -> None:
        item = Int64(self.function, value.name) if isinstance(value, Int) else value
        (self + offset)._write(self._encoded(item))

    def constant(self, offset: Index) -> Item:
        """As for `Floats`."""
        return self._decoded((self + offset)._read(self._stored, 1, constant=True))

    def index(self, offset: Index) -> Int:
        """An item as a size or a position."""
        return Int(self.function, cast(self[offset], "int64").name)

    def load(self, offset: Index = 0, count: Index | None = None, *, constant: bool = False) -> Item:
        return self._decoded((self + offset)._read(self._stored, self.function.target.lanes, count, constant))

    def floats(self, offset: Index = 0, count: Index | None = None, *, constant: bool = False) -> Float:
        """A vector, cast to float32."""
        return to_float(self.load(offset, count, constant=constant))

    def vector(self, offset: Index, lanes: int) -> Item:
        """One of another length than the target's. Assigning it to an offset stores it."""
        return self._decoded((self + offset)._read(self._stored, lanes))

    def store(self, offset: Index, value: Item, count: Index | None = None) -> None:
        (self + offset)._write(self._encoded(value).spread(), count)

    def _decoded(self, stored: Float | Integer) -> Item:
        return from_half(stored) if isinstance(stored, Uint16) and self.dtype == "float16" else cast(stored, self.dtype)

    def _encoded(self, value: Item) -> Value:
        item = cast(value, self.dtype)
        if isinstance(item, Bool):
            return cast(item, "uint8")
        return to_half(item) if isinstance(item, Float) and self.dtype == "float16" else item


def first_lanes(beside: Value, count: Index) -> Bool:
    """A mask of the first `count` lanes. Memory access under one that isn't fixed is slow on SSE and NEON."""
    function, lanes = beside.function, beside.function.target.lanes
    if isinstance(count, int):
        return Bool(function, f"<{', '.join(f'i1 {int(lane < count)}' for lane in range(lanes))}>", lanes)
    positions = Float(function, f"<{', '.join(f'float {lane}.0' for lane in range(lanes))}>", lanes)
    limit = count.to_float()
    return positions < (limit.fenced() if function.target.has_mask_registers else limit)  # So it stays no constant.


class Ints(Pointer):
    """To sizes and positions, or the items of an int64 tensor."""

    item = "i64"

    def __getitem__(self, offset: Index) -> Int:
        return Int(self.function, self.function.result(f"load i64, {(self + offset)._accessed()}, align 8"))

    def __setitem__(self, offset: Index, value: Index) -> None:
        self.function.emit(f"store i64 {spell(value)}, {(self + offset)._accessed()}, align 8")

    def acquire(self) -> Int:
        """Reads what another thread has released, along with all that it wrote before."""
        return Int(self.function, self.function.result(f"load atomic i64, {self} acquire, align 8"))

    def release(self, value: Index) -> None:
        self.function.emit(f"store atomic i64 {spell(value)}, {self} release, align 8")

    def fetch_add(self, amount: Index) -> Int:
        return Int(self.function, self.function.result(f"atomicrmw add {self}, i64 {spell(amount)} acq_rel"))

    def compare_and_swap(self, expected: Int, wanted: Int) -> Bool:
        outcome = self.function.result(f"cmpxchg {self}, {expected}, {wanted} acq_rel acquire")
        return Bool(self.function, self.function.pure(f"extractvalue {{i64, i1}} {outcome}, 1"))
