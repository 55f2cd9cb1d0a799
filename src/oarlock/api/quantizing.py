"""Checks the samples, has the model quantised and written, and compares what was written with its source."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oarlock.api.feed_fetch import gather_inputs
from oarlock.api.model import Model, make_runner, prepare
from oarlock.api.quantize import Agreement, Quantization, QuantizedLayer
from oarlock.api.quantized_folder import Folder
from oarlock.constant_budget import allow_constants
from oarlock.errors import InputError
from oarlock.frontends import ImportedModel, naming
from oarlock.ir import Array, Graph, Runner
from oarlock.limits import current_limits, under
from oarlock.quantizer import quantize_graph, simplify
from oarlock.quantizer.agreement import Comparison
from oarlock.quantizer.samples import Progress, Samples, no_progress, split
from oarlock.writers.common.ports import port_values, with_forced_sizes

FEWEST_TRUSTED_SAMPLES = 32
FEWEST_TIMED_RUNS = 8


def quantize_into(
    folder: Folder,
    model: ImportedModel,
    names: Sequence[str],
    read: Callable[[int], Any],
    all_layers: bool,
    threads: int | None,
    progress: Progress = no_progress,
) -> Quantization:
    """`read` gives a sample by its number, and `names` are what errors call them."""

    def arguments(number: int) -> Sequence[Any]:
        try:
            sample = read(number)
        except OSError as error:  # Further out, it would pass for a failure to write.
            raise InputError(f"it can't be read: {error}") from error
        return sample if isinstance(sample, tuple) else (sample,)

    with naming(model.path):
        simple = with_forced_sizes(model)
        simple = replace(simple, graph=simplify(simple.graph))
        folder.try_writing(simple)
    source = prepare(model, "native", threads)
    distinct = _check_samples(model, source, names, arguments, progress)
    samples = Samples(
        lambda number: gather_inputs(model.inputs, arguments(number)),
        *split(distinct),
        lambda graph: _compile(model, graph, threads),
        progress,
    )
    with naming(model.path):
        result = quantize_graph(simple.graph, samples, all_layers)
        allow_constants(model.weight_bytes)
        written = folder.write(replace(simple, graph=result.graph))
        agreement, float_ms, quantized_ms = _compare(simple, source, written, arguments, samples, threads)
    return Quantization(
        path=folder.path,
        settings=folder.path / folder.settings.name if folder.settings else None,
        calibration_samples=len(samples.calibrating),
        held_out_samples=len(samples.held_out) if len(distinct) > 1 else 0,
        error=result.error,
        agreement=agreement,
        layers=[
            QuantizedLayer(x.node.origin.name, x.node.origin.kind, x in result.chosen, share, result.harms.get(x))
            for x, share in result.shares.items()
        ],
        float_ms=float_ms,
        quantized_ms=quantized_ms,
        float_bytes=model.weight_bytes,
        quantized_bytes=written.weight_bytes,
        note=_note(len(distinct)),
    )


def _check_samples(
    model: ImportedModel,
    source: Model,
    names: Sequence[str],
    arguments: Callable[[int], Sequence[Any]],
    progress: Progress,
) -> list[int]:
    """The numbers of those that repeat no earlier one, since a copy can't be held out."""
    if not names:
        raise InputError("there are no samples. Quantising needs at least one, and about 128 are good")
    distinct: dict[bytes, int] = {}
    is_blank = True
    with progress("Checking the samples", range(len(names))) as numbers:
        for number in numbers:
            with naming(names[number]), under(current_limits()):
                arrays = gather_inputs(model.inputs, sample := arguments(number))
                if not all(np.isfinite(x).all() for x in arrays):
                    raise InputError("it holds NaN or infinity")
                source.run(*sample)
            digest = hashlib.sha256()
            for x in arrays:
                digest.update(repr(x.shape).encode() + x.tobytes())
            distinct.setdefault(digest.digest(), number)
            main = max(arrays, key=np.size)  # The others may only tell its size, or its sequences.
            is_blank &= main.size > 1 and main.min() == main.max()
    if is_blank:
        raise InputError("every sample is one number throughout, which tells nothing of real inputs")
    return list(distinct.values())


def _compile(model: ImportedModel, graph: Graph, threads: int | None) -> Runner:
    runner, limits = make_runner(replace(model, graph=graph), "native", threads, "float32"), current_limits()

    def run(inputs: Sequence[Array]) -> list[Array]:
        with under(limits):
            return runner(inputs)

    return run


def _compare(
    model: ImportedModel,
    source: Model,
    written: ImportedModel,
    arguments: Callable[[int], Sequence[Any]],
    samples: Samples,
    threads: int | None,
) -> tuple[list[Agreement], float, float]:
    """Also gives the median milliseconds of each, which run in turns."""
    result, times = prepare(written, "native", threads), list[list[float]]()
    comparisons = [Comparison(model.graph, y) for _, y, _ in port_values(model.outputs, model.graph.outputs)]
    with samples.progress("Comparing", samples.held_out) as numbers:
        for number in numbers:
            inputs = arguments(number)
            if isinstance(inputs[0], Mapping):
                inputs = [inputs[0][port.name] for port in model.inputs]
            # An input whose LoD nothing reads may have lost it.
            own = [x if port.lod_levels else np.asarray(x) for port, x in zip(written.inputs, inputs, strict=True)]
            for comparison, got, want in zip(comparisons, result.run(*own), source.run(*inputs), strict=True):
                comparison.add(np.asarray(got), np.asarray(want))
            for _ in range(math.ceil(FEWEST_TIMED_RUNS / len(samples.held_out))):
                times.append([_milliseconds(source, inputs), _milliseconds(result, own)])
    pairs = zip(model.outputs, comparisons, strict=True)
    float_ms, quantized_ms = np.median(times, axis=0).tolist()
    return [Agreement(port.name, x.answers, x.share, x.error) for port, x in pairs], float_ms, quantized_ms


def _milliseconds(model: Model, inputs: Sequence[Any]) -> float:
    start = time.perf_counter()
    model.run(*inputs)
    return (time.perf_counter() - start) * 1000


def _note(count: int) -> str:
    if count >= FEWEST_TRUSTED_SAMPLES:
        return ""
    if count == 1:
        return "1 sample is too few to be trusted: it both calibrated and judged the result. Give about 128"
    return f"{count} different samples are too few to be trusted. Give about 128"
