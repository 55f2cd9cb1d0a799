"""Makes all of an export's files in memory, and only then writes them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oarlock.errors import InputError, UnsupportedError
from oarlock.export import sources
from oarlock.export.library import Library
from oarlock.export.platforms import Platform
from oarlock.export.sizes import shape_sets
from oarlock.export.tables import STAMP_BYTES, Tables
from oarlock.export.variants import Description, compile_variant
from oarlock.frontends import Selection, Source, import_model
from oarlock.frontends.imported import naming
from oarlock.frontends.selection import Sizes
from oarlock.program import Precision
from oarlock.saving import draft_folder, publish, reporting

EXAMPLE = "main.c"
MOST_BYTES_IN_32_BITS = 2**31
_MARKS = {
    ".h": rb"\A/\* A neural network, exported by Oarlock ",
    ".o": rb"_replay_[0-9a-f]{16}\0",
    ".weights": rb"\AOarlock weights ",
}
"""What tells an export's files from the user's own."""


@dataclass(frozen=True)
class Export:
    files: dict[Path, int]
    """With their bytes. An example that the user has changed is left alone, and isn't among them."""
    arena_bytes: int
    """For one thread."""
    inputs: list[list[Description]]
    """For each size."""
    outputs: list[list[Description]]


def export(
    source: Source,
    weights: Source | None,
    folder: Path,
    platform: Platform,
    shapes: Mapping[str, Sequence[Sizes]],
    selection: Selection,
    name: str = "model",
    force: bool = False,
    precision: Precision = "float32",
) -> Export:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name == "main":
        raise InputError(f"the name must be a C identifier that starts with a letter, other than main, not {name!r}")
    tables, inputs, outputs = Tables(platform), [], []
    sets = shape_sets(shapes, import_model(source, weights, selection).inputs)
    has_batches = any(len(shape) > 1 and shape[0] != 1 for fixed in sets for shape in fixed.values())
    for fixed in sets:
        model = import_model(source, weights, replace(selection, shapes=fixed))
        with naming(model.path):
            variant = compile_variant(model, platform, precision, with_offsets=has_batches)
        inputs.append(variant.inputs)
        outputs.append(variant.outputs)
        tables.add(variant)
    library = Library(tables, platform, name)
    arena_bytes = library.own_bytes + tables.arena_bytes + tables.most_scratch_bytes
    if platform.target.architecture == "arm" and arena_bytes + tables.weights.size > MOST_BYTES_IN_32_BITS:
        raise UnsupportedError(f"{model.path} needs more memory at that size than a 32-bit process has")

    contents: dict[str, Iterable[bytes | memoryview]] = {
        f"{name}.o": [library.compile()],
        f"{name}.h": [sources.header(name, platform, tables, library, inputs, outputs).encode()],
        f"{name}.weights": [sources.stamp(library).encode().ljust(STAMP_BYTES, b"\0"), *tables.weights.parts],
        EXAMPLE: [sources.example(name).encode()],
    }
    with reporting(folder):
        if (example := folder / EXAMPLE).exists() and not sources.is_example(example.read_text("latin-1")):
            del contents[EXAMPLE]
        for path in (folder / file for file in contents if file != EXAMPLE):
            if not force and path.exists() and not _is_exported(path):
                raise InputError(f"{path} wasn't written by Oarlock. Use --force to replace it, or another --name")
        return Export(_write(folder, contents), arena_bytes, inputs, outputs)


def _is_exported(path: Path) -> bool:
    with path.open("rb") as stream:
        return bool(re.search(_MARKS[path.suffix], stream.read(-1 if path.suffix == ".o" else 1024)))


def _write(folder: Path, contents: dict[str, Iterable[bytes | memoryview]]) -> dict[Path, int]:
    """Files are replaced, not overwritten, since a running program may have the old weights mapped."""
    folder.mkdir(parents=True, exist_ok=True)
    with draft_folder(folder) as drafts:
        for file, parts in contents.items():
            with (drafts / file).open("wb") as stream:
                stream.writelines(parts)
        publish((drafts / file, folder / file) for file in contents)
    return {folder / file: (folder / file).stat().st_size for file in contents}
