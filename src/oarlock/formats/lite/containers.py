"""The four containers: a headerless pair of files, and meta versions 0, 1 and 2. None has a magic number."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.files import File, read_file
from oarlock.formats.lite.encodings import Flatbuffer, Stream
from oarlock.formats.lite.tables import FLAT, PLAIN, PLAIN_TYPE_CODES, program_of
from oarlock.formats.paddle_records import DTYPES, Program
from oarlock.formats.paddle_weights import own_file

Weights = dict[str, NDArray[Any]]

PAIRED_WEIGHTS = "param.nb"


@dataclass(frozen=True)
class LiteModel:
    container: str
    program: Program
    weights: Weights


def read_lite(path: File, weights_path: File | None) -> LiteModel:
    """Only a headerless program has its weights apart: in one file, or in a folder with a file for each."""
    data = memoryview(read_file(path))
    with _reading(path):
        # A header has the optimiser's version, as text, where a bare program has the high bytes of its block count.
        if any(data[2:8]):
            if weights_path is not None:
                raise ModelError(f"{path} holds its own weights, so {weights_path} can't be used with it")
            model = _read_single_file(path, Stream(data))
        else:
            program = _plain_program(data)
            model = LiteModel("two files", program, _weights_apart(weights_path or path.parent, program))
    return model


@contextmanager
def _reading(path: File) -> Iterator[None]:
    try:
        yield
    except (EOFError, KeyError, ValueError, struct.error):
        raise ModelError(f"{path} is not a Paddle Lite model, or is damaged or cut short") from None


def _read_single_file(path: File, file: Stream) -> LiteModel:
    version = file.number("H")
    file.take(16)  # The optimiser's version.
    graph = file.take(file.number("Q"))
    if version > 2:
        raise UnsupportedError(f"{path} has meta version {version}; Oarlock reads 0, 1 and 2")
    if version == 0:
        program, weights = _plain_program(graph), _plain_weights(file)
    else:
        program = _whole(program_of(Flatbuffer(FLAT, graph).root("Program"), {}))
        tables = Flatbuffer(FLAT, file.rest).root("Weights")["weights"] if version == 1 else _weight_tables(file)
        weights = {table["name"]: _flat_array(table["tensor"]) for table in tables}
    return LiteModel(f"meta version {version}", program, weights)


def _whole(program: Program) -> Program:
    if not program.blocks:
        raise EOFError
    return program


def _plain_program(data: memoryview) -> Program:
    return _whole(program_of(Stream(data).read(PLAIN, "Program"), PLAIN_TYPE_CODES))


def _plain_weights(file: Stream) -> Weights:
    return {table["name"]: _plain_array(table) for table in file.read(PLAIN, "Weight[]")}


def _weights_apart(path: File, program: Program) -> Weights:
    """`path` is a combined file, or a folder with that or with a file for each weight."""
    stored = [variable for variable in program.weights() if variable.name not in ("feed", "fetch")]
    if path.is_dir() and stored:
        files = {weight.name: own_file(path, replace(weight, name=f"{weight.name}.nb")) for weight in stored}
        if any(file.is_file() for file in files.values()):
            return {name: _weight_apart(file) for name, file in files.items()}
    if not stored:
        return {}
    combined = path / PAIRED_WEIGHTS if path.is_dir() else path
    with _reading(combined):
        weights = _plain_weights(Stream(memoryview(read_file(combined))))
    if missing := [weight.name for weight in stored if weight.name not in weights]:
        raise ModelError(f"{combined} lacks the weight {missing[0]!r}: is it another model's?")
    return weights


def _weight_apart(path: File) -> NDArray[Any]:
    with _reading(path):
        return _plain_array(Stream(memoryview(read_file(path))).read(PLAIN, "Weight"))


def _weight_tables(file: Stream) -> Iterator[Any]:
    if file.number("H") != 0:
        raise ValueError("an unknown version of the weights")
    file.take(file.number("H"))
    count = Stream(file.take(file.number("H"))).number("H")
    for _ in range(count):
        entry = file.take(file.number("I"))
        yield Flatbuffer(FLAT, entry[Stream(entry).number("I") :]).root("Weight")


def _plain_array(table: Any) -> NDArray[Any]:
    code = table["layout"]["dtype"]
    return _array(PLAIN_TYPE_CODES.get(code, code), table["layout"]["shape"], table["data"])


def _flat_array(table: Any) -> NDArray[Any]:
    return _array(table["dtype"], table["shape"], table["data"])


def _array(dtype_code: int, shape: tuple[int, ...], data: memoryview) -> NDArray[Any]:
    """Lite stores a tensor's whole allocation, which can be longer than its contents."""
    if min(shape, default=0) < 0 or math.prod(shape) * DTYPES[dtype_code].itemsize > len(data):
        raise EOFError
    return np.frombuffer(data, DTYPES[dtype_code], math.prod(shape)).reshape(shape).copy()
