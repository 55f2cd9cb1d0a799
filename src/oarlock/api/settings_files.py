"""The settings file that a toolkit exports beside its model, as something to carry along."""

from __future__ import annotations

from pathlib import PurePath
from typing import NamedTuple

from oarlock.frontends import ImportedModel

FILE_NAMES = ("inference.yml", "infer_cfg.yml", "deploy.yaml")


class SettingsFile(NamedTuple):
    name: str
    contents: bytes


def find_settings(model: ImportedModel) -> SettingsFile | None:
    found = model.read_beside(*FILE_NAMES)
    return SettingsFile(PurePath(found[0]).name, found[1]) if found else None
