"""Places a plan's intermediate values in one block of memory."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence

from oarlock.kernels.kernel import BUFFER_BITS, FLOAT_BYTES, LINE_FLOATS
from oarlock.runtime.launch import Launch

LINE_BYTES = LINE_FLOATS * FLOAT_BYTES
_ENDLESS = 2**63

Span = tuple[int, int]


def whole_lines(size: int) -> int:
    return -(-size // LINE_BYTES) * LINE_BYTES


def place_buffers(launches: Sequence[Launch], sizes: Mapping[int, int]) -> tuple[dict[int, int], int]:
    """The offsets of the buffers that have these sizes, and the bytes in all. The first line is left free.

    A buffer lives from the first launch that points to it until the last. It takes the first gap that is large enough,
    so that memory is reused while it is still cached.
    """
    used = [sizes.keys() & {argument >> BUFFER_BITS for argument in launch.arguments} for launch in launches]
    last_use = {number: index for index, numbers in enumerate(used) for number in numbers}
    gaps, spans, total = [(LINE_BYTES, _ENDLESS)], {}, LINE_BYTES
    for index, numbers in enumerate(used):
        for number in numbers:
            if number not in spans:
                spans[number] = _take(gaps, whole_lines(sizes[number]))
                total = max(total, spans[number][1])
        for number in numbers:
            if last_use[number] == index:
                _give_back(gaps, *spans[number])
    return {number: start for number, (start, _) in spans.items()}, total


def _take(gaps: list[Span], size: int) -> Span:
    for index, (start, stop) in enumerate(gaps):
        if stop - start >= size:
            gaps[index : index + 1] = [(start + size, stop)] if stop - start > size else []
            return start, start + size
    raise MemoryError


def _give_back(gaps: list[Span], start: int, stop: int) -> None:
    if start == stop:
        return
    first = last = bisect.bisect(gaps, (start, stop))
    if first and gaps[first - 1][1] == start:
        first, start = first - 1, gaps[first - 1][0]
    if gaps[last][0] == stop:
        last, stop = last + 1, gaps[last][1]
    gaps[first:last] = [(start, stop)]
