"""Options that commands share."""

from __future__ import annotations

import sys
import traceback
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path

import click

from oarlock.cli.text import printable


def _import_file(file: Path) -> None:
    loader = SourceFileLoader(f"oarlock_plugin_{file.stem}", str(file))
    spec = ModuleSpec(loader.name, loader, origin=str(file))
    spec.has_location = True
    sys.modules[loader.name] = module = module_from_spec(spec)
    loader.exec_module(module)


def _import_plugins(context: click.Context, option: click.Parameter, files: tuple[Path, ...]) -> None:
    for file in files:
        try:
            _import_file(file)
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
