"""Integers, floats and truth values. Python's operators on them write instructions."""

from __future__ import annotations

import builtins
import copy
import struct
from collections.abc import Sequence
from typing import Literal, Self, TypeAlias, TypeVar

import numpy as np

from oarlock.jit import offsets
from oarlock.jit.function import Function

V = TypeVar("V", bound="Value")


class Value:
    element = ""
    """The LLVM type of one lane."""

    def __init__(self, function: Function, name: str, lanes: int = 1) -> None:
        self.function, self.name, self.lanes = function, name, lanes

    @property
    def type(self) -> str:
        return self._type_of(self.element)

    def _type_of(self, element: str) -> str:
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"

    def _filled(self, scalar: str, element: str) -> str:
        """A constant's spelling, in each of this value's lanes."""
        return scalar if self.lanes == 1 else f"splat ({element} {scalar})"

    def spread(self, lanes: int | None = None) -> Self:
        """A scalar in every lane of a vector."""
        lanes = lanes or self.function.target.lanes
        if self.lanes == lanes:
            return self
        vector, spread = f"<{lanes} x {self.element}>", copy.copy(self)
        first = self.function.pure(f"insertelement {vector} poison, {self}, i32 0")
        every = f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
        spread.name, spread.lanes = self.function.pure(every), lanes
        return spread

    def converted(self, operation: str, kind: builtins.type[V]) -> V:
        """By one of LLVM's conversions, such as `sext`."""
        return kind(
            self.function, self.function.pure(f"{operation} {self} to {self._type_of(kind.element)}"), self.lanes
        )

    def reinterpreted(self, kind: builtins.type[V], lanes: int) -> V:
        """The same bits, as so many lanes of another type."""
        value = kind(self.function, "", lanes)
        value.name = self.function.pure(f"bitcast {self} to {value.type}")
        return value

    def lane(self, index: Index) -> Self:
        return type(self)(self.function, self.function.pure(f"extractelement {self}, i64 {spell(index)}"))

    def shuffled(self, other: Self, picks: Sequence[int]) -> Self:
        """Lanes picked from this vector's followed by the other's."""
        order = ", ".join(f"i32 {pick}" for pick in picks)
        shuffle = f"shufflevector {self}, {other}, <{len(picks)} x i32> <{order}>"
        return type(self)(self.function, self.function.pure(shuffle), len(picks))

    def named(self, name: str) -> Self:
        """Another value of the same type."""
        return type(self)(self.function, name, self.lanes)

    def in_turn(self) -> Self:
        """Keeps its instruction where it was written. For wasm, LLVM orders them as if registers never ran out."""
        if self.function.target.architecture == "wasm32" and self.type in ("<4 x float>", "<4 x i32>"):
            self.function.emit(f'call void asm sideeffect "", "r"({self})')
        return self

    def _computed(self, instruction: str) -> Self:
        return self.named(self.function.pure(instruction))

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("this value is only known when the kernel runs: branch on it with `code.when`")


class Bool(Value):
    """A truth value, or one for each lane."""

    element = "i1"

    def __and__(self, other: Bool) -> Bool:
        return self._computed(f"and {self}, {other.name}")

    def __or__(self, other: Bool) -> Bool:
        return self._computed(f"or {self}, {other.name}")

    def __xor__(self, other: Bool) -> Bool:
        return self._computed(f"xor {self}, {other.name}")

    def __invert__(self) -> Bool:
        return self._computed(f"xor {self}, {self._filled('true', 'i1')}")

    def choose(self, chosen: V, otherwise: V) -> V:
        if self.function.target.architecture == "wasm32" and chosen.type == "<4 x float>":
            # LLVM would make `f32x4.relaxed_max` of a comparison and a choice, and that may drop a NaN.
            chosen = chosen.named(self.function.hidden(chosen.type, chosen.name))
        return chosen.named(self.function.pure(f"select {self}, {chosen}, {otherwise}"))

    def to_int(self) -> Int:
        return self.converted("zext", Int)

    def any(self) -> Bool:
        if self.lanes == 1:
            return self
        call = self.function.intrinsic("i1", f"vector.reduce.or.v{self.lanes}i1", (self.type, self.name))
        return Bool(self.function, self.function.pure(call))


class Int(Value):
    """A size or a position, in 64 bits. `//` and `%` are for operands that aren't negative."""

    element = "i64"

    def _binary(self, operation: str, left: Index, right: Index) -> Int:
        return self._computed(f"{operation} i64 {spell(left)}, {spell(right)}")

    def _compare(self, relation: str, other: Index) -> Bool:
        return Bool(self.function, self.function.pure(f"icmp {relation} {self}, {spell(other)}"))

    def __add__(self, other: Index) -> Int:
        if isinstance(other, int) and other == 0:
            return self
        total = self._binary("add nsw", self, other)
        if isinstance(other, int):
            offsets.note_sum(self.function, total.name, self.name, other)
        return total

    def __mul__(self, other: Index) -> Int:
        return self if isinstance(other, int) and other == 1 else self._binary("mul nsw", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Index) -> Int:
        return self._binary("sub nsw", self, other)

    def __rsub__(self, other: int) -> Int:
        return self._binary("sub nsw", other, self)

    def __floordiv__(self, other: Index) -> Int:
        return self._binary("udiv", self, other)

    def __rfloordiv__(self, other: int) -> Int:
        return self._binary("udiv", other, self)

    def __mod__(self, other: Index) -> Int:
        return self - self // other * other

    def __divmod__(self, other: Index) -> tuple[Int, Int]:
        return self // other, self % other

    def __lt__(self, other: Index) -> Bool:
        return self._compare("slt", other)

    def __le__(self, other: Index) -> Bool:
        return self._compare("sle", other)

    def __gt__(self, other: Index) -> Bool:
        return self._compare("sgt", other)

    def __ge__(self, other: Index) -> Bool:
        return self._compare("sge", other)

    def equals(self, other: Index) -> Bool:
        return self._compare("eq", other)

    def within(self, size: Index) -> Bool:
        """Whether `0 <= self < size`."""
        return self._compare("ult", size)

    def at_most(self, other: Index) -> Int:
        return self._computed(f"select {self < other}, {self}, i64 {spell(other)}")

    def at_least(self, other: Index) -> Int:
        return self._computed(f"select {self > other}, {self}, i64 {spell(other)}")

    def checked(self, operation: Literal["add", "sub", "mul"], other: Int) -> tuple[Int, Bool]:
        """The result, and whether it has overflowed."""
        operands = ("i64", self.name), ("i64", other.name)
        pair = self.function.pure(self.function.intrinsic("{i64, i1}", f"s{operation}.with.overflow.i64", *operands))
        result, overflows = (self.function.pure(f"extractvalue {{i64, i1}} {pair}, {field}") for field in (0, 1))
        return self.named(result), Bool(self.function, overflows)

    def to_float(self) -> Float:
        return self.converted("sitofp", Float)

    def as_double(self) -> Double:
        """The one that has these bits."""
        return self.converted("bitcast", Double)


Index: TypeAlias = Int | int
"""A size or a position: fixed when the kernel is generated, or known when it runs."""


def spell(index: Index) -> str:
    return index.name if isinstance(index, Int) else str(int(index))


class Float(Value):
    """A 32-bit float, or a vector of them. Numbers and scalars that meet a vector fill its lanes."""

    element, width = "float", 32
    may_be_nan = True

    @classmethod
    def literal(cls, function: Function, number: float, lanes: int) -> Float:
        with np.errstate(over="ignore"):
            spelling = "0x" + struct.pack(">d", np.float32(number) if cls.width == 32 else number).hex().upper()
        value = cls(function, "", lanes)
        value.name, value.may_be_nan = value._filled(spelling, cls.element), number != number
        return value

    def never_nan(self) -> Float:
        """The same value, with a promise that makes `maximum` and `minimum` a single instruction."""
        promised = copy.copy(self)
        promised.may_be_nan = False
        return promised

    def matched(self, *others: Real) -> list[Float]:
        """This value and the others, all with as many lanes."""
        values = (self, *others)
        lanes = max(value.lanes for value in values if isinstance(value, Float))
        return [x.spread(lanes) if isinstance(x, Float) else self.literal(self.function, x, lanes) for x in values]

    def _binary(self, operation: str, other: Real, reflected: bool = False) -> Float:
        left, right = self.matched(other)[:: -1 if reflected else 1]
        return left._computed(f"{operation} contract {left}, {right.name}")

    def _compare(self, relation: str, other: Real) -> Bool:
        left, right = self.matched(other)
        return Bool(self.function, self.function.pure(f"fcmp {relation} {left}, {right.name}"), left.lanes)

    def call(self, intrinsic: str, *others: Real) -> Float:
        values = self.matched(*others)
        suffix = f"f{self.width}" if values[0].lanes == 1 else f"v{values[0].lanes}f{self.width}"
        arguments = [(value.type, value.name) for value in values]
        return values[0]._computed(self.function.intrinsic(values[0].type, f"{intrinsic}.{suffix}", *arguments))

    def __add__(self, other: Real) -> Float:
        return self._binary("fadd", other)

    def __mul__(self, other: Real) -> Float:
        return self._binary("fmul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Real) -> Float:
        return self._binary("fsub", other)

    def __rsub__(self, other: float) -> Float:
        return self._binary("fsub", other, reflected=True)

    def __truediv__(self, other: Real) -> Float:
        return self._binary("fdiv", other)

    def __rtruediv__(self, other: float) -> Float:
        return self._binary("fdiv", other, reflected=True)

    def __neg__(self) -> Float:
        return self._computed(f"fneg {self}")

    def __abs__(self) -> Float:
        return self.call("fabs")

    def __lt__(self, other: Real) -> Bool:
        return self._compare("olt", other)

    def __le__(self, other: Real) -> Bool:
        return self._compare("ole", other)

    def __gt__(self, other: Real) -> Bool:
        return self._compare("ogt", other)

    def __ge__(self, other: Real) -> Bool:
        return self._compare("oge", other)

    def equals(self, other: Real) -> Bool:
        return self._compare("oeq", other)

    def is_nan(self) -> Bool:
        return self._compare("uno", self)

    def multiply_add(self, factor: Real, addend: Real) -> Float:
        """`self * factor + addend`, in one instruction where there is one."""
        return self.call("fmuladd", factor, addend).in_turn()

    def to_int(self) -> Int:
        """A scalar, truncated. Whatever is out of range saturates, and NaN gives 0."""
        call = self.function.intrinsic("i64", "fptosi.sat.i64.f32", (self.type, self.name))
        return Int(self.function, self.function.pure(call))

    def bits(self) -> Int:
        """A scalar's 32 bits, as a signed integer."""
        return Int(self.function, self.function.pure(f"sext i32 {self.function.pure(f'bitcast {self} to i32')} to i64"))

    def fenced(self) -> Float:
        """The same value, hidden from LLVM's rewriting. A product is then rounded before it is added to."""
        return self.call("arithmetic.fence")

    def resized(self, lanes: int) -> Float:
        """A vector's first lanes, or all of them and then zeros."""
        zeros = Float.literal(self.function, 0, self.lanes)
        return self if lanes == self.lanes else self.shuffled(zeros, range(lanes))

    def with_bits(self, *operations: tuple[str, int]) -> Float:
        """The float whose bits are this one's after LLVM's integer operations, such as `("shl", 23)`."""
        integer = self._type_of("i32")
        bits = self.function.pure(f"bitcast {self} to {integer}")
        for operation, number in operations:
            bits = self.function.pure(f"{operation} {integer} {bits}, {self._filled(str(number), 'i32')}")
        return self._computed(f"bitcast {integer} {bits} to {self.type}")


class Double(Float):
    """A 64-bit float, for the few results that float32's arithmetic would round wrongly."""

    element, width = "double", 64


Real: TypeAlias = Float | float
