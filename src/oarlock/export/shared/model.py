"""A neural network, exported by Oarlock. It needs NumPy, and the library and the weights that lie beside this file.

outputs = load().run(x)
"""

from __future__ import annotations

import ctypes
import mmap
import os
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

_NAME = "$name"
_LIBRARY = "$library"
_TARGET = "$target"
_SIZES = "$sizes"

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_MOST_THREADS_BY_DEFAULT = 8
_BAD_INPUT, _BAD_SHAPE, _NO_MEMORY, _BAD_PICTURE = 6, 8, 100, 105
_PICTURE_INPUTS = ["picture.pixels", "picture.layout"]
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "grey": 1, "nv21": 1}
"""The first format of each number is the default."""

_INT, _INT64, _POINTER, _TEXT = ctypes.c_int, ctypes.c_int64, ctypes.c_void_p, ctypes.c_char_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "create_from_memory": (_INT, _POINTER, _INT64, _INT, _POINTER),
    "destroy": (None, _POINTER),
    "set_input": (_INT, _POINTER, _INT, _POINTER, _INT64, _POINTER, _INT),
    "set_picture": (_INT, _POINTER, _POINTER, _INT64, _INT, _INT, _INT, _TEXT),
    "compute": (_INT, _POINTER),
    "output_items": (_POINTER, _POINTER, _INT),
    "output_size": (_INT64, _POINTER, _INT, _INT),
    "message": (_TEXT, _INT),
    **{f"{side}_count": (_INT,) for side in ("input", "output")},
    **{f"{side}_rank": (_INT, _INT) for side in ("input", "output")},
    **{f"{side}_{fact}": (_TEXT, _INT) for side in ("input", "output") for fact in ("name", "dtype")},
}
"""The result, and then the parameters."""


class ModelError(Exception):
    """The library or the weights are missing or damaged, or don't suit this machine."""


class InputError(ValueError):
    """An input or an argument doesn't suit the model."""


def load(weights: str | os.PathLike[str] | None = None, threads: int | None = None) -> Model:
    """By default there is a thread for each core, up to 8."""
    return Model(weights, threads)


class Model:
    """Threads take turns to run it, and a forked process can go on using it. `inputs` and `outputs` are the names."""

    def __init__(self, weights: str | os.PathLike[str] | None, threads: int | None) -> None:
        if threads is not None and not 0 < threads < 2**31:
            raise InputError(f"threads must be at least 1, not {threads}")
        self._path, self._threads = os.path.abspath(weights or os.path.join(_FOLDER, f"{_NAME}.weights")), threads
        self._library, self._weights = _open_library(), _mapped(self._path)
        self._inputs, self._outputs = self._ports("input"), self._ports("output")
        self.inputs, self.outputs = [x[0] for x in self._inputs], [x[0] for x in self._outputs]
        self._handle = _Handle(self._library, self._weights, self._path, threads)

    def run(self, *inputs: Any, format: str | None = None) -> list[np.ndarray[Any, Any]]:
        """Runs on the inputs in order, or on one mapping of them by name. The caller owns the outputs.

        An export with --picture takes one array of uint8 instead, with rows, columns and any channels. Its `format` is
        rgb, rgba or grey by default, or else bgr, bgra or nv21.
        """
        library, handle = self._library, self._handle
        if handle.process != os.getpid():  # The threads stayed with the parent, and one of them may hold the lock.
            handle = self._handle = _Handle(library, self._weights, self._path, self._threads)
        with handle.lock:
            if self.inputs == _PICTURE_INPUTS:
                arrays = self._set_picture(handle, inputs, format)
            elif format is None:
                arrays = self._set_inputs(handle, inputs)
            else:
                raise InputError("only an export with --picture takes a format")
            self._check(library.compute(handle.pointer), arrays)
            outputs = []
            for number, (_, dtype, rank) in enumerate(self._outputs):
                y = np.empty([library.output_size(handle.pointer, number, axis) for axis in range(rank)], dtype)
                ctypes.memmove(y.ctypes.data, library.output_items(handle.pointer, number), y.nbytes)
                outputs.append(y)
        return outputs

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self._path, self._threads)

    def _ports(self, side: str) -> list[tuple[str, np.dtype[Any], int]]:
        count, name, dtype, rank = (getattr(self._library, f"{side}_{x}") for x in ("count", "name", "dtype", "rank"))
        return [(name(i).decode(), np.dtype(dtype(i).decode()), rank(i)) for i in range(count())]

    def _set_picture(self, handle: _Handle, given: tuple[Any, ...], format: str | None) -> list[np.ndarray[Any, Any]]:
        if len(given) != 1:
            raise InputError(f"the model takes one picture, but got {len(given)} arguments")
        if (mode := getattr(given[0], "mode", "RGB")) not in ("RGB", "RGBA", "L"):
            raise InputError(f"the picture has Pillow's mode {mode}. Convert it to RGB, RGBA or L")
        x = np.ascontiguousarray(given[0])
        channels = {2: 1, 3: x.shape[-1]}.get(x.ndim)
        formats = [name for name in _CHANNELS if _CHANNELS[name] == channels and format in (None, name)]
        if x.dtype != np.uint8 or not formats or max(x.shape) >= 2**31:
            raise InputError(f"{x.dtype}{list(x.shape)} isn't a picture of uint8 in {format or ', '.join(_CHANNELS)}")
        height, width = x.shape[:2]
        if format == "nv21":
            if height % 3 == 1 or width % 2:
                raise InputError(f"{list(x.shape)} isn't NV21, which has half as many rows again, of an even width")
            height = height * 2 // 3
        name = formats[0].encode()
        self._check(self._library.set_picture(handle.pointer, x.ctypes.data, x.nbytes, width, height, 0, name), [x])
        return [x]

    def _set_inputs(self, handle: _Handle, given: tuple[Any, ...]) -> list[np.ndarray[Any, Any]]:
        if len(given) == 1 and isinstance(named := given[0], Mapping):
            if named.keys() != set(self.inputs):
                raise InputError(f"the model's inputs are {self.inputs}, but got {list(named)}")
            given = tuple(named[name] for name in self.inputs)
        if len(given) != len(self.inputs):
            raise InputError(f"the model's inputs are {self.inputs}, but got {len(given)} arguments")
        arrays = [_converted(given[number], name, dtype) for number, (name, dtype, _) in enumerate(self._inputs)]
        for number, x in enumerate(arrays):
            shape = (_INT64 * x.ndim)(*x.shape)
            self._check(self._library.set_input(handle.pointer, number, x.ctypes.data, x.nbytes, shape, x.ndim), arrays)
        return arrays

    def _check(self, status: int, arrays: list[np.ndarray[Any, Any]]) -> None:
        if not status:
            return
        shapes, message = ", ".join(str(list(x.shape)) for x in arrays), self._library.message(status).decode()
        if status == _BAD_SHAPE:
            exported = "" if self.inputs == _PICTURE_INPUTS else f". It was exported for {_SIZES}"
            raise InputError(f"the model doesn't take the sizes {shapes}{exported}")
        kinds = {_BAD_INPUT: InputError, _BAD_PICTURE: InputError, _NO_MEMORY: MemoryError}
        raise kinds.get(status, ModelError)(f"at {shapes}, {message}")


class _Handle:
    process = None

    def __init__(self, library: Any, weights: np.ndarray[Any, Any], path: str, threads: int | None) -> None:
        self.lock, self.pointer = threading.Lock(), _POINTER()
        self._destroy, self._weights = library.destroy, weights
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = threads or min(cores, _MOST_THREADS_BY_DEFAULT)
        if status := library.create_from_memory(weights.ctypes.data, weights.size, threads, ctypes.byref(self.pointer)):
            raise (MemoryError if status == _NO_MEMORY else ModelError)(f"{path}: {library.message(status).decode()}")
        self.process = os.getpid()

    def __del__(self, current_process: Any = os.getpid) -> None:
        """The module's names may be gone by now."""
        if self.process == current_process():
            self._destroy(self.pointer)


def _open_library() -> Any:
    try:
        library = ctypes.CDLL(os.path.join(_FOLDER, _LIBRARY))
    except OSError as error:
        raise ModelError(f"{_LIBRARY}, which is for {_TARGET}, can't be loaded: {error}") from None
    for name, (result, *parameters) in _SIGNATURES.items():
        function = library[f"{_NAME}_{name}"]
        function.restype, function.argtypes = result, parameters
        setattr(library, name, function)
    return library


def _mapped(path: str) -> np.ndarray[Any, Any]:
    try:
        with open(path, "rb") as stream:
            return np.frombuffer(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    except OSError as error:
        raise ModelError(f"{path} can't be read: {error.strerror}") from None
    except ValueError:
        raise ModelError(f"{path} is empty") from None


def _converted(given: Any, name: str, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    def refusal(what: str) -> InputError:
        return InputError(f"the input {name!r} must be {dtype}, but {what}")

    try:
        array = np.asarray(given)
    except ValueError:
        raise refusal("its rows have different lengths") from None
    if array.size and array.dtype.kind not in ("fiub" if dtype.kind == "f" else "iub"):
        raise refusal(f"is {array.dtype}")
    if array.size and dtype.kind == "f" and array.dtype == np.uint8:
        raise refusal("is uint8. Scale a raw image to floats, as the model was trained")
    with np.errstate(over="ignore"):
        converted = array.astype(dtype, order="C", copy=False)
    if dtype.kind != "f" and converted.dtype != array.dtype and (converted != array).any():
        raise refusal(f"holds values from {array.min()} to {array.max()}")
    return converted
