"""Reads the tables. `tables/NAMESPACE.txt` has one of these on each line:

    paddle.{sum|mean}(X, axis={0|-1})   Calls, one for each choice in the braces. Names in capitals are the inputs.
    nn.Linear(4, 2)(X)                  A layer, with seeded weights.
    ~ paddle.rand([2]) + X              A call whose values are arbitrary. Only shapes and dtypes are compared.
    X = floats(3, 4)                    An input, in NumPy. Those of `tables/inputs` serve every table.
    - save load                         Public names that compute no tensor.

`nn`, `F` and `vision` are `paddle.nn`, `paddle.nn.functional` and `paddle.vision.ops`. A # starts a comment.
"""

from __future__ import annotations

import hashlib
import re
import runpy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
TABLES = HERE / "tables"
ALIASES = {"paddle.nn": "nn", "paddle.nn.functional": "F", "paddle.vision.ops": "vision"}
_VOCABULARY = runpy.run_path(str(HERE.parent / "recording" / "cases.py"))


@dataclass
class Call:
    source: str
    inputs: dict[str, np.ndarray]
    is_arbitrary: bool

    @property
    def key(self) -> str:
        """Names its export in the cache."""
        inputs = [(x.dtype.name, x.shape, x.tobytes()) for x in self.inputs.values()]
        return hashlib.sha256(repr((self.source, inputs)).encode()).hexdigest()[:16]


@dataclass
class Table:
    namespace: str
    calls: list[Call] = field(default_factory=list)
    left_out: set[str] = field(default_factory=set)

    def uncovered(self, names: Iterable[str], calls: Iterable[Call]) -> list[str]:
        """Those of the namespace's names that no call has. A function stands for its in-place form too."""
        spelling = re.compile(rf"(?<![\w.]){re.escape(ALIASES.get(self.namespace, self.namespace))}\.(\w+)")
        called = {name.removesuffix("_") for call in calls for name in spelling.findall(call.source)}
        return [name for name in names if name not in self.left_out and name.removesuffix("_") not in called]


def namespaces() -> list[str]:
    return sorted(path.stem for path in TABLES.glob("*.txt"))


def read_table(namespace: str) -> Table:
    table, names = Table(namespace), {"np": np, "floats": _VOCABULARY["floats"], "ints": _VOCABULARY["ints"]}
    text = (TABLES / "inputs").read_text() + (TABLES / f"{namespace}.txt").read_text()
    for line in filter(None, (line.partition("#")[0].strip() for line in text.splitlines())):
        if re.match(r"[A-Z]\w* = ", line):
            exec(line, names)
        elif line.startswith("- "):
            table.left_out.update(line.split()[1:])
        else:
            for source in _choices(line.removeprefix("~ ")):
                inputs = {name: names[name] for name in re.findall(r"(?<![\w.'])[A-Z]\w*", source) if name in names}
                table.calls.append(Call(source, inputs, line.startswith("~ ")))
    return table


def _choices(line: str) -> Iterator[str]:
    if braces := re.search(r"\{(.*?)\}", line):
        for choice in braces[1].split("|"):
            yield from _choices(line[: braces.start()] + choice + line[braces.end() :])
    else:
        yield line
