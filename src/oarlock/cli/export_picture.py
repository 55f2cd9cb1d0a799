"""What `--picture` and the flags for pictures change about an export."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import click

from oarlock.cli.picture_options import choose_and_report_recipe
from oarlock.cli.pictures.built_in import with_recipe
from oarlock.cli.pictures.recipe_choice import PictureFlags
from oarlock.export.building import Request
from oarlock.frontends import ImportedModel, naming
from oarlock.frontends.imported import TransformWarning


class PreprocessingChoice:
    def __init__(self, is_built_in: bool, flags: PictureFlags) -> None:
        if not is_built_in and (flags.changes_pixels or flags.config or flags.no_config):
            raise click.UsageError("The flags for pictures need --picture.")
        self._is_built_in, self._flags = is_built_in, flags
        self.record: dict[str, Any] = {}
        """For the JSON, once the model has been read."""

    def applied_to(self, request: Request) -> Request:
        if not self._is_built_in:
            return request
        if request.shapes:
            raise click.UsageError("--picture takes pictures of any size. --size sets the one that the model gets.")
        if not self._flags.no_config:
            warnings.simplefilter("ignore", TransformWarning)
        return replace(request, dynamic=True, transform=self._built_into)

    def _built_into(self, model: ImportedModel) -> ImportedModel:
        recipe, self.record["preprocessing"] = choose_and_report_recipe(model, self._flags, has_pictures=True)
        with naming(model.path):
            return with_recipe(model, recipe)
