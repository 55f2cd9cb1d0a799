"""Options that commands share."""

from __future__ import annotations

import functools
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import fields
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import click

from oarlock.api.precision import PRECISIONS, choose_precision
from oarlock.cli.text import printable
from oarlock.frontends.selection import Sizes
from oarlock.limits import Limits, under

PATH = click.Path(path_type=Path, readable=False)
"""Whoever opens it reports a fault, so that one file doesn't stop a batch."""

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
weights = click.option("--weights", type=PATH, help="The weights, if they aren't beside the model.")
threads = click.option("--threads", type=click.IntRange(min=1), metavar="COUNT", help="By default, one for each core.")
precision = click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    callback=lambda context, option, given: choose_precision(given),
    help="With fast, large products round to 16 bits. By default OARLOCK_PRECISION, or else float32.",
)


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


def parse_shape(text: str) -> tuple[str, Sizes]:
    name, _, sizes = text.rpartition("=")
    try:
        items = re.split("[,x]", sizes.strip("[]() ")) if sizes else []
        return name, tuple(None if item.strip() in ("?", "None") else int(item) for item in items)
    except ValueError:
        raise click.BadParameter(f"expected a name and sizes, such as x=1,3,48,320, but got {text!r}") from None


def _parse_shapes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Sizes]:
    shapes: dict[str, Sizes] = {}
    for name, sizes in map(parse_shape, texts):
        if name in shapes:
            raise click.BadParameter(f"{name or 'the input'!r} is given two shapes")
        shapes[name] = sizes
    return shapes


def _parse_outputs(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",")]


shapes = click.option(
    "--shape",
    "shapes",
    metavar="[NAME=]SIZES",
    multiple=True,
    callback=_parse_shapes,
    help="An input's sizes, as in x=1,3,48,320. A size of -1 stays free. May be repeated.",
)

outputs = click.option(
    "--outputs",
    metavar="NAMES",
    multiple=True,
    callback=_parse_outputs,
    help="The tensors to give as outputs, with commas between. What they don't need is cut off.",
)


_LIMITS = [field.name for field in fields(Limits)]


def _parse_limits(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Limits:
    numbers = {}
    for text in texts:
        name, _, number = text.partition("=")
        numbers[click.Choice(_LIMITS)(name, option, context)] = click.IntRange(min=1)(number, option, context)
    return Limits(**numbers)


_limit = click.option(
    "--limit",
    metavar="NAME=NUMBER",
    multiple=True,
    callback=_parse_limits,
    help=f"Change how much a model may ask for: {', '.join(_LIMITS)}. May be repeated.",
)


def limits(command: Callable[..., None]) -> Callable[..., None]:
    """Runs the command under the limits that are given."""

    @functools.wraps(command)
    def limited(limit: Limits, **arguments: Any) -> None:
        with under(limit):
            command(**arguments)

    return _limit(limited)
