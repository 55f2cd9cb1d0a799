"""The `oarlock` command."""

from __future__ import annotations

import click

from oarlock.cli.commands.bench import bench
from oarlock.cli.commands.check import check
from oarlock.cli.commands.convert import convert
from oarlock.cli.commands.demo import demo as demo_command  # `demo` is a subpackage here.
from oarlock.cli.commands.export import export
from oarlock.cli.commands.inspect import inspect
from oarlock.cli.commands.opt import opt
from oarlock.cli.commands.quantize import quantize
from oarlock.cli.commands.run import run
from oarlock.cli.errors import Commands
from oarlock.cli.text import examples

COMMANDS = [bench, check, convert, demo_command, export, inspect, opt, quantize, run]


@click.group(
    cls=Commands,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples("demo", "inspect model/", "run model/ photo.jpg --labels labels.txt", "run --help"),
)
@click.version_option(package_name="oarlock")
def main() -> None:
    """Run PaddlePaddle, Caffe and ONNX models on a CPU, with no framework installed."""
