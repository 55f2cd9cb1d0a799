"""Gives each buffer memory of its own beside a page that can't be touched, and fills what is unwritten with NaN."""

import ctypes
import math
import mmap

import numpy as np

from oarlock.kernels.kernel import BUFFER_STRIDE
from oarlock.runtime.plan import Buffer, PlanBuilder, Tensor
from oarlock.runtime.team import Replayer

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
    add_resource, run = PlanBuilder.resource, Replayer.run

    def copy(array):
        protected = guarded(side, array.shape, array.dtype)
        protected[...] = array
        return protected

    def resource(plan, item):
        return add_resource(plan, copy(item) if isinstance(item, np.ndarray) else item)

    def allocate(plan, type):
        number = add_resource(plan, guarded(side, type.shape, type.dtype))
        return Tensor(plan, type, Buffer(number * BUFFER_STRIDE))

    def run_on_copies(replayer, plan, arrays):
        copies = [copy(array) if not array.dtype.hasobject else array for array in arrays]
        quiet = run(replayer, plan, copies)
        for array, written in zip(arrays, copies, strict=True):
            if array.tobytes() != written.tobytes():
                array[...] = written
        return quiet

    monkeypatch.setattr(PlanBuilder, "resource", resource)
    monkeypatch.setattr(PlanBuilder, "allocate", allocate)
    monkeypatch.setattr(Replayer, "run", run_on_copies)
    # All that is left in the arena is the threads' scratch memory.
    monkeypatch.setattr(Replayer, "_take_arena", lambda _, size: guarded(side, [size // 8], np.int64))
