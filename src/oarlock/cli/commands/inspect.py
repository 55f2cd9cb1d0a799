"""`oarlock inspect`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import click
from rich import filesize

from oarlock.api.arguments import select
from oarlock.api.feed_fetch import describe_shape
from oarlock.cli import options
from oarlock.cli.analysis.layers import LayerFacts, describe_layers, lacks_weights, marked
from oarlock.cli.progress import spinner
from oarlock.cli.text import counted, describe_shapes, examples, print_json, print_table, say
from oarlock.frontends import ImportedModel, Port, import_model
from oarlock.frontends.selection import Sizes
from oarlock.frontends.survey import Survey


@click.command(
    epilog=examples("inspect model/", "inspect model/ --shape 1,3,640,640", "inspect deploy.prototxt --json")
)
@click.argument("model", type=click.Path())
@click.argument("weights", type=click.Path(), required=False)
@click.option("--layers", "lists_layers", is_flag=True, help="List each layer, as --shape does too.")
@options.shapes
@options.outputs
@options.as_json
@options.limits
@options.plugin
def inspect(
    model: str, weights: str | None, lists_layers: bool, shapes: dict[str, Sizes], outputs: list[str], as_json: bool
) -> None:
    """Show a model's inputs, outputs and layers, and what is missing.

    MODEL is a program file or its folder. WEIGHTS names weights that aren't beside it. It works without any, too.
    """
    survey = Survey()
    with spinner("Reading the model"):
        imported = import_model(model, weights, replace(select(shapes, outputs), survey=survey), needs_weights=False)
        layers, assumed = describe_layers(imported, survey)
    unsupported = _unsupported(survey)
    if as_json:
        details = {"unsupported": unsupported, "shapes": assumed, "flops": _total_flops(layers)}
        print_json({**_summary(imported), **details, "layers": list(map(asdict, layers))})
        return
    _print_summary(imported, lacks_weights(imported, layers))
    if lists_layers or shapes:
        print_table(["Layer", "Type", "Shape", "Weights", "FLOPs"], map(_row, layers), figures=2)
    say()
    _print_totals(layers, assumed, is_complete=not unsupported)
    if in_numpy := [layer.type for layer in layers if layer.in_numpy]:
        say(f"In NumPy: {counted(len(in_numpy), 'layer')} ({', '.join(sorted(set(in_numpy)))})")
    if not (lists_layers or shapes):
        say("--layers lists each layer.")
    if unsupported:
        print_table(["Unsupported", "Why"], ([x["type"], _explain(x)] for x in unsupported))
        say()
        say("It can't run as it is. Cut it off with --outputs, or see docs/plugins.md.")


def _unsupported(survey: Survey) -> list[dict[str, Any]]:
    """Whole types, and then single layers."""
    types = [{"type": type, "layer": None, "reason": "Oarlock doesn't have it"} for type in sorted(survey.missing)]
    refused = [x for x in survey.layers if x.refusal]
    return types + [{"type": x.origin.kind, "layer": x.origin.name, "reason": x.refusal} for x in refused]


def _explain(unsupported: dict[str, Any]) -> str:
    return ("{reason}" if unsupported["layer"] is None else "In {layer!r}: {reason}").format_map(unsupported)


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


def _print_summary(model: ImportedModel, lacks_weights: bool) -> None:
    say(f"Format: {model.format}")
    say(f"Weights: {'not found' if lacks_weights else filesize.decimal(model.weight_bytes)}")
    for side, ports in (("Input", model.inputs), ("Output", model.outputs)):
        print_table([side, "Dtype", "Shape"], ([port.name, port.dtype.name, _shape(port)] for port in ports))
    counts = ([name, str(count)] for name, count in model.operator_counts.most_common())
    print_table(["Operator", "Count"], counts, figures=1)


def _shape(port: Port) -> str:
    shape = describe_shape(port.shape) if port.ranked else "not declared"
    return f"{shape}, LoD level {port.lod_levels}" if port.lod_levels else shape


def _row(layer: LayerFacts) -> list[str]:
    shapes = ["?" if shape is None else "x".join(map(_size, shape)) or "scalar" for shape in layer.shapes]
    flops = "?" if layer.flops is None else _briefly(layer.flops) if layer.flops else ""
    weights = f"{layer.weights:,}" if layer.weights else ""
    return [layer.name, marked(layer.type, layer.in_numpy), " ".join(shapes) or "?", weights, flops]


def _size(size: int | None) -> str:
    return "?" if size is None else str(size)


def _briefly(count: int) -> str:
    units = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}
    return next((f"{count / unit:.1f} {name}" for name, unit in units.items() if count >= unit), str(count))


def _total_flops(layers: Sequence[LayerFacts]) -> int | None:
    return None if any(layer.flops is None for layer in layers) else sum(layer.flops or 0 for layer in layers)


def _print_totals(layers: Sequence[LayerFacts], shapes: dict[str, Sizes], is_complete: bool) -> None:
    known = sum(layer.flops or 0 for layer in layers)
    if is_complete and _total_flops(layers) is None and any(None in shape for shape in shapes.values()):
        say("FLOPs depend on the input's size, which --shape gives.")
    else:
        say(f"FLOPs: {'at least ' * (_total_flops(layers) is None)}{_briefly(known)}, at {describe_shapes(shapes)}")
