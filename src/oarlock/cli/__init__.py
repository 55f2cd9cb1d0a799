"""The `oarlock` command."""

from __future__ import annotations

from typing import Any

import click

from oarlock.cli.convert import convert
from oarlock.cli.demo import demo
from oarlock.cli.inspect import inspect
from oarlock.cli.opt import opt
from oarlock.cli.text import printable
from oarlock.errors import Error


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            raise click.ClickException(printable(str(error))) from None


COMMANDS = [convert, demo, inspect, opt]


@click.group(cls=_Commands, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="oarlock")
def main() -> None:
    """Run PaddlePaddle and Caffe models on a CPU, with neither framework installed."""
