"""Finds a model's program and weights from the path that a user gives."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from oarlock.errors import ModelError
from oarlock.formats.files import File, accessing, decode, read_head

Format: TypeAlias = Literal["caffe", "lite", "paddle", "pir"]

CAFFE_PROGRAMS = ("*.prototxt", "*.pt", "*.pbtxt", "*.prototxt.txt")
CAFFE_WEIGHTS = ("*.caffemodel",)
PADDLE_PROGRAMS = ("*.pdmodel", "__model__", "model")
PADDLE_WEIGHTS = ("*.pdiparams", "__params__", "params", "*.params")
PIR_PROGRAMS = ("*.json",)
LITE_PROGRAMS = ("*.nb",)
LITE_WEIGHTS = ("param.nb",)

_PROGRAM_NAMES = ".pdmodel, __model__, .json, .nb or .prototxt"


def matches(path: File, patterns: Iterable[str]) -> bool:
    return any(Path(path.name.lower()).match(pattern) for pattern in patterns)


def find_program(path: File) -> File:
    if not path.exists():
        raise ModelError(f"{path}: no such file or folder")
    if not path.is_dir():
        if matches(path, CAFFE_WEIGHTS + PADDLE_WEIGHTS + LITE_WEIGHTS):
            raise ModelError(f"{path} holds weights. Name the program ({_PROGRAM_NAMES}) or its folder")
        return path
    # Where a folder has one model in several formats, any will do. A `__model__.nb` may have a `.nb` for each weight.
    found = (
        _files(path, PADDLE_PROGRAMS + CAFFE_PROGRAMS)
        or [file for file in _files(path, PIR_PROGRAMS) if _is_pir(file)]
        or _files(path, ["__model__.nb"])
        or _files(path, LITE_PROGRAMS)
    )
    if not found:
        raise ModelError(f"{path} holds no model: expected a {_PROGRAM_NAMES} file")
    if len(found) > 1:
        raise ModelError(f"{path} holds several programs. Name one of: {_names(found)}")
    return found[0]


def format_of(program: File, weights: File | None) -> Format:
    """By the files' names, or else by the program's first bytes."""
    if matches(program, CAFFE_PROGRAMS) or (weights and matches(weights, CAFFE_WEIGHTS)):
        return "caffe"
    if matches(program, PIR_PROGRAMS):
        return "pir"
    if matches(program, LITE_PROGRAMS):
        return "lite"
    if matches(program, PADDLE_PROGRAMS):
        return "paddle"
    head = read_head(program)
    if head[1:2] == b"\0":  # Lite's files start with a small number of several bytes.
        return "lite"
    if re.search(rb"[\0-\x08]", head):
        return "paddle"
    return "pir" if decode(head).lstrip().startswith("{") else "caffe"


def find_weights(program: File, patterns: Sequence[str]) -> File | None:
    """The weights file with the program's name, or else the only one that isn't named after another program."""
    found = _files(program.parent, patterns)
    if namesakes := [path for path in found if path.stem == program.stem]:
        found = namesakes
    else:
        taken = {other.stem for other in _files(program.parent, ["*" + (program.suffix or ".pdmodel")])}
        found = [path for path in found if path.stem not in taken]
    if len(found) > 1:
        raise ModelError(f"several weights files stand beside {program}. Pass one as `weights`: {_names(found)}")
    return found[0] if found else None


def _is_pir(path: File) -> bool:
    """Tells a program from the settings and vocabularies beside it. A damaged one is known by its name."""
    return path.name == "inference.json" or has_own_weights(path) or b'"base_code"' in read_head(path)


def has_own_weights(program: File) -> bool:
    return (program.parent / f"{program.stem}.pdiparams").is_file()


def _files(folder: File, patterns: Sequence[str]) -> list[File]:
    with accessing(folder):
        # Archives made on macOS carry a hidden `._name` beside each file.
        return sorted(
            (p for p in folder.iterdir() if matches(p, patterns) and p.is_file() and p.name[0] != "."), key=str
        )


def _names(paths: Iterable[File]) -> str:
    return ", ".join(path.name for path in paths)
