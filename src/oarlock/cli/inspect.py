"""`oarlock inspect`."""

from __future__ import annotations

import json
from typing import Any

import click
from rich import filesize

from oarlock.api.choosing import select
from oarlock.api.feeding import describe_shape
from oarlock.cli import options
from oarlock.cli.text import print_table
from oarlock.frontends import ImportedModel, Port, import_model
from oarlock.frontends.selection import Sizes
from oarlock.limits import Limits, under


@click.command()
@click.argument("model", type=click.Path())
@click.argument("weights", type=click.Path(), required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.shapes
@options.outputs
@options.limits
@options.plugin
def inspect(
    model: str, weights: str | None, as_json: bool, shapes: dict[str, Sizes], outputs: list[str], limits: Limits
) -> None:
    """Show a model's format, inputs, outputs, operators and weight size.

    MODEL is a program file or its folder. WEIGHTS is needed only if they aren't found beside it.
    """
    with under(limits):
        imported = import_model(model, weights, select(shapes, outputs), needs_weights=False)
    if as_json:
        click.echo(json.dumps(_summary(imported), indent=2))
    else:
        _print_tables(imported)


def _summary(model: ImportedModel) -> dict[str, Any]:
    def describe(port: Port) -> dict[str, Any]:
        return {"name": port.name, "dtype": port.dtype.name, "shape": port.shape}

    return {
        "format": model.format,
        "inputs": list(map(describe, model.inputs)),
        "outputs": list(map(describe, model.outputs)),
        "operators": dict(model.operator_counts.most_common()),
        "weight_bytes": model.weight_bytes,
    }


def _print_tables(model: ImportedModel) -> None:
    click.echo(f"Format: {model.format}\nWeights: {filesize.decimal(model.weight_bytes)}")
    for side, ports in (("Input", model.inputs), ("Output", model.outputs)):
        print_table([side, "Dtype", "Shape"], ([port.name, port.dtype.name, _shape(port)] for port in ports))
    print_table(["Operator", "Count"], ([name, str(count)] for name, count in model.operator_counts.most_common()))


def _shape(port: Port) -> str:
    shape = describe_shape(port.shape) if port.ranked else "not declared"
    return f"{shape}, LoD level {port.lod_levels}" if port.lod_levels else shape
