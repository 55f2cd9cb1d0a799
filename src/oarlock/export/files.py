"""Writes an export's files, and spares the user's own."""

from __future__ import annotations

import re
from pathlib import Path

from oarlock.errors import InputError
from oarlock.export import sources
from oarlock.export.building import EXAMPLE, Export
from oarlock.saving import draft_folder, publish, reporting

_MARK = rb"exported by Oarlock|_replay_[0-9a-f]{16}|Oarlock weights "
"""What tells an export's files from the user's own."""


def write(export: Export, folder: Path, force: bool = False) -> dict[Path, int]:
    """Gives each file's bytes. An example that the user has changed is left alone, and isn't among them.

    Files are replaced, not overwritten, since a running program may have the old weights mapped.
    """
    with reporting(folder):
        files = dict(export.files)
        if (example := folder / EXAMPLE).exists() and not sources.is_example(example.read_text("latin-1")):
            files.pop(EXAMPLE, None)
        for path in (folder / file for file in files if file != EXAMPLE):
            if not force and path.exists() and not re.search(_MARK, path.read_bytes()):
                raise InputError(f"{path} wasn't written by Oarlock. Use --force to replace it, or another --name")
        folder.mkdir(parents=True, exist_ok=True)
        with draft_folder(folder) as drafts:
            for file, parts in files.items():
                with (drafts / file).open("wb") as stream:
                    stream.writelines(parts)
            publish((drafts / file, folder / file) for file in files)
        return {folder / file: (folder / file).stat().st_size for file in files}
