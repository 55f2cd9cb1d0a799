"""The checksum of a weights file. It is the same on every target, and about as quick as reading the file."""

from __future__ import annotations

import ctypes

import numpy as np

from oarlock.ir import INT64, Array
from oarlock.jit import Code, Int, Ints, Items, Routine, Variable, choose_target
from oarlock.jit.integers import Int64, Uint32

LANES = 32
BLOCK_BYTES = 4 * LANES
_ODD, _LONG_ODD = 0x2545F491, 0x2545F4914F6CDD1D


def checksum(code: Code) -> None:
    """Of whole blocks. Every step can be undone, so a change within one word never goes unnoticed."""
    words, size, result = code.parameter(Items.of("uint32")), code.parameter(Int), code.parameter(Ints)
    sums = [Variable(Uint32.literal(code.function, 1, code.lanes)) for _ in range(LANES // code.lanes)]
    with code.loop(0, size // 4, LANES) as block:
        for vector, total in enumerate(sums):
            items = words.load(block + vector * code.lanes)
            assert isinstance(items, Uint32)
            mixed = (total.value + items) * _ODD
            total.value = mixed ^ mixed >> 15
    folded = Int64.literal(code.function, 0, 1)
    for lane in (total.value.lane(index) for total in sums for index in range(code.lanes)):
        folded = (folded + lane.converted("zext", Int64)) * _LONG_ODD
    result.as_items("int64")[0] = folded


def checksum_of(contents: Array) -> int:
    routine, result = Routine(choose_target(), Code, checksum), np.zeros(1, INT64)
    call = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)(routine.address)
    call(contents.ctypes.data, contents.nbytes, result.ctypes.data)
    return int(result.view(np.uint64)[0])
