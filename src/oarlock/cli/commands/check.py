"""`oarlock check`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from oarlock.api.arguments import select
from oarlock.api.feed_fetch import gather_inputs
from oarlock.api.shape_errors import explain_shape_error
from oarlock.cli import options
from oarlock.cli.analysis.backends import compare_backends
from oarlock.cli.analysis.differences import CheckReport, TensorDiff
from oarlock.cli.analysis.saved_tensors import compare_with_saved
from oarlock.cli.batch.tensor_files import Tensors, read_tensors, take_for
from oarlock.cli.input_files import one_input, silence_transform_warnings, split_weights
from oarlock.cli.picture_options import pictures
from oarlock.cli.pictures.recipe_choice import PictureFlags
from oarlock.cli.progress import spinner
from oarlock.cli.text import advise, describe_shapes, examples, print_json, say
from oarlock.errors import InputError
from oarlock.frontends import ImportedModel, import_model
from oarlock.frontends.imported import naming
from oarlock.frontends.selection import Sizes
from oarlock.ir import ShapeError
from oarlock.program import Precision

TOLERANCES = {"float32": 1e-3, "fast": 2e-2}


@click.command(
    epilog=examples(
        "check model/ --shape 1,3,640,640",
        "check model/ photo.jpg --precision fast",
        "check model/ input.npy --expected outputs.npz --tolerance 1e-4",
    )
)
@click.argument("model", type=click.Path())
@click.argument("paths", metavar="[INPUT]", type=options.PATH, nargs=-1)
@options.shapes
@click.option("--expected", type=options.PATH, metavar="FILE", help="A .npy or .npz of outputs and inner tensors.")
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    metavar="NUMBER",
    help="The allowed difference, as a part of a tensor's largest item or of 1.  "
    "[default: {float32}, and {fast} with --precision fast]".format_map(TOLERANCES),
)
@options.precision
@options.as_json
@pictures
@options.weights
@options.outputs
@options.threads
@options.limits
@options.plugin
def check(
    model: str,
    paths: tuple[Path, ...],
    shapes: dict[str, Sizes],
    expected: Path | None,
    tolerance: float | None,
    precision: Precision,
    as_json: bool,
    flags: PictureFlags,
    weights: Path | None,
    outputs: list[str],
    threads: int | None,
) -> None:
    """Check a model's answers, and name the first layer that differs.

    The native back end is compared with the reference, or with the tensors in --expected. INPUT is a picture, a .npy
    or a .npz file. Without one, the model runs on noise. The exit status is 1 if anything differs.
    """
    tolerance = TOLERANCES[precision] if tolerance is None else tolerance
    weights, given = split_weights(paths, weights)
    silence_transform_warnings(given, flags)
    with spinner("Reading the model"):
        imported = import_model(model, weights, select(None, outputs))
    saved, inputs = _read_expected(expected, imported) if expected else ({}, {})
    used = None
    if given or not expected:
        inputs, used = one_input(imported, given, select(shapes, None).shapes, flags)
    elif len(inputs) < len(imported.inputs):
        raise click.UsageError(f"Give the INPUT that {expected} is the answer to.")
    with spinner("Comparing"):
        if expected:
            names, models = dict.fromkeys(port.name for port in imported.outputs), [imported]
            if saved.keys() - names.keys():
                with naming(expected):
                    models.append(import_model(model, weights, select(None, list(saved | names))))
            report = compare_with_saved(models, inputs, saved, tolerance, threads, precision)
        else:
            report = _with_reference(imported, inputs, tolerance, threads, precision)
    fed = {name: tensor.shape for name, tensor in inputs.items()}
    if as_json:
        settings = {"precision": precision, "tolerance": tolerance}
        print_json({"shapes": fed, "preprocessing": used, **settings, **_record(report)})
    else:
        say(f"Input:    {describe_shapes(fed)}{'' if given or expected else ' of noise'}")
        reason = ", at the fast precision" * (precision == "fast")
        say(f"Against:  {expected or 'the reference back end'}, with a tolerance of {tolerance:g}{reason}")
        _print_report(report)
    if report.first:
        click.get_current_context().exit(1)


def _read_expected(path: Path, model: ImportedModel) -> tuple[Tensors, Tensors]:
    """The tensors to compare with, and any inputs that are stored with them."""
    with naming(path):
        rest = read_tensors(path)
        outputs, inputs = take_for(model.outputs, rest, "out"), take_for(model.inputs, rest, "in")
        if not (outputs or rest):
            raise InputError(f"it holds none of the outputs {[port.name for port in model.outputs]}")
    return outputs | rest, inputs


def _with_reference(
    model: ImportedModel, inputs: Tensors, tolerance: float, threads: int | None, precision: Precision
) -> CheckReport:
    arrays = gather_inputs(model.inputs, [inputs])
    try:
        return compare_backends(model, arrays, tolerance, threads, precision)
    except ShapeError as error:
        raise InputError(explain_shape_error(model, arrays, error)) from None


def _record(report: CheckReport) -> dict[str, Any]:
    def describe(diff: TensorDiff) -> dict[str, Any]:
        place = {"layer": diff.layer.name, "type": diff.layer.kind, "tensor": diff.tensor}
        return {**place, "difference": diff.difference, "fault": diff.fault or None}

    return {
        "agrees": not report.first,
        "first_difference": report.first and describe(report.first),
        "note": report.note or None,
        "outputs": list(map(describe, report.outputs)),
        "layers": list(map(describe, report.layers)),
    }


def _print_report(report: CheckReport) -> None:
    for heading, diffs in (("Layers:   ", report.layers), ("Outputs:  ", report.outputs)):
        if diffs:
            say(heading + _tally(diffs))
    if not report.first:
        say("All agree.")
        return
    say(f"The first layer that differs is {report.first.layer}:")
    tensor = "Its result" if report.first.tensor == report.first.layer.name else repr(report.first.tensor)
    say(f"  {tensor} {report.first.fault}")
    advise(report.note)


def _tally(diffs: Sequence[TensorDiff]) -> str:
    passing, largest = sum(not diff.fault for diff in diffs), max(diff.difference for diff in diffs)
    return f"{passing} of {len(diffs)} within it, and the largest difference is {largest:.2g}"
