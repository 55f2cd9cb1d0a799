"""The text of LLVM functions, as they are being written, and of the module that they end up in."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from oarlock.jit.target import Target


class Function:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._parameters: list[str] = []
        self._slots: list[str] = []
        self._lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self._computed: ChainMap[str, str] = ChainMap()
        self._names = 0
        self.sums: dict[str, tuple[str, int]] = {}
        """The values that are another plus a constant, for `offsets.py`."""

    def fresh_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def parameter(self, type: str) -> str:
        name = f"%{self.fresh_name()}"
        self._parameters.append(f"{type} {name}")
        return name

    def slot(self, type: str) -> str:
        name = f"%{self.fresh_name()}"
        self._slots.append(f"{name} = alloca {type}")
        return name

    def emit(self, line: str) -> None:
        self._lines.append(line)

    def result(self, instruction: str) -> str:
        name = f"%{self.fresh_name()}"
        self.emit(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """The result of an instruction that always gives the same, so that an earlier one in scope can stand in."""
        if (name := self._computed.get(instruction)) is None:
            name = self._computed[instruction] = self.result(instruction)
        return name

    def hidden(self, type: str, name: str) -> str:
        """The same value, through empty assembly, so that LLVM's patterns don't see what it is. For wasm."""
        return self.pure(f'call {type} asm "", "=r,0"({type} {name}) memory(none)')

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Code that may not run, so that its results aren't there afterwards."""
        self._computed = self._computed.new_child()
        yield
        self._computed = self._computed.parents

    def intrinsic(self, returns: str, name: str, *arguments: tuple[str, str]) -> str:
        """The instruction that calls an LLVM intrinsic with (type, value) arguments."""
        self.declarations[f"declare {returns} @llvm.{name}({', '.join(type for type, _ in arguments)})"] = None
        return f"call {returns} @llvm.{name}({', '.join(map(' '.join, arguments))})"

    @property
    def body(self) -> str:
        return "\n".join([f"({', '.join(self._parameters)})", *self._slots, *self._lines])

    def definition(self, symbol: str, exported: bool) -> str:
        width = 32 * self.target.lanes
        attributes = f'nounwind "min-legal-vector-width"="{width}" "prefer-vector-width"="{width}" "no-builtins"'
        if self.target.architecture == "aarch64" and self.target.features:  # An export has those of two targets.
            attributes += f' "target-features"="{",".join(f"+{name}" for name in self.target.features)}"'
        head = f"define {'' if exported else 'internal'} void @{symbol}({', '.join(self._parameters)}) {attributes} {{"
        return "\n".join([head, *self._slots, *self._lines, "ret void", "}"])


def module(
    exported: Mapping[str, Function],
    internal: Mapping[str, Function] | None = None,
    tables: Mapping[str, bytes] | None = None,
    imported: Sequence[str] = (),
) -> str:
    """The text of an object file: functions and constant tables by symbol, and the functions that it is linked with."""
    functions = {**exported, **(internal or {})}
    lines = list(dict.fromkeys(line for function in functions.values() for line in function.declarations))
    lines += [f"declare void @{symbol}()" for symbol in imported]
    for symbol, table in (tables or {}).items():
        escaped = "\\" + table.hex("\\")
        lines.append(f'@{symbol} = private constant [{len(table)} x i8] c"{escaped}", align 8')
    return "\n".join(
        lines + [function.definition(symbol, symbol in exported) for symbol, function in functions.items()]
    )
