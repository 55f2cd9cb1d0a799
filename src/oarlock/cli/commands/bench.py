"""`oarlock bench`."""

from __future__ import annotations

import json
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich import filesize

from oarlock.api.arguments import select
from oarlock.api.feed_fetch import gather_inputs
from oarlock.api.model import compile_model, prepare, thread_count
from oarlock.cli import options
from oarlock.cli.analysis.layers import marked
from oarlock.cli.analysis.profiling import by_layer, chrome_trace
from oarlock.cli.analysis.timing import milliseconds, peak_memory, spread, usual_run_count
from oarlock.cli.batch.tensor_files import Tensors
from oarlock.cli.input_files import one_input, silence_transform_warnings, split_weights
from oarlock.cli.picture_options import pictures
from oarlock.cli.pictures.recipe_choice import PictureFlags
from oarlock.cli.progress import progress_bar, spinner
from oarlock.cli.text import counted, describe_shapes, examples, print_json, print_table, say
from oarlock.formats.files import read_head
from oarlock.frontends import ImportedModel, import_model
from oarlock.frontends.selection import Sizes
from oarlock.jit import choose_target
from oarlock.program import Precision
from oarlock.runtime.peaks import measure_peaks
from oarlock.runtime.profile import profile
from oarlock.saving import saving

WARM_UP_RUNS = 2
MOST_PROFILED_RUNS = 30
SHOWN_LAYERS = 20


@click.command(
    epilog=examples(
        "bench model/ --shape 1,3,640,640 --threads 1",
        "bench model/ photo.jpg --precision fast --profile",
        "bench deploy.prototxt --trace trace.json",
    )
)
@click.argument("model", type=click.Path())
@click.argument("paths", metavar="[INPUT]", type=options.PATH, nargs=-1)
@options.shapes
@click.option("--runs", type=click.IntRange(min=1), metavar="COUNT", help="By default, as many as take 3 seconds.")
@options.threads
@options.precision
@click.option("--profile", "profiles", is_flag=True, help="Also time each layer, on one thread.")
@click.option("--trace", type=options.PATH, metavar="FILE", help="Write the profile as a trace that Perfetto opens.")
@options.as_json
@pictures
@options.weights
@options.outputs
@options.limits
@options.plugin
def bench(
    model: str,
    paths: tuple[Path, ...],
    shapes: dict[str, Sizes],
    runs: int | None,
    threads: int | None,
    precision: Precision,
    profiles: bool,
    trace: Path | None,
    as_json: bool,
    flags: PictureFlags,
    weights: Path | None,
    outputs: list[str],
) -> None:
    """Measure a model's latency, load time and memory.

    INPUT is a picture, a .npy or a .npz file. Without one, the model runs on noise.
    """
    if trace and trace.is_file() and (head := read_head(trace)) and b'"traceEvents"' not in head:
        raise click.BadParameter(f"{trace} exists, and is no trace", param_hint="'--trace'")
    weights, given = split_weights(paths, weights)
    silence_transform_warnings(given, flags)
    with spinner("Loading"):
        idle_bytes, start = peak_memory(), time.perf_counter()
        imported = import_model(model, weights, select(None, outputs))
        loaded = prepare(imported, "native", threads, precision)
        load_ms = (time.perf_counter() - start) * 1000
    inputs, used = one_input(imported, given, select(shapes, None).shapes, flags)
    job = partial(loaded.run, inputs)
    with spinner("Warming up"):
        first_ms, *_, warm_ms = (milliseconds(job) for _ in range(1 + WARM_UP_RUNS))
    with progress_bar("Timing", range(runs or usual_run_count(warm_ms))) as rounds:
        times = [milliseconds(job) for _ in rounds]
    result = {
        "shapes": {name: tensor.shape for name, tensor in inputs.items()},
        "preprocessing": used,
        "isa": choose_target().name,
        "precision": precision,
        "threads": thread_count(threads),
        "runs": len(times),
        "load_ms": load_ms,
        "first_run_ms": first_ms,
        "latency_ms": spread(times),
        "peak_memory_bytes": peak_memory(),
        "idle_memory_bytes": idle_bytes,
    }
    if not as_json:
        _print_times(result, is_noise=not given)
    if profiles or trace:
        with spinner("Profiling"):
            result["profile"] = found = _profile(
                imported, inputs, precision, min(len(times), MOST_PROFILED_RUNS), trace
            )
        if profiles and not as_json:
            _print_profile(found)
    if as_json:
        print_json(result)
    elif trace:
        say(f"Wrote {trace}")


def _profile(
    model: ImportedModel, inputs: Tensors, precision: Precision, runs: int, trace: Path | None
) -> dict[str, Any]:
    costs = profile(compile_model(model, precision), gather_inputs(model.inputs, [inputs]), runs)
    peaks = measure_peaks(choose_target())
    if trace:
        with saving(trace) as draft:
            draft.write_text(json.dumps(chrome_trace(costs)), "utf-8")
    return {
        "peak_gflops_per_second": peaks.operations_per_second / 1e9,
        "peak_gigabytes_per_second": peaks.bytes_per_second / 1e9,
        "share_in_numpy": sum(x.seconds for x in costs if not x.native) / (sum(x.seconds for x in costs) or 1),
        "layers": list(map(asdict, by_layer(costs, peaks))),
    }


def _ms(number: float) -> str:
    return f"{number:.0f} ms" if number >= 100 else f"{number:.3g} ms"


def _print_times(result: dict[str, Any], is_noise: bool) -> None:
    latency = {name: _ms(number) for name, number in result["latency_ms"].items()}
    say(f"Input:      {describe_shapes(result['shapes'])}{' of noise' * is_noise}")
    say(f"Runs:       {result['runs']:,}, on {counted(result['threads'], 'thread')} with {result['isa']}")
    say(f"Precision:  {result['precision']}")
    say("Latency:    {p50} median, {p90} p90, {p99} p99 ({min} to {max})".format_map(latency))
    say(f"First run:  {_ms(result['first_run_ms'])}")
    say(f"Load:       {_ms(result['load_ms'])}")
    if result["peak_memory_bytes"]:
        peak, idle = (filesize.decimal(result[f"{key}_memory_bytes"], precision=0) for key in ("peak", "idle"))
        say(f"Memory:     {peak} at the peak, and {idle} before loading")


def _print_profile(found: dict[str, Any]) -> None:
    layers = sorted(found["layers"], key=lambda layer: -layer["ms"])
    rows = (
        [
            layer["name"],
            marked(layer["type"], layer["in_numpy"]),
            layer["arithmetic"] or "",
            f"{layer['ms']:.3f}",
            f"{layer['share_of_time']:.1%}",
            f"{layer['gflops_per_second']:.0f}" if layer["gflops_per_second"] else "",
            f"{layer['share_of_peak']:.0%}" if layer["share_of_peak"] else "",
            f"{layer['gigabytes_per_second']:.0f}",
        ]
        for layer in layers[:SHOWN_LAYERS]
    )
    print_table(["Layer", "Type", "Arithmetic", "ms", "Time", "GFLOP/s", "Peak", "GB/s"], rows, figures=5)
    say()
    if rest := layers[SHOWN_LAYERS:]:
        say(f"The other {counted(len(rest), 'layer')} take {_ms(sum(x['ms'] for x in rest))}. --json lists them.")
    say(f"In all, {_ms(sum(layer['ms'] for layer in layers))} on one thread, a layer at a time.")
    if count := sum(layer["in_numpy"] for layer in layers):
        say(f"NumPy takes {found['share_in_numpy']:.1%} of that, in {counted(count, 'layer')}.")
    work, traffic = found["peak_gflops_per_second"], found["peak_gigabytes_per_second"]
    say(f"One core's peak is {work:.0f} GFLOP/s in float32, and {traffic:.0f} GB/s from beyond its cache.")
