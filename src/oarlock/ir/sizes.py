"""Sizes that only a run will know.

One shape rule serves three kinds of size. A run of the reference has integers. The compiler has `Size`s, which record
their arithmetic on a `Tape` for the engine to evaluate. Frontends and passes have `UNKNOWN`, which records nothing.

A comparison gives a size too: 0 for false. Conditions combine with `&` and `|`, choose with `select`, and are
required with `ensure`.
"""

from __future__ import annotations

import enum
import math
import struct
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, NoReturn, TypeAlias, TypeGuard

import numpy as np

LARGEST_INTEGER = 2**63 - 1


class ShapeError(Exception):
    """An operator's operands don't fit it. Whoever catches this knows whether the model or the input is to blame."""


class Arithmetic(enum.IntEnum):
    """Instructions on 64-bit registers that only compute a result. One that overflows fails the run."""

    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    """Rounds down. Dividing by 0 gives 0."""
    MINIMUM = 4
    MAXIMUM = 5
    LESS = 6
    AT_MOST = 7
    EQUAL = 8
    UNEQUAL = 9
    SELECT = 10
    SCALE = 11
    """See `scaled`. The second operand holds the factor's bits."""
    REMAINDER = 12
    """What `DIVIDE` leaves."""
    ADD_REALS = 13
    """This and the next two take and give the bits of float64s."""
    MULTIPLY_REALS = 14
    DIVIDE_REALS = 15


REQUIRE = len(Arithmetic)
"""The instruction that fails the run if its operand is 0."""


class Instruction(NamedTuple):
    opcode: int
    result: int
    operands: tuple[int, ...]
    """Registers, as the result is."""
    node: int
    """The number of the node to blame if it fails."""


class Tape:
    """Instructions in the order that they run in. An expression that is built twice is recorded once."""

    def __init__(self, registers: int = 0) -> None:
        """So many `registers` are taken already."""
        self.instructions: list[Instruction] = []
        self.registers, self.node = registers, 0
        self.constants: dict[int, int] = {}
        """The register of each number."""
        self.computed: dict[Hashable, Size] = {}

    def variable(self) -> Size:
        self.registers += 1
        return Size(self, self.registers - 1)

    def register(self, size: Dim) -> int:
        if isinstance(size, Size):
            assert size.tape is self, "a shape rule has left a size open"
            return size.register
        if (register := self.constants.get(size)) is None:
            if not -LARGEST_INTEGER - 1 <= size <= LARGEST_INTEGER:
                raise ShapeError(f"{size} is too large for a size")
            register = self.constants[int(size)] = self.variable().register
        return register

    def emit(self, opcode: int, *operands: Dim, result: Size | None = None) -> None:
        register = 0 if result is None else result.register
        self.instructions.append(Instruction(opcode, register, tuple(map(self.register, operands)), self.node))

    def compute(self, opcode: int, *operands: Dim) -> Size:
        key = opcode, tuple(map(self.register, operands))
        if (size := self.computed.get(key)) is None:
            size = self.computed[key] = self.variable()
            self.instructions.append(Instruction(opcode, size.register, key[1], self.node))
        return size

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Instructions that may not run, so that their results aren't there afterwards."""
        count = len(self.computed)
        yield
        while len(self.computed) > count:
            self.computed.popitem()


class Size:
    """An integer in a register of the engine. It folds constants, and proves nothing."""

    __slots__ = ("_product", "_sum", "register", "tape")
    __array_ufunc__ = None

    def __init__(self, tape: Tape, register: int) -> None:
        self.tape, self.register = tape, register
        self._sum: tuple[Size, int] | None = None
        """A size and the number that was added to it, if this is their sum."""
        self._product: tuple[Size, int] | None = None

    def _commuting(self, opcode: int, other: Dim) -> Size:
        if isinstance(other, Size) and other.register < self.register:
            return self.tape.compute(opcode, other, self)
        return self.tape.compute(opcode, self, other)

    def __add__(self, other: Dim) -> Dim:
        if isinstance(other, Size):
            return self._commuting(Arithmetic.ADD, other)
        size, number = self._sum or (self, 0)
        if (number := number + int(other)) == 0:
            return size
        total = self.tape.compute(Arithmetic.ADD, size, number)
        total._sum = size, number
        return total

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, Size):
            return self._commuting(Arithmetic.MULTIPLY, other)
        size, number = self._product or (self, 1)
        if (number := number * int(other)) in (0, 1):
            return size if number else 0
        multiple = self.tape.compute(Arithmetic.MULTIPLY, size, number)
        multiple._product = size, number
        return multiple

    def __sub__(self, other: Dim) -> Dim:
        if not isinstance(other, Size):
            return self + -other
        (size, number), (subtracted, its_number) = self._sum or (self, 0), other._sum or (other, 0)
        return number - its_number if size is subtracted else self.tape.compute(Arithmetic.SUBTRACT, self, other)

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __neg__(self) -> Dim:
        return self * -1

    def __floordiv__(self, other: Dim) -> Dim:
        size, number = self._product or (self, 1)
        if not isinstance(other, Size) and other and number % other == 0:
            return size * (number // other)
        return self.tape.compute(Arithmetic.DIVIDE, self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return self.tape.compute(Arithmetic.DIVIDE, other, self)

    def __mod__(self, other: Dim) -> Dim:
        _, number = self._product or (self, 1)
        if not isinstance(other, Size) and other and number % other == 0:
            return 0
        return self.tape.compute(Arithmetic.REMAINDER, self, other)

    def __rmod__(self, other: Dim) -> Dim:
        return self.tape.compute(Arithmetic.REMAINDER, other, self)

    def __eq__(self, other: Dim) -> Dim:  # type: ignore[override]
        return other is self or self._commuting(Arithmetic.EQUAL, other)

    def __ne__(self, other: Dim) -> Dim:  # type: ignore[override]
        return other is not self and self._commuting(Arithmetic.UNEQUAL, other)

    def __lt__(self, other: Dim) -> Dim:
        return other is not self and self.tape.compute(Arithmetic.LESS, self, other)

    def __le__(self, other: Dim) -> Dim:
        return other is self or self.tape.compute(Arithmetic.AT_MOST, self, other)

    def __gt__(self, other: Dim) -> Dim:
        return other is not self and self.tape.compute(Arithmetic.LESS, other, self)

    def __ge__(self, other: Dim) -> Dim:
        return other is self or self.tape.compute(Arithmetic.AT_MOST, other, self)

    def __and__(self, other: Dim) -> Dim:
        return select(other, self, 0)

    def __or__(self, other: Dim) -> Dim:
        return select(other, 1, self)

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("only a run knows this size: use `select`, `ensure` or `surely`")

    def __index__(self) -> NoReturn:
        raise TypeError("only a run knows this size")

    def __repr__(self) -> str:
        return "?"


class Unknown(Size):
    """Arithmetic on it gives itself. So does every comparison, `!=` included, and as a condition that is false."""

    def _absorb(self, other: object = None) -> Dim:
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _absorb
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _absorb
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _absorb
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return False


UNKNOWN = Unknown(Tape(), 0)

Dim: TypeAlias = int | Size
Shape: TypeAlias = tuple[Dim, ...]


def all_known(dims: Iterable[Dim]) -> TypeGuard[Sequence[int]]:
    return not any(isinstance(size, Size) for size in dims)


def surely(condition: Dim) -> bool:
    """Whether it holds at any size, or has been required already."""
    if isinstance(condition, Size):
        return (REQUIRE, (condition.register,)) in condition.tape.computed
    return bool(condition)


def possibly(condition: Dim) -> bool:
    """Whether it may hold at some size."""
    return isinstance(condition, Size) or bool(condition)


def ensure(*conditions: Dim) -> bool:
    """False if one surely fails. Those that a run decides become requirements, and a run that breaks one stops there.

    The rule then runs again on integers, to word the error.
    """
    for condition in conditions:
        if not isinstance(condition, Size):
            if not condition:
                return False
        elif condition is not UNKNOWN:
            condition.tape.compute(REQUIRE, condition)
    return True


def ensure_equal(shape: Sequence[Dim], other: Sequence[Dim]) -> bool:
    return ensure(*(a == b for a, b in zip(shape, other, strict=True)))


def recorded(opcode: int, *operands: Dim) -> Size:
    sizes = [size for size in operands if isinstance(size, Size)]
    return UNKNOWN if any(size is UNKNOWN for size in sizes) else sizes[0].tape.compute(opcode, *operands)


def select(condition: Dim, chosen: Dim, otherwise: Dim) -> Dim:
    if not isinstance(condition, Size):
        return chosen if condition else otherwise
    if chosen is otherwise or (all_known((chosen, otherwise)) and chosen == otherwise):
        return chosen
    return recorded(Arithmetic.SELECT, condition, chosen, otherwise)


def minimum(a: Dim, b: Dim) -> Dim:
    if isinstance(a, Size) or isinstance(b, Size):
        return a if a is b else recorded(Arithmetic.MINIMUM, a, b)
    return min(a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    if isinstance(a, Size) or isinstance(b, Size):
        return a if a is b else recorded(Arithmetic.MAXIMUM, a, b)
    return max(a, b)


def scaled(size: Dim, factor: np.float32) -> Dim:
    """The exact product, rounded to float32 and then truncated, as the frameworks size a resized image."""
    if isinstance(size, Size):
        return recorded(Arithmetic.SCALE, size, *struct.unpack("<i", struct.pack("<f", factor)))
    return int(np.float32(min(max(size * float(factor), -(2.0**62)), 2.0**62)))


def ceil_divide(a: Dim, b: Dim) -> Dim:
    """For a divisor that is positive."""
    return (a + (b - 1)) // b


def truncate_divide(a: Dim, b: Dim) -> Dim:
    """Towards zero, as C divides."""
    return a // b + ((a // b < 0) & (a % b != 0))


def product(dims: Iterable[Dim]) -> Dim:
    """Numbers come last, so that tensors of one image size share most of it."""
    sizes: Dim = 1
    numbers = []
    for size in dims:
        if isinstance(size, Size):
            sizes = size * sizes
        else:
            numbers.append(size)
    return sizes * math.prod(numbers)


def every(conditions: Iterable[Dim]) -> Dim:
    result: Dim = True
    for condition in conditions:
        result = select(result, condition, 0)
    return result


def agreed(a: Dim, b: Dim) -> Dim:
    """Of two sizes that are equal, the one that tells more."""
    return b if isinstance(a, Size) and (a is UNKNOWN or not isinstance(b, Size)) else a
