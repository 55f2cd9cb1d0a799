"""Runs a segment's instructions: arithmetic on sizes, requirements, jumps, and blocks of launches."""

from __future__ import annotations

from collections.abc import Callable

from oarlock.engine import placement, replay
from oarlock.engine.workspace import Workspace
from oarlock.ir.sizes import Arithmetic
from oarlock.jit import Bool, Code, Float, Floats, Int, Ints, Items, Variable, maths
from oarlock.jit.integers import Int32, Int64
from oarlock.jit.values import Double
from oarlock.program import layout
from oarlock.program.layout import BUFFER_BITS, INSTRUCTION_FIELDS, Command, Guess, Lifetime, State, Status

_LOWEST = -(2**63)
_LARGEST_SCALED = 2.0**62

_PLAIN: dict[int, Callable[[Int, Int], Int]] = {
    Arithmetic.MINIMUM: Int.at_most,
    Arithmetic.MAXIMUM: Int.at_least,
    Arithmetic.LESS: lambda a, b: (a < b).to_int(),
    Arithmetic.AT_MOST: lambda a, b: (a <= b).to_int(),
    Arithmetic.EQUAL: lambda a, b: a.equals(b).to_int(),
    Arithmetic.UNEQUAL: lambda a, b: (~a.equals(b)).to_int(),
    Arithmetic.ADD_REALS: lambda a, b: (a.as_double() + b.as_double()).converted("bitcast", Int),
    Arithmetic.MULTIPLY_REALS: lambda a, b: (a.as_double() * b.as_double()).converted("bitcast", Int),
    Arithmetic.DIVIDE_REALS: lambda a, b: (a.as_double() / b.as_double()).converted("bitcast", Int),
    Command.COPY: lambda a, _: a,
}


def execute(code: Code) -> None:
    w = Workspace(code, state := code.parameter(State))
    with code.when(state.position.equals(0)):
        _start(w)
    instructions, position = code.pointer(Items.of("int32"), state.instructions), Variable(state.position)
    state.status = Status.RUNNING
    with code.repeat() as leave_if:

        def end_if(condition: Bool, status: Status) -> None:
            with code.when(condition):
                state.status = status
                leave_if(condition)

        instruction = instructions + position.value * INSTRUCTION_FIELDS
        position.value += 1
        result = w.registers + instruction.index(1)
        a, b = w.registers[instruction.index(2)], w.registers[instruction.index(3)]
        for opcode in code.switch(instruction.index(0), [*Arithmetic, *Command]):
            match opcode:
                case Arithmetic.ADD | Arithmetic.SUBTRACT | Arithmetic.MULTIPLY | Arithmetic.DIVIDE:
                    result[0], overflows = _checked(code, opcode, a, b)
                    end_if(overflows, Status.FAILED)
                case Arithmetic.REMAINDER:  # Its product may wrap around, and the difference is still right.
                    x, y = Int64(code.function, a.name), Int64(code.function, b.name)
                    result[0] = a.named((x - x.floor_divide(y) * y).name)
                case Arithmetic.SELECT:
                    result[0] = code.select(a.equals(0), w.registers[instruction.index(4)], b)
                case Arithmetic.SCALE:
                    result[0] = _scaled(a, b)
                case Command.REQUIRE:
                    end_if(a.equals(0), Status.FAILED)
                case Command.READ:
                    number, offset = divmod(a, 1 << BUFFER_BITS)
                    end_if(w.buffer(number).is_placed.equals(0), Status.FAILED)
                    is_there = w.buffer(number).lifetime.equals(Lifetime.ALWAYS) & ~w.addresses[number].equals(0)
                    state.has_read, guesses = 1, ~is_there & ~state.guess.equals(Guess.NONE)
                    with code.when(guesses):
                        end_if((most := w.registers[instruction.index(4)]) < 0, Status.UNSIZED)
                        result[0] = code.select(state.guess.equals(Guess.MOST), most, 0)
                    for size in code.switch(code.select(guesses, 0, b), (1, 4, 8)):
                        dtype = "uint8" if size == 1 else f"int{8 * size}"
                        result[0] = code.pointer(Items.of(dtype), w.addresses[number] + offset).index(0)
                case Command.JUMP_UNLESS:
                    position.value = code.select(a.equals(0), b, position.value)
                case Command.BIND:
                    state.work += w.registers[instruction.index(4)]
                    code.call(w.addresses[layout.BIND], state, a, b)
                    leave_if(~state.status.equals(Status.RUNNING))
                case Command.REPLAY:
                    with code.when(state.guess.equals(Guess.NONE)):
                        _replay(w)
                    end_if(~state.stop.equals(0), Status.STOPPED)
                case Command.FREE:
                    placement.free(w, a)
                case Command.MOVE:
                    placement.move(w, a, b)
                case Command.END:
                    end_if(a.equals(a), Status.DONE)
                case _:
                    result[0] = _PLAIN[opcode](a, b)
    state.position = position.value


def _start(w: Workspace) -> None:
    state = w.state
    state.stop = state.work = state.wanted = state.peak = w.buffer(layout.WORKSPACE).following = 0
    state.has_read = state.safe_peak = state.most_scratch_bytes = 0
    w.addresses[layout.WORKSPACE] = state.address
    with w.code.loop(state.buffer_count) as number, w.code.when(w.buffer(number).lifetime < Lifetime.ALWAYS):
        w.buffer(number).is_placed = 0


def _checked(code: Code, opcode: Arithmetic, a: Int, b: Int) -> tuple[Int, Bool]:
    """The result, and whether it has overflowed."""
    if opcode is Arithmetic.DIVIDE:
        quotient = Int64(code.function, a.name).floor_divide(Int64(code.function, b.name))
        return code.select(b.equals(0), 0, a.named(quotient.name)), a.equals(_LOWEST) & b.equals(-1)
    return a.checked("add" if opcode is Arithmetic.ADD else "sub" if opcode is Arithmetic.SUBTRACT else "mul", b)


def _scaled(size: Int, bits: Int) -> Int:
    factor = bits.converted("trunc", Int32).converted("bitcast", Float).converted("fpext", Double)
    rounded = (size.converted("sitofp", Double) * factor).converted("fptrunc", Float)
    return maths.minimum(maths.maximum(rounded, -_LARGEST_SCALED), _LARGEST_SCALED).to_int()


def _replay(w: Workspace) -> None:
    code, state = w.code, w.state
    placement.follow_arena(w)
    first, scratch = w.ring.next, state.arena + state.peak
    has_team = (state.is_parallel > 0) & (state.board > 0)
    with code.when(~has_team):
        code.call(w.addresses[layout.REPLAY_ALONE], first, w.addresses, code.pointer(Floats, scratch))
    with code.when(has_team):
        board, work = code.pointer(Ints, state.board), w.addresses[layout.REPLAY_IN_TEAM]
        replay.lead(code, board, work, first, w.addresses, scratch, state.scratch_bytes)
