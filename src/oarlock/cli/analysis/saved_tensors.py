"""Compares a model's tensors with saved ones."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock.api.model import prepare
from oarlock.api.tensors import LoDTensor
from oarlock.cli.analysis.differences import CheckReport, TensorDiff, first_fault, layer_of, measure
from oarlock.cli.batch.tensor_files import Tensors
from oarlock.frontends import ImportedModel
from oarlock.ir import Array, Origin
from oarlock.program import Precision
from oarlock.writers.common.ports import port_values

ONLY_OUTPUTS = "Only outputs were compared. Save inner tensors under their names too, to find where it starts."


def compare_with_saved(
    models: Sequence[ImportedModel],
    inputs: Tensors,
    saved: Tensors,
    tolerance: float,
    threads: int | None,
    precision: Precision,
) -> CheckReport:
    """The first model is the one that users run. A second has the saved inner tensors among its outputs too."""
    found = [_diffs(model, inputs, saved, tolerance, threads, precision) for model in models]
    outputs, every = found[0], found[-1]
    layers = [diff for diff in every if diff.tensor not in {output.tensor for output in outputs}]
    first = first_fault(every) or first_fault(outputs)
    return CheckReport(layers, outputs, first, ONLY_OUTPUTS if first and not layers else "")


def _diffs(
    model: ImportedModel, inputs: Tensors, saved: Tensors, tolerance: float, threads: int | None, precision: Precision
) -> list[TensorDiff]:
    """In the order that the model computes them."""
    results = prepare(model, "native", threads, precision).run({port.name: inputs[port.name] for port in model.inputs})
    order = {value: place for place, node in enumerate(model.graph.nodes) for value in node.outputs}
    values = {port.name: x for port, x, _ in port_values(model.outputs, model.graph.outputs) if port.name in saved}
    names = sorted(values, key=lambda name: order.get(values[name], -1))
    return [_diff(layer_of(values[name]), name, results[name], saved[name], tolerance) for name in names]


def _diff(layer: Origin, name: str, got: Array | LoDTensor, want: Array | LoDTensor, tolerance: float) -> TensorDiff:
    """Saving may have widened a tensor's numbers, or left out its LoD."""
    if isinstance(want, LoDTensor) and (lod := getattr(got, "lod", [])) != want.lod:
        return TensorDiff(layer, name, math.inf, f"has the LoD {lod}, and not {want.lod}")
    dtype = np.promote_types(got.dtype, want.dtype)
    return measure(layer, name, np.asarray(got, dtype), np.asarray(want, dtype), tolerance)
