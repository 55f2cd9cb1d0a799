"""The instructions that multiply narrow numbers and add the products.

Each works on *words* of 32 bits. A word holds a group of a row's items, or as many weights of one column, or that
column's sum. Words travel as the bits of floats, so one register tile serves every format.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from oarlock.frozen import Frozen
from oarlock.jit.conversions import Half
from oarlock.jit.integers import Int8, Int16, Int32
from oarlock.jit.target import Target
from oarlock.jit.values import Float, V, Value


class Dot(Frozen):
    name: str
    items: str
    weights: str
    """Dtypes."""
    words: int = 1
    """Of a row and of a column, that one step takes."""
    temporaries: int = 0
    """Registers."""
    paired_thirds: int = 0
    """How much of a tile's width takes `add_paired`."""

    @property
    def group(self) -> int:
        return np.dtype(np.float32).itemsize // np.dtype(self.items).itemsize

    def paired(self, thirds: int) -> Dot:
        return replace(self, words=2, temporaries=2, paired_thirds=thirds)

    def paired_vectors(self, vectors: int) -> int:
        """The first so many of a tile's."""
        return vectors * self.paired_thirds // 3

    def add(self, total: Float, items: Sequence[Float], weights: Sequence[Float]) -> Float:
        """In each lane, the total plus the products of a step's items and weights."""
        for pair in zip(items, weights, strict=True):
            total = _INSTRUCTIONS[self.name](total, *pair).reinterpreted(Float, total.lanes)
        return total

    def add_paired(self, total: Float, items: Sequence[Float], weights: Sequence[Float]) -> Float:
        """Winograd's inner product, which trades every other multiplication for two additions.

        (x0 + w1)(x1 + w0) is x0 w0 + x1 w1, plus an *excess* of x0 x1 and w0 w1. That is summed just once for each row
        and for each column. Each x + w must fit the dtype.
        """
        first, second = (
            x + w if self.items == "float32" else (_shorts(x) + _shorts(w)).reinterpreted(Float, x.lanes)
            for x, w in zip(items, reversed(weights), strict=True)
        )
        return self.add(total, [first], [second])

    def value(self, total: Float) -> Float:
        """What a total stands for."""
        if self.items == "float32":
            return total
        if self.items != "float16":
            return total.converted("bitcast", Int32).converted("sitofp", Float)
        halves = _halves(total)
        even, odd = (halves.shuffled(halves, range(first, halves.lanes, 2)) for first in (0, 1))
        return even.converted("fpext", Float) + odd.converted("fpext", Float)


FLOAT = Dot("fma", "float32", "float32")
SMMLA = Dot("smmla", "int8", "int8", words=2, temporaries=2)
"""It takes two words each of two rows and of two columns, and keeps their four sums in one vector."""
DOTS = {
    dot.name: dot
    for dot in (
        Dot("pmaddwd", "int16", "int16", temporaries=1),
        Dot("vpdpwssd", "int16", "int16"),
        Dot("vpdpbusd", "uint8", "int8"),
        Dot("sdot", "int8", "int8", temporaries=2),
        SMMLA,
        Dot("fmla", "float16", "float16"),
    )
}


def dot_for(target: Target, *dtypes: str) -> Dot:
    """The target's dot product for the first of these dtypes of weights that it has one for, or else float32's."""
    return next((DOTS[name] for dtype in dtypes for name in target.dots if DOTS[name].weights == dtype), FLOAT)


def _call(name: str, like: V, *operands: Value) -> V:
    arguments = [(operand.type, operand.name) for operand in operands]
    return like.named(like.function.pure(like.function.intrinsic(like.type, name, *arguments)))


def as_words(x: Float) -> Int32:
    return x.converted("bitcast", Int32)


def _halves(x: Float) -> Half:
    return x.reinterpreted(Half, 2 * x.lanes)


def _shorts(x: Value) -> Int16:
    return x.reinterpreted(Int16, 2 * x.lanes)


def _pmaddwd(total: Float, x: Int16, y: Int16) -> Int32:
    if total.function.target.architecture == "wasm32":
        return (as_words(total) + _call("wasm.dot", as_words(total), x, y)).in_turn()
    name = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}[total.lanes]
    return as_words(total) + _call(f"x86.{name}", as_words(total), x, y)


def _vnni(name: str) -> Callable[[Float, Float, Float], Value]:
    """LLVM 22 takes the operands as bytes or shorts, and upgrades this older form."""
    return lambda *operands: _call(
        f"x86.avx512.{name}.{32 * operands[0].lanes}", as_words(operands[0]), *map(as_words, operands)
    )


def _sdot(total: Float, items: Float, weights: Float) -> Value:
    operands = (x.reinterpreted(Int8, 4 * x.lanes) for x in (weights, items))
    return _call("aarch64.neon.sdot.v4i32.v16i8", as_words(total), as_words(total), *operands)


def _smmla(total: Float, rows: Float, columns: Float) -> Value:
    operands = (x.reinterpreted(Int8, 4 * x.lanes) for x in (rows, columns))
    return _call("aarch64.neon.smmla.v4i32.v16i8", as_words(total), as_words(total), *operands)


def _fmla(total: Float, items: Float, weights: Float) -> Value:
    """A total has two halves: the sum of the words' first products, and that of their second ones."""
    return _call("fma.v8f16", _halves(total), *map(_halves, (items, weights, total)))


_INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    "fma": lambda total, items, weights: items.multiply_add(weights, total),
    "pmaddwd": lambda total, items, weights: _pmaddwd(total, _shorts(items), _shorts(weights)),
    "vpdpwssd": _vnni("vpdpwssd"),
    "vpdpbusd": _vnni("vpdpbusd"),
    "sdot": _sdot,
    "smmla": _smmla,
    "fmla": _fmla,
}
