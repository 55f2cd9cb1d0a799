"""`oarlock run`."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from oarlock.api.arguments import select
from oarlock.api.heap import trim_heap
from oarlock.api.model import Model, prepare
from oarlock.cli import options, results
from oarlock.cli.batch import picture_files
from oarlock.cli.batch.destinations import Destinations, saving_result, without_results
from oarlock.cli.batch.inputs import Input, inputs_in, is_picture, list_files, read_feed
from oarlock.cli.batch.tensor_files import SUFFIXES, write_tensors
from oarlock.cli.errors import describe
from oarlock.cli.input_files import silence_transform_warnings, split_weights
from oarlock.cli.picture_options import choose_and_report_recipe, pictures
from oarlock.cli.pictures.drawing import draw, output_picture
from oarlock.cli.pictures.labels import read_labels
from oarlock.cli.pictures.postprocessing import Postprocessor
from oarlock.cli.pictures.reading import PictureReader
from oarlock.cli.pictures.recipe_choice import PictureFlags
from oarlock.cli.progress import progress_bar, spinner
from oarlock.cli.text import counted, examples, print_json, remark
from oarlock.errors import Error, InputError
from oarlock.frontends import import_model
from oarlock.program import Precision


@click.command(
    epilog=examples(
        "run model/ photo.jpg --labels labels.txt --top 3",
        "run detector/ photos/ --draw drawn/",
        "run deploy.prototxt photo.jpg --size 224 --mean 104,117,123",
        "run upscaler/ small.png -o large.png",
        "run model/ input.npy -o outputs.npz",
    )
)
@click.argument("model", type=click.Path())
@click.argument("paths", metavar="INPUT...", type=options.PATH, nargs=-1, required=True)
@click.option("--labels", type=options.PATH, metavar="FILE", help="Names of classes, or characters, one a line.")
@click.option(
    "--top", type=click.IntRange(min=1), metavar="COUNT", default=5, help="Show so many classes.  [default: 5]"
)
@click.option("--threshold", type=float, metavar="SCORE", help="The least score of a box, or of a pixel in a mask.")
@click.option("-o", "--output", type=options.PATH, help="Save the outputs: to .npz, .npy, a picture or a folder.")
@click.option("--draw", "drawing", type=options.PATH, help="Draw what the model gives, to a picture or a folder.")
@click.option("--force", is_flag=True, help="In those folders, also replace files that Oarlock didn't write.")
@options.as_json
@pictures
@options.weights
@options.outputs
@options.threads
@options.precision
@options.limits
@options.plugin
def run(
    model: str,
    paths: tuple[Path, ...],
    labels: Path | None,
    top: int,
    threshold: float | None,
    output: Path | None,
    drawing: Path | None,
    force: bool,
    as_json: bool,
    flags: PictureFlags,
    weights: Path | None,
    outputs: list[str],
    threads: int | None,
    precision: Precision,
) -> None:
    """Run a model on pictures, folders, .npy and .npz files.

    Pictures are prepared as the inference.yml, infer_cfg.yml or deploy.yaml beside the model says, and flags override
    that. A file that fails is reported, the others still run, and the exit status is 1.
    """
    weights, given = split_weights(paths, weights)
    if not (files := without_results(list_files(given), set(given), [x for x in (output, drawing) if x])):
        raise click.UsageError("Missing argument 'INPUT...'.")
    silence_transform_warnings(files, flags)
    with spinner("Reading the model"):
        imported = import_model(model, weights, select(None, outputs))
    recipe, used = choose_and_report_recipe(imported, flags, any(map(is_picture, files)))
    recipe = replace(
        recipe,
        labels=read_labels(labels) if labels else recipe.labels,
        threshold=recipe.threshold if threshold is None else threshold,
    )
    if output and output.suffix.lower() == ".npy" and len(imported.outputs) > 1:
        raise InputError(f"{output} can hold one tensor, but the model has {len(imported.outputs)} outputs. Use .npz")
    inputs = [input for file in files for input in inputs_in(file)]
    destinations, nowhere = Destinations(inputs, force), [None] * len(inputs)
    saved = destinations.at(output, SUFFIXES + picture_files.SUFFIXES, lambda _: ".npz") if output else nowhere
    drawn = destinations.at(drawing, picture_files.SUFFIXES, picture_files.suffix_for) if drawing else nowhere
    with spinner("Compiling"):
        compiled, imported = prepare(imported, "native", threads, precision), imported.without_weights()
        trim_heap()
    job = _Job(compiled, Postprocessor(imported, recipe, top), PictureReader())

    records, tasks = [], list(zip(inputs, saved, drawn, strict=True))
    with closing(job.reader), progress_bar("Running", tasks, prints=not as_json) as items:
        for item in items:
            records.append(record := job.run(*item))
            if "outputs" in record and not as_json:
                results.show(record)
            if "error" in record:
                remark(f"Error: {results.title(record)}: {record['error']}")
    if as_json:
        print_json({"preprocessing": used, "results": records})
    if failures := sum("error" in record for record in records):
        if len(records) > 1:
            remark(f"{failures} of {counted(len(records), 'file' if len(inputs) == len(files) else 'input')} failed.")
        click.get_current_context().exit(1)


@dataclass(frozen=True)
class _Job:
    model: Model
    postprocessor: Postprocessor
    reader: PictureReader

    def run(self, input: Input, saved: Path | None, drawn: Path | None) -> dict[str, Any]:
        """The record holds whatever was done before a failure."""
        record: dict[str, Any] = {"input": str(input.path), **({"page": input.page.number} if input.page else {})}
        try:
            feed = read_feed(input, self.reader, self.postprocessor.model, self.postprocessor.recipe)
            outputs = self.model.run(feed.inputs)
            tensors = {info.name: tensor for info, tensor in zip(self.model.outputs, outputs, strict=True)}
            predictions = self.postprocessor.decode(list(map(np.asarray, outputs)), feed.frame)
            record |= results.record(feed, tensors, predictions)
            if saved:
                with saving_result(saved, input.path) as draft:
                    if saved.suffix.lower() in SUFFIXES:
                        write_tensors(draft, tensors)
                    else:
                        picture_files.write_picture(draft, output_picture(predictions))
                record["saved"] = str(saved)
            if drawn:
                with saving_result(drawn, input.path) as draft:
                    picture_files.write_picture(draft, draw(feed.picture, predictions))
                record["drawn"] = str(drawn)
        except (Error, MemoryError) as error:
            record["error"] = describe(error)
        return record
