"""Keeps an address's constant part apart, for WebAssembly, whose loads and stores add one for free.

That sum doesn't wrap around, so LLVM only uses it where it is promised that it needn't. Kernels do form pointers below
address 0, such as the corner of a window in the padding. But nothing lies below `FIRST_ADDRESS`, so what is left of a
real address without a smaller constant is never one of those.
"""

from __future__ import annotations

from oarlock.jit.function import Function

FIRST_ADDRESS = 2**20


def note_sum(function: Function, name: str, term: str, constant: int) -> None:
    """That the integer `name` is `term + constant`."""
    if function.target.folds_offsets:
        term, earlier = function.sums.get(term, (term, 0))
        function.sums[name] = term, earlier + constant


def moved(function: Function, pointer: str, offset: str | int, item_bytes: int) -> str:
    """The pointer that lies so many items on."""
    base, constant = function.sums.get(pointer, (pointer, 0))
    term, items = (None, offset) if isinstance(offset, int) else function.sums.get(offset, (offset, 0))
    if term:
        base = function.pure(f"getelementptr [{item_bytes} x i8], ptr {base}, i64 {term}")
    constant += items * item_bytes
    name = function.pure(f"getelementptr i8, ptr {base}, i64 {constant}")
    function.sums[name] = base, constant
    return name


def accessed(function: Function, pointer: str) -> str:
    """The same pointer, for a load or a store. Its base is hidden, or LLVM would regroup the sum."""
    base, constant = function.sums.get(pointer, (pointer, 0))
    if not 0 <= constant < FIRST_ADDRESS:
        return pointer
    return function.pure(f"getelementptr nuw i8, ptr {function.hidden('ptr', base)}, i32 {constant}")
