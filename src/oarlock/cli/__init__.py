"""The `oarlock` command."""

from __future__ import annotations

import click

from oarlock.cli.bench import bench
from oarlock.cli.check import check
from oarlock.cli.convert import convert
from oarlock.cli.demo import demo
from oarlock.cli.export import export
from oarlock.cli.failures import Commands
from oarlock.cli.inspect import inspect
from oarlock.cli.opt import opt
from oarlock.cli.run import run
from oarlock.cli.text import examples

COMMANDS = [bench, check, convert, demo, export, inspect, opt, run]


@click.group(
    cls=Commands,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples("demo", "inspect model/", "run model/ photo.jpg --labels labels.txt", "run --help"),
)
@click.version_option(package_name="oarlock")
def main() -> None:
    """Run PaddlePaddle and Caffe models on a CPU, with neither framework installed."""
