"""Binds a block of launches to the sizes in the registers: cuts them into tiles and bands, and gives them memory."""

from __future__ import annotations

from oarlock.engine import chains, placement
from oarlock.engine.workspace import Workspace, insert_after, round_up
from oarlock.jit import Code, Int, Items, Variable
from oarlock.program.layout import CACHE_LINE_BYTES, FLOAT_BYTES, Guess, Lifetime, State, Status, Step

MOST_TILE_WORK = 2**23
"""A run can only be stopped between tiles."""
TILES_PER_THREAD = 8
STEP_WORK = 500
"""What a launch costs by itself, so that a loop of tiny ones comes back to the host too."""
MOST_COUNTED = 2**46
"""Of a launch's scratch floats or work. No machine has more, and their sums can't overflow."""


def bind(code: Code) -> None:
    w = Workspace(code, state := code.parameter(State))
    largest = _fill_in(w, code.parameter(Int), code.parameter(Int))
    with code.when(state.status.equals(Status.RUNNING)):
        with code.when(largest > state.cache_bytes * state.threads):
            chains.join_launches(w)
        placement.place_buffers(w)
        scratch, tiles = Variable(code.integer(0)), Variable(code.integer(0))
        with w.steps() as step:
            scratch.value, tiles.value = scratch.value.at_least(step.scratch), tiles.value.at_least(step.tiles)
        state.scratch_bytes = round_up(scratch.value * FLOAT_BYTES, CACHE_LINE_BYTES)
        state.most_scratch_bytes = state.most_scratch_bytes.at_least(state.scratch_bytes)
        state.needed_bytes = state.peak + state.scratch_bytes * state.threads
        is_parallel = (tiles.value > 1) & (state.threads > 1)
        state.is_parallel = is_parallel.to_int()
        lacks_memory = (state.needed_bytes > state.arena_bytes) | (state.wanted > 0)
        needs_host = lacks_memory | (is_parallel & state.board.equals(0)) | (state.work > state.most_work)
        with code.when(needs_host & state.guess.equals(Guess.NONE)):
            state.status = Status.PAUSED


def _fill_in(w: Workspace, start: Int, stop: Int) -> Int:
    """Makes a ring of the launches that have work at these sizes. Gives the bytes of their largest buffer."""
    code, state, ring = w.code, w.state, w.ring
    launches, position = code.pointer(Items.of("int32"), state.launches), Variable(start)
    largest = Variable(code.integer(0))
    ring.tiles, ring.next, ring.previous = 0, ring.address, ring.address
    with code.repeat() as leave_if:
        leave_if((position.value >= stop) | ~state.status.equals(Status.RUNNING))
        launch, step = launches + position.value, ring + (Step.WORDS + position.value)
        length, condition, units = (w.registers[launch.index(x)] for x in (Step.length, Step.condition, Step.tiles))
        position.value += length
        with code.when(~condition.equals(0) & (units > 0)):
            with code.loop(length) as field:
                step[field] = w.registers[launch.index(field)]
            insert_after(Step.at(ring.previous), step)
            step.members, step.scratch = step.address, step.scratch.at_most(MOST_COUNTED)
            _cut_into_tiles(w, step)
            with code.loop(step.buffer_count) as index:
                buffer = w.buffer(step.buffer(index))
                buffer.is_window = 0
                with code.when(buffer.is_placed.equals(0)):
                    buffer.bytes = w.registers[buffer.size]
                    with code.when(buffer.lifetime.equals(Lifetime.BLOCK)):
                        largest.value = largest.value.at_least(buffer.bytes)
                    with code.when(~buffer.bytes.within(state.most_buffer_bytes + 1)):
                        state.status, state.culprit, state.needed_bytes = Status.TOO_LARGE, step.source, buffer.bytes
    return largest.value


def _cut_into_tiles(w: Workspace, step: Step) -> None:
    threads, work = w.state.threads, step.work.at_least(0).at_most(MOST_COUNTED)
    worthwhile = work // w.state.least_tile_work
    most = w.code.select(threads > 1, TILES_PER_THREAD, 1) + work // MOST_TILE_WORK // threads
    per_thread = (worthwhile // threads).at_most(most)
    step.tiles = step.tiles.at_most(w.code.select(per_thread > 0, per_thread * threads, worthwhile.at_least(1)))
    w.state.work += work // step.tiles.at_most(threads) + STEP_WORK
