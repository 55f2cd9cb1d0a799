"""Quantising a model to 8 bits."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from oarlock.api.arguments import select
from oarlock.api.settings_files import find_settings
from oarlock.errors import InputError
from oarlock.frontends import Source, import_model
from oarlock.limits import USUAL_LIMITS, Limits, under


@dataclass(frozen=True)
class QuantizedLayer:
    name: str
    type: str
    quantized: bool
    share_of_work: float
    harm: float | None
    """The relative error of the scores with only this layer quantised. None if that wasn't tried."""


@dataclass(frozen=True)
class Agreement:
    """Of one output with the float model's, on the held-out samples."""

    output: str
    answers: str
    """What is counted, such as "top classes". Empty where the output is only numbers."""
    share: float | None
    """Of the answers, those that are the same."""
    error: float | None
    """Relative to the output's standard deviation. None where the items needn't match one for one."""


@dataclass(frozen=True)
class Quantization:
    """What `oarlock.quantize` has done."""

    path: Path
    settings: Path | None
    """The settings file that went with the model."""
    calibration_samples: int
    held_out_samples: int
    error: float
    """The relative error of the scores, which the guard bounds."""
    agreement: list[Agreement]
    layers: list[QuantizedLayer]
    float_ms: float
    quantized_ms: float
    float_bytes: int
    quantized_bytes: int
    note: str
    """Why the result can't be trusted, or empty."""


def quantize(
    path: Source,
    samples: Iterable[Any],
    output: str | os.PathLike[str],
    *,
    weights: Source | None = None,
    outputs: Sequence[str] | None = None,
    all_layers: bool = False,
    force: bool = False,
    threads: int | None = None,
    limits: Limits = USUAL_LIMITS,
) -> Quantization:
    """Quantise any model that `oarlock.load` reads, and write it as a Paddle model. A failure leaves nothing behind.

    Args:
        path: The model, in any form that `oarlock.load` takes.
        samples: Real inputs, about 128. Each is an array, a tuple of the inputs in order, or a mapping of them by name.
            A sequence is only indexed, so it may load each sample when asked.
        output: The folder to write.
        weights: The weights file. By default, the one beside the program.
        outputs: The tensors to give in place of the model's outputs. What they don't need is left out.
        all_layers: Whether to quantise the harmful layers too.
        force: Whether to replace an existing output.
        threads: How many threads a run uses. By default, as many as the process has cores.
        limits: How much the model may ask of the process.
    """
    from oarlock.api.quantized_folder import quantized_folder
    from oarlock.api.quantizing import quantize_into

    if isinstance(samples, str | bytes | Mapping) or not isinstance(samples, Iterable):
        raise InputError(f"samples must be a list of the model's inputs, not a {type(samples).__name__}")
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise InputError(f"threads must be a positive integer or None, not {threads!r}")
    listed = samples if isinstance(samples, Sequence) else list(samples)
    with under(limits):
        model = import_model(path, weights, select(None, outputs))
        with quantized_folder(model, weights, Path(output), find_settings(model), force) as folder:
            names = [f"sample {number}" for number in range(len(listed))]
            return quantize_into(folder, model, names, listed.__getitem__, all_layers, threads)
