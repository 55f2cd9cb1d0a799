"""A segment as text, for people who debug it."""

from __future__ import annotations

from collections.abc import Iterator

from oarlock.ir.sizes import Arithmetic
from oarlock.jit import Routine
from oarlock.program import Segment
from oarlock.program.layout import Command, State, Step

_SPELLINGS = {
    Arithmetic.ADD: "{result} = {} + {}",
    Arithmetic.SUBTRACT: "{result} = {} - {}",
    Arithmetic.MULTIPLY: "{result} = {} * {}",
    Arithmetic.DIVIDE: "{result} = {} // {}",
    Arithmetic.REMAINDER: "{result} = {} % {}",
    Arithmetic.MINIMUM: "{result} = min({}, {})",
    Arithmetic.MAXIMUM: "{result} = max({}, {})",
    Arithmetic.LESS: "{result} = {} < {}",
    Arithmetic.AT_MOST: "{result} = {} <= {}",
    Arithmetic.EQUAL: "{result} = {} == {}",
    Arithmetic.UNEQUAL: "{result} = {} != {}",
    Arithmetic.SELECT: "{result} = {1} if {0} else {2}",
    Arithmetic.SCALE: "{result} = scaled({}, {})",
    Arithmetic.ADD_REALS: "{result} = real {} + {}",
    Arithmetic.MULTIPLY_REALS: "{result} = real {} * {}",
    Arithmetic.DIVIDE_REALS: "{result} = real {} / {}",
    Command.REQUIRE: "require {}",
    Command.COPY: "{result} = {}",
    Command.READ: "{result} = read {}",
    Command.JUMP_UNLESS: "go to {1} unless {0}",
    Command.BIND: "bind",
    Command.REPLAY: "replay",
    Command.FREE: "free buffer {}",
    Command.MOVE: "move buffer {1} to {0}",
    Command.END: "end",
}


def format_segment(segment: Segment) -> str:
    """Each instruction with its position, and each block's launches. `x2` is the third of the inputs' sizes."""
    code, values = segment.instructions.tolist(), segment.registers.tolist()
    names = {register: str(value) for register, value in enumerate(values)}
    names |= {register: f"r{number}" for number, register in enumerate(dict.fromkeys(row[1] for row in code if row[1]))}
    names |= {size: f"x{number}" for number, size in enumerate(size for x in segment.inputs for size in x.shape)}
    names |= {State.threads: "threads", State.iterations: "iterations", State.most_iterations: "most_iterations"}
    routines = {**segment.resources, **segment.deferred}

    def launches(start: int, stop: int) -> Iterator[str]:
        while start < stop:
            step = segment.launches[start : start + Step.WORDS].tolist()
            kernel, source = routines[values[step[Step.kernel]]], segment.sources.get(values[step[Step.source]])
            assert isinstance(kernel, Routine)
            shown = f"{kernel.generator.__name__} on {names[step[Step.tiles]]} units if {names[step[Step.condition]]}"
            yield f"       {shown}  # {source and source.origin}"
            start += values[step[Step.length]]

    lines = []
    for position, (opcode, result, *operands) in enumerate(code):
        lines.append(f"{position:4} {_SPELLINGS[opcode].format(*map(names.get, operands), result=names[result])}")
        if opcode == Command.BIND:
            lines += launches(values[operands[0]], values[operands[1]])
    return "\n".join(lines)
