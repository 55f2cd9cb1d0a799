"""Names the files that a batch writes, so that none replaces an input or another of them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from oarlock.errors import InputError


def destinations(
    place: Path, inputs: Sequence[Path], file_suffixes: Collection[str], suffix_for: Callable[[Path], str]
) -> list[Path]:
    """`place` is a file if it ends in one of `file_suffixes`, and otherwise a folder. Folders are made as needed."""
    existing = [path for path in inputs if path.exists()]
    if place.suffix.lower() in file_suffixes and not place.is_dir():
        if len(inputs) > 1:
            raise InputError(f"{place} is one file, but there are {len(inputs)} inputs. Name a folder")
        if place.exists() and any(map(place.samefile, existing)):
            raise InputError(f"{place} is an input. Choose another output")
        _make_folder(place.parent)
        return [place]
    _make_folder(place)
    # Beside an input, any file may be the user's own. Elsewhere, one of our names is that of an earlier result.
    is_beside = any(place.samefile(folder) for path in existing for folder in (path.parent, path.resolve().parent))
    taken = {path.name.casefold() for path in place.iterdir() if is_beside or _is_linked(path)}
    stems, paths = Counter(path.stem.casefold() for path in inputs), []
    for path in inputs:
        stem = path.stem if stems[path.stem.casefold()] == 1 else f"{path.stem}-{path.suffix[1:]}".rstrip("-")
        names = (f"{stem}{f'-{count}' * (count > 1)}{suffix_for(path)}" for count in itertools.count(1))
        paths.append(place / next(name for name in names if name.casefold() not in taken))
        taken.add(paths[-1].name.casefold())
    return paths


def _is_linked(path: Path) -> bool:
    return path.is_symlink() or path.stat().st_nlink > 1


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"can't write to the folder {folder}: {cause}") from None
