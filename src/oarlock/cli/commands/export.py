"""`oarlock export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich import filesize

from oarlock.api.arguments import select
from oarlock.api.feed_fetch import describe_shape
from oarlock.api.precision import PRECISIONS
from oarlock.cli import options
from oarlock.cli.picture_options import pictures
from oarlock.cli.pictures.recipe_choice import PictureFlags
from oarlock.cli.progress import spinner
from oarlock.cli.text import examples, print_json, print_table, say
from oarlock.frontends.selection import Sizes
from oarlock.program import Precision

if TYPE_CHECKING:
    from oarlock.export.building import Export
    from oarlock.export.variants import Description


def _parse_shapes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[Sizes]]:
    shapes: dict[str, list[Sizes]] = {}
    for name, sizes in map(options.parse_shape, texts):
        shapes.setdefault(name, []).append(select({name: sizes}, None).shapes[name])
    return shapes


@click.command(
    epilog=examples(
        "export model/ --shape 1,3,48,320 --target aarch64-linux-gnu -o out",
        "export model/ --shape 1,3,48,-1 -o out",
        "export model/ --dynamic -o out",
        "export model/ --picture --size 224 --mean 104,117,123 -o out",
    )
)
@click.argument("model", type=click.Path())
@click.argument("weights", type=click.Path(), required=False)
@click.option("-o", "--output", type=options.PATH, required=True, help="The folder to write to.")
@click.option(
    "--shape",
    "shapes",
    metavar="[NAME=]SIZES",
    multiple=True,
    callback=_parse_shapes,
    help="An input's sizes, as in x=1,3,48,320, with -1 for a free one. Repeat it for one input to export several.",
)
@click.option("--dynamic", is_flag=True, help="Export for every size that the model takes.")
@click.option("--picture", is_flag=True, help="Take 8-bit pixels of any size, and prepare them as `run` does.")
@pictures
@click.option(
    "--target",
    metavar="TRIPLE",
    help="Such as aarch64-linux-gnu, aarch64-linux-android, arm64-apple-ios, x86_64-windows or wasm32. "
    "By default, this machine's.",
)
@click.option("--cpu", metavar="CPU", help="For x86-64: sse, avx2, avx512 or host.  [default: avx2]")
@click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    default="float32",
    show_default=True,
    help="With fast, large products round to 16 bits.",
)
@click.option("--half-weights", is_flag=True, help="Store float weights in 16 bits. Runs still compute in 32.")
@click.option("--shared", is_flag=True, help="Also link a shared library, with a model.py that needs only NumPy.")
@click.option("--lite-api", is_flag=True, help="Also write paddle_api.h, for apps that call Paddle Lite's C++ API.")
@click.option("--name", default="model", show_default=True, help="The prefix of files and symbols.")
@click.option("--force", is_flag=True, help="Replace files of those names that Oarlock didn't write.")
@options.outputs
@options.as_json
@options.limits
@options.plugin
def export(
    model: str,
    weights: str | None,
    output: Path,
    shapes: dict[str, list[Sizes]],
    dynamic: bool,
    picture: bool,
    flags: PictureFlags,
    target: str | None,
    cpu: str | None,
    precision: Precision,
    half_weights: bool,
    shared: bool,
    lite_api: bool,
    name: str,
    force: bool,
    outputs: list[str],
    as_json: bool,
) -> None:
    """Write a model as a small C library, which needs no Python.

    It writes model.o, model.h, model.weights and an example main.c. MODEL is a program file or its folder.
    """
    from oarlock.cli.export_picture import PreprocessingChoice
    from oarlock.export import building, files
    from oarlock.export.linking import require_linker
    from oarlock.export.lite import add_lite_api
    from oarlock.export.platforms import choose_platform
    from oarlock.export.shared import add_shared_library
    from oarlock.export.web import for_web

    platform = choose_platform(target, cpu)
    if (is_for_web := platform.triple == "wasm32") and (shared or lite_api):
        raise click.UsageError("--shared and --lite-api don't go with wasm32, whose interface is JavaScript")
    request = building.Request(shapes, select(None, outputs), name, precision, dynamic, half_weights)
    preprocessing = PreprocessingChoice(picture, flags)
    request = preprocessing.applied_to(request)
    with spinner("Exporting"):
        if shared or is_for_web:
            require_linker()
        done = building.build(model, weights, platform, request)
        if is_for_web:
            done = for_web(done)
        if shared:
            add_shared_library(done)
        if lite_api:
            add_lite_api(done)
        written = files.write(done, output, force)
    if as_json:
        facts = {"target": platform.triple, "cpu": platform.target.name, "precision": precision, **preprocessing.record}
        print_json({**facts, "files": {str(path): size for path, size in written.items()}, **_record(done)})
        return
    code = platform.target.name + ", fast precision" * (precision == "fast")
    more = " and what each size needs" * any(-1 in x.shape for row in done.inputs + done.outputs for x in row)
    say(f"For {platform.triple} ({code}), with an arena of {filesize.decimal(done.arena_bytes)}{more}:")
    for path, size in written.items():
        say(f"Wrote {path} ({filesize.decimal(size)})")
    if building.EXAMPLE in done.files and output / building.EXAMPLE not in written:
        say(f"{output / building.EXAMPLE} has been changed, and stays as it is")
    rows = [
        [str(size), side, x.name, x.dtype.name, _shape(x)]
        for size, tensors in enumerate(zip(done.inputs, done.outputs, strict=True))
        for side, row in zip(("input", "output"), tensors, strict=True)
        for x in row
    ]
    print_table(["Size", "Side", "Name", "Dtype", "Shape"], rows)


def _shape(x: Description) -> str:
    return ("up to " if x.varying_axis >= 0 else "") + describe_shape([None if size < 0 else size for size in x.shape])


def _record(done: Export) -> dict[str, Any]:
    def described(tensors: list[Description]) -> list[dict[str, Any]]:
        return [
            {"name": x.name, "dtype": x.dtype.name, "shape": x.shape, "varies": x.varying_axis >= 0} for x in tensors
        ]

    return {
        "arena_bytes": done.arena_bytes,
        "sizes": [
            {"inputs": described(inputs), "outputs": described(outputs)}
            for inputs, outputs in zip(done.inputs, done.outputs, strict=True)
        ],
    }
