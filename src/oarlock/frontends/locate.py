"""Finds a model's program and weights from the path that a user gives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from oarlock.errors import ModelError

CAFFE_PROGRAMS = ("*.prototxt", "*.pt", "*.pbtxt", "*.prototxt.txt")
CAFFE_WEIGHTS = ("*.caffemodel",)
PADDLE_PROGRAMS = ("*.pdmodel", "__model__", "model")
PADDLE_WEIGHTS = ("*.pdiparams", "__params__", "params", "*.params")
PIR_PROGRAMS = ("*.json",)
LITE_PROGRAMS = ("*.nb",)
LITE_WEIGHTS = ("param.nb",)

_PROGRAM_NAMES = ".pdmodel, __model__, .json, .nb or .prototxt"


def matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(Path(path.name.lower()).match(pattern) for pattern in patterns)


def find_program(path: Path) -> Path:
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


def find_weights(program: Path, patterns: Sequence[str]) -> Path | None:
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


def _is_pir(path: Path) -> bool:
    """Tells a program from the settings and vocabularies beside it. A damaged one is known by its name."""
    if path.name == "inference.json" or path.with_suffix(".pdiparams").is_file():
        return True
    try:
        with path.open("rb") as file:
            return b'"base_code"' in file.read(256)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None


def _files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    try:
        # Archives made on macOS carry a hidden `._name` beside each file.
        return sorted(p for p in folder.iterdir() if matches(p, patterns) and p.is_file() and p.name[0] != ".")
    except OSError as error:
        raise ModelError(f"{folder}: {error.strerror}") from None


def _names(paths: Iterable[Path]) -> str:
    return ", ".join(path.name for path in paths)
