"""The folder that a quantised model goes to: a Paddle model, named as its toolkit expects, and its settings file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import NamedTuple

import yaml

from oarlock.api.settings_files import SettingsFile
from oarlock.api.staging import staged
from oarlock.errors import InputError
from oarlock.frontends import ImportedModel, Source, import_model, locate
from oarlock.writers.paddle import write_paddle

SUFFIXES = (".pdmodel", ".pdiparams")


class Folder(NamedTuple):
    path: Path
    stage: Path
    stem: str
    settings: SettingsFile | None

    def try_writing(self, model: ImportedModel) -> None:
        """Refuses what Paddle can't express, before any long work."""
        write_paddle(model, self.stage)

    def write(self, model: ImportedModel) -> ImportedModel:
        """Gives the model as it is read back."""
        write_paddle(model, self.stage)
        program, weights = ((self.stage / f"model{x}").replace(self.stage / f"{self.stem}{x}") for x in SUFFIXES)
        if self.settings:
            (self.stage / self.settings.name).write_bytes(_naming_files(self.settings.contents, program, weights))
        return import_model(program.read_bytes(), weights.read_bytes())


@contextmanager
def quantized_folder(
    model: ImportedModel, weights: Source | None, output: Path, settings: SettingsFile | None, force: bool
) -> Iterator[Folder]:
    is_inference = settings.name == "inference.yml" if settings else PurePath(model.path).stem == "inference"
    stem = "inference" if is_inference else "model"
    files = [stem + suffix for suffix in SUFFIXES] + ([settings.name] if settings else [])
    with staged(output, files, force, model.source or b"", weights) as stage:
        for file in output.iterdir() if output.is_dir() else ():
            if file.name not in files and _is_program(file):
                raise InputError(f"{output} holds another model, {file.name}. Choose another output")
        yield Folder(output, stage, stem, settings)


def _is_program(file: Path) -> bool:
    """Beside one, the folder could be taken for either model, and they might share a weights file."""
    is_pir = locate.matches(file, locate.PIR_PROGRAMS) and locate.has_own_weights(file)
    return file.is_file() and (is_pir or locate.matches(file, locate.PADDLE_PROGRAMS + locate.CAFFE_PROGRAMS))


def _naming_files(contents: bytes, program: Path, weights: Path) -> bytes:
    """PaddleSeg's settings say what the model's files are called."""
    names = {"model": program.name, "params": weights.name}
    with suppress(yaml.YAMLError, RecursionError, ValueError):
        match yaml.safe_load(contents):
            case {"Deploy": dict(deploy)} as settings if any(deploy.get(key, x) != x for key, x in names.items()):
                deploy.update(names)
                return yaml.safe_dump(settings, encoding="utf-8", allow_unicode=True, sort_keys=False)
    return contents
