"""`oarlock quantize`."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from rich.filesize import decimal

from oarlock.api.arguments import select
from oarlock.api.quantize import Quantization
from oarlock.api.settings_files import FILE_NAMES, SettingsFile, find_settings
from oarlock.cli import options
from oarlock.cli.batch.inputs import Input, inputs_in, is_picture, list_files, read_feed
from oarlock.cli.input_files import silence_transform_warnings, split_weights
from oarlock.cli.picture_options import choose_and_report_recipe, pictures
from oarlock.cli.pictures.reading import PictureReader
from oarlock.cli.pictures.recipe import Recipe
from oarlock.cli.pictures.recipe_choice import PictureFlags, choose_recipe
from oarlock.cli.pictures.settings.writing import settings_text
from oarlock.cli.progress import progress_bar, spinner
from oarlock.cli.text import advise, counted, examples, print_json, print_table, say
from oarlock.errors import Error
from oarlock.formats.files import read_file
from oarlock.frontends import ImportedModel, import_model


@click.command(
    epilog=examples(
        "quantize model/ photos/ -o model_int8/",
        "quantize deploy.prototxt photos/ --mean 104,117,123 -o int8/",
        "quantize model/ tensors/ --all-layers -o model_int8/",
    )
)
@click.argument("model", type=click.Path())
@click.argument("paths", metavar="INPUT...", type=options.PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=options.PATH, required=True, help="The folder to write.")
@click.option("--all-layers", is_flag=True, help="Quantise the harmful layers too.")
@click.option("--force", is_flag=True, help="Replace an existing output.")
@options.as_json
@pictures
@options.weights
@options.outputs
@options.threads
@options.limits
@options.plugin
def quantize(
    model: str,
    paths: tuple[Path, ...],
    output: Path,
    all_layers: bool,
    force: bool,
    as_json: bool,
    flags: PictureFlags,
    weights: Path | None,
    outputs: list[str],
    threads: int | None,
) -> None:
    """Quantise a model to 8 bits, and write it as a Paddle model.

    It calibrates on pictures, folders, .npy and .npz files, prepared as `run` prepares them. About 128 real inputs are
    good. Some are held out, to find the layers that would harm the answers, and those stay in float32.
    """
    from oarlock.api.quantized_folder import quantized_folder
    from oarlock.api.quantizing import quantize_into

    weights, given = split_weights(paths, weights)
    if not (files := list_files(given)):
        raise click.UsageError("Missing argument 'INPUT...'.")
    silence_transform_warnings(files, flags)
    with spinner("Reading the model"):
        imported = import_model(model, weights, select(None, outputs))
    recipe, used = choose_and_report_recipe(imported, flags, any(map(is_picture, files)))
    inputs = [input for file in files for input in inputs_in(file)]
    settings = _settings(imported, flags, recipe if used else None)
    with closing(PictureReader()) as reader, quantized_folder(imported, weights, output, settings, force) as folder:
        result = quantize_into(
            folder,
            imported,
            list(map(_name, inputs)),
            lambda number: read_feed(inputs[number], reader, imported, recipe).inputs,
            all_layers,
            threads,
            progress_bar,
        )
    if as_json:
        print_json({**_record(result), "preprocessing": used})
    else:
        _show(result)
    if used and not _prepares_alike(output, recipe):
        advise(f"Warning: {output} doesn't tell all of how these pictures were prepared. Run it with flags that do.")
    if result.note:
        advise(f"Warning: {result.note}.")


def _name(input: Input) -> str:
    return f"{input.path}, page {input.page.number}" if input.page else str(input.path)


def _settings(model: ImportedModel, flags: PictureFlags, recipe: Recipe | None) -> SettingsFile | None:
    """The source's, or else one for what the flags or Caffe's ways have settled, which a Paddle model wouldn't tell."""
    if flags.config and not flags.no_config:
        name = flags.config.name if flags.config.name in FILE_NAMES else FILE_NAMES[0]
        return SettingsFile(name, read_file(flags.config, "program_bytes"))
    if not flags.no_config and (found := find_settings(model)):
        return found
    text = settings_text(recipe) if recipe and (flags.changes_pixels or model.format == "Caffe") else None
    return SettingsFile(FILE_NAMES[0], text) if text else None


def _prepares_alike(folder: Path, recipe: Recipe) -> bool:
    with suppress(Error):
        found = choose_recipe(import_model(folder, None), PictureFlags()).recipe
        return [found.channels, *map(str, found.steps)] == [recipe.channels, *map(str, recipe.steps)]
    return False


def _record(result: Quantization) -> dict[str, Any]:
    return asdict(result) | {"path": str(result.path), "settings": result.settings and str(result.settings)}


def _show(result: Quantization) -> None:
    wider = [layer for layer in result.layers if not layer.quantized]
    chosen = [layer for layer in result.layers if layer.quantized]
    work = sum(layer.share_of_work for layer in chosen)
    say(f"Wrote {result.path}{f', with {result.settings.name}' if result.settings else ''}")
    say(f"Samples:   {result.calibration_samples:,} to calibrate, {result.held_out_samples:,} held out")
    say(f"In 8 bits: {len(chosen)} of {counted(len(result.layers), 'layer')}, {work:.0%} of the work")
    say(f"Error:     {result.error:.1%} of the scores' deviation")
    for output in result.agreement:
        same = [] if output.share is None else [f"{output.share:.2%} of {output.answers} are the same"]
        error = [] if output.error is None else [f"an error of {output.error:.1%}"]
        say(f"Agreement: {output.output}: {', with '.join(same + error) or 'there was nothing to compare'}")
    speed = result.float_ms / result.quantized_ms
    say(f"Time:      {result.float_ms:.3g} ms to {result.quantized_ms:.3g} ms, {speed:.2f}x the speed")
    say(f"Weights:   {decimal(result.float_bytes)} to {decimal(result.quantized_bytes)}")
    if wider:
        rows = (
            [x.name, x.type, f"{x.share_of_work:.2%}", "no range" if x.harm is None else f"{x.harm:.2%}"] for x in wider
        )
        print_table(["Left in float32", "Type", "Work", "Harm"], rows, figures=2)
