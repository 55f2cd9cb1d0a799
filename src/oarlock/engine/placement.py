"""Places buffers in the arena. Those that are there form a list in the order of their offsets, after buffer 0."""

from __future__ import annotations

from oarlock.engine.workspace import Workspace, round_up
from oarlock.jit import Int, Variable
from oarlock.program.layout import CACHE_LINE_BYTES, WORKSPACE, Buffer, Lifetime


def place_buffers(w: Workspace) -> None:
    """A buffer lives from the first step that points to it.

    It takes the first gap that is large enough, so that memory is reused while it is still cached.
    """
    code = w.code
    with w.steps() as step, w.members(step.members) as member, code.loop(member.buffer_count) as index:
        w.buffer(member.buffer(index)).last_use = step.address
    with w.steps() as step:
        with w.members(step.members) as member, code.loop(member.buffer_count) as index:
            buffer = w.buffer(number := member.buffer(index))
            with code.when(buffer.is_placed.equals(0) & buffer.is_window.equals(0)):
                _place(w, number)
        with w.members(step.members) as member, code.loop(member.buffer_count) as index:
            buffer = w.buffer(number := member.buffer(index))
            with code.when(buffer.lifetime.equals(Lifetime.BLOCK) & step.is_at(buffer.last_use)):
                free(w, number)


def _place(w: Workspace, number: Int) -> None:
    code, state, buffer = w.code, w.state, w.buffer(number)
    buffer.is_placed = 1
    with code.when(buffer.is_hosted > 0):
        buffer.following, state.wanted = state.wanted, number
    with code.when(buffer.is_hosted.equals(0)):
        size, earlier = round_up(buffer.bytes, CACHE_LINE_BYTES), Variable(w.buffer(WORKSPACE))
        with code.repeat() as leave_if:
            later = w.buffer(earlier.value.following)
            leave_if(earlier.value.following.equals(0) | (later.start - earlier.value.end >= size))
            earlier.value = later
        buffer.start, buffer.end = earlier.value.end, earlier.value.end + size
        _link(earlier.value, buffer, number)
        w.addresses[number], state.peak = state.placed_at + buffer.start, state.peak.at_least(buffer.end)
        state.safe_peak = code.select(state.has_read > 0, state.safe_peak + size, state.peak)


def _link(earlier: Buffer, buffer: Buffer, number: Int) -> None:
    buffer.following, earlier.following = earlier.following, number


def free(w: Workspace, number: Int) -> None:
    code, buffer = w.code, w.buffer(number)
    with code.when((buffer.is_placed > 0) & buffer.is_hosted.equals(0)):
        earlier = Variable(w.buffer(WORKSPACE))
        with code.repeat() as leave_if:
            leave_if(earlier.value.following.equals(number))
            earlier.value = w.buffer(earlier.value.following)
        earlier.value.following = buffer.following
    buffer.is_placed = 0


def move(w: Workspace, number: Int, source: Int) -> None:
    buffer, given = w.buffer(number), w.buffer(source)
    free(w, number)
    with w.code.when(given.is_placed > 0):
        buffer.is_placed, buffer.bytes, buffer.start, buffer.end = 1, given.bytes, given.start, given.end
        w.addresses[number] = w.addresses[source]
        _link(given, buffer, number)
        free(w, source)


def follow_arena(w: Workspace) -> None:
    """The host may have given another arena, with the old one's contents."""
    code, state = w.code, w.state
    with code.when(~state.arena.equals(state.placed_at)):
        with code.loop(state.buffer_count) as number, code.when(w.buffer(number).is_hosted.equals(0)):
            w.addresses[number] = state.arena + w.buffer(number).start
        state.placed_at = state.arena
