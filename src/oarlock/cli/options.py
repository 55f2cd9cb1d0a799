"""Options that commands share."""

from __future__ import annotations

import runpy
import traceback
from pathlib import Path

import click

from oarlock.cli.text import printable


def _import_plugins(context: click.Context, option: click.Parameter, files: tuple[Path, ...]) -> None:
    for file in files:
        try:
            runpy.run_path(str(file))
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
            place = f"{file}, line {lines[-1]}" if lines else file
            raise click.ClickException(printable(f"{place}: {type(error).__name__}: {error}")) from error


plugin = click.option(
    "--plugin",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    expose_value=False,
    callback=_import_plugins,
    help="A Python file that registers operators of your own. May be repeated.",
)
