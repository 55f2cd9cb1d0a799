"""Words why the engine has stopped, by running the node's shape rule and NumPy reference on what it met."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from oarlock.ir import Array, RegionOp, ShapeError, TensorType, claim_memory
from oarlock.program import NodeInfo, Segment, Slot
from oarlock.program.layout import BUFFER_BITS, State, Status


def type_in(words: Sequence[int], slot: Slot) -> TensorType:
    """As the registers of a workspace have it."""
    shape = tuple(words[register] for register in slot.shape)
    if slot.items is not None and len(slot.items) == math.prod(shape):
        return TensorType.of(np.array([words[register] for register in slot.items]).astype(slot.dtype).reshape(shape))
    return TensorType(slot.dtype, shape, slot.value)


def raise_failure(segment: Segment, words: Sequence[int]) -> NoReturn:
    status = words[State.status]
    blamed = {Status.TOO_LARGE: words[State.culprit], Status.STOPPED: words[State.stop]}
    source = segment.sources.get(blamed.get(Status(status), segment.blamed[words[State.position] - 1]))
    try:
        if status == Status.TOO_LARGE:
            _claim(words[State.needed_bytes])
        elif source and not isinstance(source.op, RegionOp):
            _run_again(source, words, has_run=status == Status.STOPPED)
        message = "its sizes are too large for Oarlock's kernels"
    except ShapeError as error:
        message = str(error)
    while source:
        message = f"{source.origin}: {message}" if source.origin else message
        source = segment.sources.get(source.within)
    raise ShapeError(message)


def _claim(size: int) -> None:
    claim_memory(size)
    if size >> BUFFER_BITS:
        raise MemoryError


def _run_again(source: NodeInfo, words: Sequence[int], has_run: bool) -> None:
    types = [type_in(words, slot) for slot in source.inputs]
    _claim(sum(type.claimed_bytes for type in source.op.result_types(types)))
    if has_run or all(type.value is not None for type in types):
        source.op.results([_contents(words, slot, type) for slot, type in zip(source.inputs, types, strict=True)])


def _contents(words: Sequence[int], slot: Slot, type: TensorType) -> Array:
    """Floats decide no error, and may have been packed, so zeros stand in for them."""
    if type.value is not None:
        return type.value
    shape, (number, offset) = [words[register] for register in slot.shape], divmod(words[slot.place], 1 << BUFFER_BITS)
    address, size = words[words[State.addresses] + number], math.prod(shape) * slot.dtype.itemsize
    if slot.dtype.kind in "fc" or not address or not size:
        return np.broadcast_to(np.zeros((), slot.dtype), shape)
    return np.frombuffer(bytes((ctypes.c_char * size).from_address(address + offset)), slot.dtype).reshape(shape)
