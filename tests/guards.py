"""Gives each buffer memory of its own beside a page that can't be touched, and fills what is unwritten with NaN."""

import ctypes
import math
import mmap
from unittest import mock

import graphs
import numpy as np

from oarlock.runtime.arenas import Arena, Arenas
from oarlock.runtime.placement import LINE_BYTES
from oarlock.runtime.plan import Buffers, PlanBuilder
from oarlock.runtime.replayer import Replayer

PAGE = mmap.PAGESIZE


def guarded(side, shape, dtype):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    inner = -(-size // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * PAGE), np.uint8)
    memory[:] = 0xFF
    for guard in (0, PAGE + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + guard), ctypes.c_size_t(PAGE), 0) == 0
    start = PAGE if side == "before" else PAGE + inner - size
    return memory[start : start + size].view(dtype).reshape(shape)


def guard_buffers(monkeypatch, side):
    fill, finish, run = Buffers.fill, PlanBuilder.finish, Replayer.run

    def copy(array):
        protected = guarded(side, array.shape, array.dtype)
        protected[...] = array
        return protected

    def finish_without_arena(builder):
        with mock.patch("oarlock.runtime.plan.place_buffers", lambda *_: ({}, LINE_BYTES)):
            plan = finish(builder)
        for number, size in builder._sizes.items():
            plan.resources[number] = guarded(side, [size], np.uint8)
            plan.addresses[number] = plan.resources[number].ctypes.data
        return plan

    def run_on_copies(replayer, plan, arrays):
        copies = [copy(array) if not array.dtype.hasobject else array for array in arrays]
        quiet = run(replayer, plan, copies)
        for array, written in zip(arrays, copies, strict=True):
            if array.tobytes() != written.tobytes():
                array[...] = written
        return quiet

    monkeypatch.setattr(graphs, "THREAD_COUNTS", (1, 2, 5))
    monkeypatch.setattr(graphs, "SPOILS_INPUTS", True)
    monkeypatch.setattr(Buffers, "fill", lambda buffers, place, array: fill(buffers, place, copy(array)))
    monkeypatch.setattr(PlanBuilder, "finish", finish_without_arena)
    monkeypatch.setattr(Replayer, "run", run_on_copies)
    # All that is left in the arena is the threads' scratch memory.
    monkeypatch.setattr(Arenas, "take", lambda _, size: Arena(guarded(side, [size // 8], np.int64), 0))
