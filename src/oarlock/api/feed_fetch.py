"""Turns what a caller passes into the graph's inputs, and the graph's outputs into what the caller gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.api.tensors import LoDTensor, Outputs
from oarlock.errors import InputError, RunTooLargeError
from oarlock.frontends import Port
from oarlock.ir import INT64, Array
from oarlock.limits import current_usage, enforce

USUAL_CHANNELS = (1, 3, 4)
CHANNELS_LAST = "seems to have its channels last: try .transpose(0, 3, 1, 2)"


def describe_shape(shape: Sequence[int | None]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def has_channels_last(port: Port, shape: tuple[int, ...]) -> bool:
    return len(shape) == len(port.shape) == 4 and shape[1] != port.shape[1] == shape[3] in USUAL_CHANNELS


def gather_inputs(ports: Sequence[Port], arguments: Sequence[Any]) -> list[Array]:
    """Contiguous arrays of the declared dtypes, each followed by its offsets."""
    names = [port.name for port in ports]
    if len(arguments) == 1 and isinstance(named := arguments[0], Mapping):
        if named.keys() != set(names):
            raise InputError(f"the model's inputs are {names}, but got {list(named)}")
        arguments = [named[name] for name in names]
    if len(arguments) != len(ports):
        raise InputError(f"the model's inputs are {names}, but got {len(arguments)} arguments")
    arrays = []
    for port, given in zip(ports, arguments, strict=True):
        try:
            array = _array(port, given)
        except MemoryError:
            raise RunTooLargeError(f"there isn't enough memory for the input {port.name!r} as {port.dtype}") from None
        arrays += [array, *_offsets(port, given.lod if isinstance(given, LoDTensor) else [], array)]
    return arrays


def _array(port: Port, given: Any) -> Array:
    def refusal(what: str) -> InputError:
        return InputError(f"the input {port.name!r} must be {port.dtype}{describe_shape(port.shape)}, but {what}")

    try:
        array = np.asarray(given)
    except ValueError:
        raise refusal("its rows have different lengths") from None
    if array.dtype != port.dtype and array.size:
        if array.dtype.kind not in {"c": "cfiub", "f": "fiub"}.get(port.dtype.kind, "iub"):
            raise refusal(f"is {array.dtype}{list(array.shape)}")
        if port.dtype.kind == "f" and array.dtype == np.uint8:
            raise refusal("is uint8. Scale a raw image to floats, as the model was trained")
    if port.one_item and array.shape in ((), (1,)):
        array = array.reshape([1] * len(port.shape))
    if port.ranked and array.ndim != len(port.shape):
        raise refusal(f"is {array.dtype}{list(array.shape)}")
    if port.sizes_bind and any(size not in (None, found) for size, found in zip(port.shape, array.shape, strict=False)):
        hint = f". It {CHANNELS_LAST}" if has_channels_last(port, array.shape) else ""
        raise refusal(f"is {array.dtype}{list(array.shape)}{hint}")
    if array.dtype == port.dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    usage = current_usage()
    usage.held_bytes += array.size * port.dtype.itemsize
    enforce("run_bytes", usage.held_bytes, "converting it needs {} bytes of memory", refusal)
    with np.errstate(over="ignore"):  # What is too large becomes infinite, as in any other step.
        converted = array.astype(port.dtype, order="C")
    if port.dtype.kind not in "fc" and (converted != array).any():
        raise refusal(f"holds values from {array.min()} to {array.max()}")
    return converted


def _offsets(port: Port, lod: list[list[int]], array: Array) -> list[Array]:
    if port.lod_optional and not lod:
        return [np.empty(0, INT64)] * port.lod_levels
    if len(lod) != port.lod_levels:
        raise InputError(
            f"the input {port.name!r} takes {port.lod_levels} level{'s' * (port.lod_levels != 1)} of LoD, but got "
            f"{len(lod)}. Sequences go in as oarlock.LoDTensor(data, lod), other inputs as plain arrays"
        )
    end = len(array) if array.ndim else 0
    for level in reversed(lod):
        if level[:1] != [0] or level[-1] != end or level != sorted(level):
            raise InputError(f"the LoD offsets of the input {port.name!r} must rise from 0 to {end}, but are {level}")
        end = len(level) - 1
    return [np.array(level, INT64) for level in lod]


def gather_outputs(ports: Sequence[Port], results: Sequence[Array], inputs: Sequence[Array]) -> Outputs:
    """Outputs that share no memory with the model, the inputs or each other."""
    remaining, taken = iter(results), {id(_owner(array)) for array in inputs}
    tensors: list[Array | LoDTensor] = []
    for port in ports:
        array = next(remaining)
        owner = _owner(array)
        if not array.flags.carray or not owner.flags.owndata or id(owner) in taken:
            array = array.copy()
        taken.add(id(owner))
        lod = [next(remaining).tolist() for _ in range(port.lod_levels)]
        tensors.append(LoDTensor(array, lod) if lod and all(lod) else array)
    return Outputs([port.name for port in ports], tensors)


def _owner(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array
