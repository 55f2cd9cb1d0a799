"""Control flow and variables: what a generator function writes its code with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from oarlock.jit.function import Function
from oarlock.jit.memory import Floats, Pointer, first_lanes
from oarlock.jit.target import Target
from oarlock.jit.values import Bool, Float, Index, Int, V, Value, spell

Generator = Callable[..., None]
P = TypeVar("P", bound=Pointer)
N = TypeVar("N", bound=int)

_SELDOM = ', !prof !{!"branch_weights", i32 1, i32 1000000}'


class Variable(Generic[V]):
    """A value that changes in a loop or a branch. It ends up in a register."""

    def __init__(self, initial: V) -> None:
        self._like, self._slot = initial, initial.function.slot(initial.type)
        self.value = initial

    @property
    def value(self) -> V:
        return self._like.named(self._like.function.result(f"load {self._like.type}, ptr {self._slot}"))

    @value.setter
    def value(self, new: V) -> None:
        assert new.type == self._like.type
        new.function.emit(f"store {new}, ptr {self._slot}")


class Code:
    """Python's own loops and branches run now, and unroll. These `with` blocks run when the function does."""

    def __init__(self, target: Target) -> None:
        self.target, self.lanes, self.function = target, target.lanes, Function(target)

    def write(self, generator: Generator, *settings: Hashable) -> None:
        """Lets a generator write the function. A subclass can put a calling convention around it."""
        generator(self, *settings)

    def parameter(self, kind: type[V]) -> V:
        return kind(self.function, self.function.parameter(kind.element))

    def integer(self, index: Index) -> Int:
        return Int(self.function, spell(index))

    def scalar(self, number: float) -> Float:
        return Float.literal(self.function, number, 1)

    def vector(self, number: float) -> Float:
        return Float.literal(self.function, number, self.lanes)

    def local_floats(self, count: int) -> Floats:
        return Floats(self.function, self.function.slot(f"[{count} x float]"))

    def first_lanes(self, count: Index) -> Bool:
        return first_lanes(self.integer(0), count)

    def pointer(self, kind: type[P], address: Int) -> P:
        return kind(self.function, self.function.pure(f"inttoptr {address} to ptr"))

    def address(self, pointer: Pointer) -> Int:
        return Int(self.function, self.function.pure(f"ptrtoint {pointer} to i64"))

    def address_of(self, symbol: str) -> Int:
        """Of something else in the function's `module`."""
        return self.address(Pointer(self.function, f"@{symbol}"))

    def select(self, condition: Bool, chosen: Index, otherwise: Index) -> Int:
        """For floats there is `maths.where`, and for any two values of one type `Bool.choose`."""
        return condition.choose(self.integer(chosen), self.integer(otherwise))

    @contextmanager
    def when(self, condition: Bool | bool) -> Iterator[None]:
        body, after = self.function.fresh_name(), self.function.fresh_name()
        test = condition if isinstance(condition, Bool) else f"i1 {int(condition)}"
        self.function.emit(f"br {test}, label %{body}, label %{after}\n{body}:")
        with self.function.scope():
            yield
        self.function.emit(f"br label %{after}\n{after}:")

    def switch(self, selector: Int, cases: Sequence[N]) -> Iterator[N]:
        """The `for` body is written for each case, and runs for the one that the selector equals."""
        after, labels = self.function.fresh_name(), [self.function.fresh_name() for _ in cases]
        table = " ".join(f"i64 {int(case)}, label %{label}" for case, label in zip(cases, labels, strict=True))
        self.function.emit(f"switch {selector}, label %{after} [{table}]")
        for case, label in zip(cases, labels, strict=True):
            self.function.emit(f"{label}:")
            with self.function.scope():
                yield case
            self.function.emit(f"br label %{after}")
        self.function.emit(f"{after}:")

    @contextmanager
    def repeat(self, *, is_hot: bool = False) -> Iterator[Callable[[Bool], None]]:
        """A loop without end. It gives a function that leaves the loop if a condition holds."""
        body, after = self.function.fresh_name(), self.function.fresh_name()

        def leave_if(condition: Bool) -> None:
            rest = self.function.fresh_name()
            self.function.emit(f"br {condition}, label %{after}, label %{rest}{_SELDOM * is_hot}\n{rest}:")

        self.function.emit(f"br label %{body}\n{body}:")
        with self.function.scope():
            yield leave_if
        self.function.emit(f"br label %{body}\n{after}:")

    @contextmanager
    def loop(self, start: Index, stop: Index | None = None, step: Index = 1, *, is_hot: bool = False) -> Iterator[Int]:
        """Counts as `range` does, upwards. LLVM gives registers to the deepest loop first, or to one that `is_hot`."""
        if stop is None:
            start, stop = 0, start
        if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and start < stop <= start + step:
            yield self.integer(start)
            return
        counter = Variable(self.integer(start))
        with self.when(start < stop), self.repeat(is_hot=is_hot) as leave_if:
            index = counter.value
            yield index
            counter.value = index + step
            leave_if(index + step >= stop)

    def vectors(self, size: Index) -> Iterator[tuple[Index, Index]]:
        """Covers `size` items. The `for` body is written twice: for whole vectors, and for the rest.

        It gets the first item's position and the number of items.
        """
        whole = size // self.lanes * self.lanes
        if isinstance(whole, Int) or whole:
            with self.loop(0, whole, self.lanes) as position:
                yield position, self.lanes
        if isinstance(size, Int) or size % self.lanes:
            with self.when(whole < size):
                yield whole, size - whole

    def call(self, address: Int, *arguments: Value) -> None:
        self.function.emit(f"call void {self.pointer(Pointer, address).name}({', '.join(map(str, arguments))})")

    def pause(self) -> None:
        """Tells the core that this thread is spinning."""
        if self.target.architecture == "x86_64":
            self.function.emit(self.function.intrinsic("void", "x86.sse2.pause"))
        elif self.target.architecture != "wasm32":
            self.function.emit(self.function.intrinsic("void", f"{self.target.architecture}.isb", ("i32", "15")))
