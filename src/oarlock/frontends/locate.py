"""Finds a model's program and weights from the path that a user gives."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Literal, TypeAlias

from oarlock.errors import ModelError
from oarlock.formats.diagnosis import remark_on
from oarlock.formats.files import File, accessing, decode, is_there, read_head

Format: TypeAlias = Literal["caffe", "lite", "onnx", "paddle", "pir"]

CAFFE_PROGRAMS = ("*.prototxt", "*.pt", "*.pbtxt", "*.prototxt.txt")
CAFFE_WEIGHTS = ("*.caffemodel",)
PADDLE_PROGRAMS = ("*.pdmodel", "__model__", "model")
PADDLE_WEIGHTS = ("*.pdiparams", "__params__", "params", "*.params")
PIR_PROGRAMS = ("*.json",)
LITE_PROGRAMS = ("*.nb",)
LITE_WEIGHTS = ("param.nb",)
ONNX_PROGRAMS = ("*.onnx",)
ARCHIVES = ("*.tar", "*.tar.gz", "*.tgz")

_AMBIGUOUS = ("*.pt", "*.pbtxt")
"""Beside an ONNX model, these are PyTorch's checkpoint or a server's settings."""
_MOST_WRAPPING_FOLDERS = 8
_PROGRAM_NAMES = ".pdmodel, __model__, .json, .nb, .prototxt or .onnx"


def matches(path: File, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path.name.lower(), pattern) for pattern in patterns)


def check_exists(path: File) -> None:
    with accessing(path):
        if not path.exists():
            raise ModelError(f"{path}: no such file or folder")


def find_program(path: File) -> File:
    check_exists(path)
    if is_archive(path):
        from oarlock.formats.archives import read_archive

        path = _innermost(read_archive(path))
    if not path.is_dir():
        if matches(path, CAFFE_WEIGHTS + PADDLE_WEIGHTS + LITE_WEIGHTS):
            raise ModelError(f"{path} holds weights. Name the program ({_PROGRAM_NAMES}) or its folder first")
        return path
    if not (found := _programs(path)):
        inside = _names(_folders(path))
        remark = remark_on_folder(path) or (inside and f". Its folders are: {inside}")
        raise ModelError(f"{path} holds no model: expected a {_PROGRAM_NAMES} file{remark}")
    if len(found) > 1:
        raise ModelError(f"{path} holds several programs. Name one of: {_names(found)}")
    return found[0]


def is_archive(path: File) -> bool:
    """Bytes have no name to go by."""
    if path.is_dir() or matches(path, ARCHIVES):
        return not path.is_dir()
    return matches(path, ["<*>"]) and bool(re.match(rb"\x1f\x8b|(?s:.{257})ustar[\0 ]", read_head(path)))


def _innermost(folder: File) -> File:
    """An archive's model is usually in its only folder."""
    for _ in range(_MOST_WRAPPING_FOLDERS):
        if not _programs(folder) and len(inside := _folders(folder)) == 1:
            (folder,) = inside
    return folder


def _programs(folder: File) -> list[File]:
    """A `.nb` or `.onnx` file is often made from a model, and so counts only where none stands beside it."""
    found, jsons = _files(folder, PADDLE_PROGRAMS + CAFFE_PROGRAMS), _files(folder, PIR_PROGRAMS)
    if _files(folder, ONNX_PROGRAMS) and not _files(folder, CAFFE_WEIGHTS):
        found = [file for file in found if not matches(file, _AMBIGUOUS)]
    # Names tell programs from settings and vocabularies without reading, or downloading, any.
    likely = [file for file in jsons if file.name == "inference.json" or has_own_weights(file)]
    if found:
        # Paddle 3 saves over a `.pdmodel`'s weights, leaves the old program, and from then on reads the `.json`.
        newer = list(filter(_is_pir, likely))
        outdated = {f"{file.stem}.pdmodel" for file in newer}
        return [file for file in found if file.name not in outdated] + newer
    return (
        likely
        or list(filter(_is_pir, jsons))
        or _files(folder, ["__model__.nb"])  # It may have a `.nb` for each weight.
        or _files(folder, LITE_PROGRAMS)
        or _files(folder, ONNX_PROGRAMS)
    )


def _is_pir(file: File) -> bool:
    return file.is_file() and b'"base_code"' in read_head(file)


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
    if matches(program, ONNX_PROGRAMS):
        return "onnx"
    head = read_head(program)
    if head[1:2] == b"\0":  # Lite's files start with a small number of several bytes.
        return "lite"
    if head[:1] == b"\x08":  # The field of its version.
        return "onnx"
    if re.search(rb"[\0-\x08]", head):
        return "paddle"
    return "pir" if decode(head).lstrip().startswith("{") else "caffe"


def find_weights(program: File, patterns: Sequence[str]) -> File | None:
    if len(found := possible_weights(program, patterns)) > 1:
        raise several_weights(program, _names(found))
    return found[0] if found else None


def possible_weights(program: File, patterns: Sequence[str]) -> list[File]:
    """The weights files with the program's name, or else those that aren't named after another program."""
    found = _files(program.parent, patterns)
    if program.suffix and (namesakes := [path for path in found if path.stem == program.stem]):
        return namesakes
    kinds = [f"*{program.suffix}"] if patterns == CAFFE_WEIGHTS else ["*.pdmodel", *PIR_PROGRAMS]
    taken = {other.stem for other in _files(program.parent, kinds)}
    return [path for path in found if path.stem not in taken]


def several_weights(program: File, choices: str) -> ModelError:
    return ModelError(f"several weights files stand beside {program}. Pass one as `weights`: {choices}")


def has_own_weights(program: File) -> bool:
    return is_there(program.parent / f"{program.stem}.pdiparams")


def remark_on_folder(folder: File) -> str:
    return remark_on(_listing(folder))


def _files(folder: File, patterns: Sequence[str]) -> list[File]:
    with accessing(folder):
        return [path for path in _listing(folder) if matches(path, patterns) and not path.is_dir()]


def _folders(folder: File) -> list[File]:
    with accessing(folder):
        return [path for path in _listing(folder) if path.is_dir()]


def _listing(folder: File) -> list[File]:
    with accessing(folder):
        # Archives made on macOS carry a hidden `._name` beside each file, or a folder of those.
        return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))), key=str)


def _names(paths: Iterable[File]) -> str:
    return ", ".join(path.name for path in paths)
