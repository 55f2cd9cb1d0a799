"""Places a plan's intermediate values in one block of memory."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence

from oarlock.kernels.kernel import BUFFER_BITS, FLOAT_BYTES, LINE_FLOATS
from oarlock.runtime.launch import Launch

LINE_BYTES = LINE_FLOATS * FLOAT_BYTES


def whole_lines(size: int) -> int:
    return -(-size // LINE_BYTES) * LINE_BYTES


def place_buffers(launches: Sequence[Launch], sizes: Mapping[int, int]) -> tuple[dict[int, int], int]:
    """The offsets of the buffers that have these sizes, and the bytes in all. The first line is left free.

    A buffer lives from the first launch that points to it until the last. It takes the first gap that is large enough,
    so that memory is reused while it is still cached.
    """
    used = [sizes.keys() & {argument >> BUFFER_BITS for argument in launch.arguments} for launch in launches]
    last_use = {number: index for index, numbers in enumerate(used) for number in numbers}
    taken, spans, total = [(0, LINE_BYTES)], {}, LINE_BYTES
    for index, numbers in enumerate(used):
        for number in numbers:
            if number not in spans:
                size, start = whole_lines(sizes[number]), 0
                for taken_start, taken_stop in taken:
                    if taken_start - start >= size:
                        break
                    start = taken_stop
                spans[number] = (start, start + size)
                bisect.insort(taken, spans[number])
                total = max(total, start + size)
        for number in numbers:
            if last_use[number] == index:
                taken.remove(spans[number])
    return {number: start for number, (start, _) in spans.items()}, total
