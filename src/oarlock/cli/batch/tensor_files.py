"""Tensors in NumPy's files. In a `.npz`, the offsets of `NAME` are `NAME_lod0`, `NAME_lod1` and so on."""

from __future__ import annotations

import itertools
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from oarlock.api.tensors import LoDTensor
from oarlock.errors import InputError
from oarlock.frontends import Port
from oarlock.ir import Array

Tensors: TypeAlias = dict[str, Array | LoDTensor]

SUFFIXES = (".npy", ".npz")


def read_tensors(path: Path) -> Tensors:
    """A `.npy` file's array has the name that `np.savez` would give it."""
    try:
        with path.open("rb") as stream:
            stored = np.load(stream)
            arrays = {"arr_0": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    except Exception:  # NumPy's own message would advise unpickling the file.
        raise InputError("it is damaged, or no NumPy file of plain numbers") from None
    tensors: Tensors = {}
    for name, array in sorted(arrays.items()):
        if name in arrays:
            if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc":
                raise InputError(f"its {name!r} holds no real numbers")
            keys = list(itertools.takewhile(arrays.__contains__, (f"{name}_lod{level}" for level in itertools.count())))
            tensors[name] = LoDTensor(array, [arrays.pop(key) for key in keys]) if keys else array
    return tensors


def take_for(ports: Sequence[Port], tensors: Tensors, side: Literal["in", "out"]) -> Tensors:
    """Removes the ports' tensors, and gives them by name. Each is known by its name, or as `arr_0`, `in0` or `out0`."""
    taken = {}
    for place, port in enumerate(ports):
        if key := next((key for key in (port.name, f"{side}{place}", f"arr_{place}") if key in tensors), None):
            taken[port.name] = tensors.pop(key)
    return taken


def write_tensors(path: Path, tensors: Mapping[str, Array | LoDTensor]) -> None:
    if path.suffix.lower() == ".npy":
        (tensor,) = tensors.values()
        with path.open("wb") as file:
            np.save(file, np.asarray(tensor))
        return
    with zipfile.ZipFile(path, "w") as archive:  # np.savez can't take a tensor that is named `file`.
        for name, tensor in tensors.items():
            levels = tensor.lod if isinstance(tensor, LoDTensor) else []
            for key, array in [(name, tensor), *((f"{name}_lod{level}", x) for level, x in enumerate(levels))]:
                with archive.open(f"{key}.npy", "w", force_zip64=True) as stream:
                    np.save(stream, np.asarray(array))
