"""Compares a written model with its source, on a sample input."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from oarlock.api.model import Model
from oarlock.api.read_back import LoadedResult, UnreadableError, prepare_for_few_runs, read
from oarlock.api.rounding_noise import is_rounding_noise
from oarlock.api.sample import Sample, samples
from oarlock.api.tensors import LoDTensor
from oarlock.errors import InputError, UnsupportedError
from oarlock.frontends import ImportedModel
from oarlock.ir import Array
from oarlock.ops.random import is_random

GROSS = 0.01
"""A difference of this part of an output's largest item can't come from rounding alone."""
LEAST_SCALE = 0.01
"""What that largest item counts as at least, since an output near 0 may be nothing but rounding."""
NUDGE = 1e-4
"""A relative change of the inputs that has more effect than another order of adding has."""


def check(model: ImportedModel, format: str, path: Path) -> tuple[float | None, str]:
    """The largest difference and how it was found, or None and why not. Raises an error if the result is wrong."""
    try:
        with _reporting_as("can't be read back"):
            loaded = read(format, path)
        if is_random(model.graph):
            return None, "the model draws random numbers, which differ between programs"
        return _compare(model, loaded)
    except UnreadableError as reason:
        return None, str(reason)


def _compare(model: ImportedModel, loaded: LoadedResult) -> tuple[float, str]:
    source = prepare_for_few_runs(model)
    failure: Exception = UnreadableError("the source accepts none of the sample inputs that were tried")
    for sample in samples(model):
        try:
            wanted = source.run(*sample)
            with _reporting_as(f"fails in {loaded.name}"):
                pairs = list(zip(loaded.run(sample), wanted, strict=True))
        except InputError:
            continue
        except UnsupportedError as error:  # Noise may lead where no real input does, such as to an empty tensor.
            failure = error
            continue
        differences = [largest_difference(got, want) for got, want in pairs]
        wrong = [index for index, (_, want) in enumerate(pairs) if differences[index] > _tolerance(want)]
        is_noise = {index: is_rounding_noise(model, sample, index, *pairs[index]) for index in wrong}
        if all(is_noise.values()):
            shapes = ", ".join(f"{port.name} {list(x.shape)}" for port, x in zip(model.inputs, sample, strict=True))
            excuse = "; that is within the noise of the model's own quantisation" if wrong else ""
            return max(differences), f"in {loaded.name}, on a sample input: {shapes or 'none'}{excuse}"
        for index, verdict in is_noise.items():
            if verdict is None:
                verdict = _is_ill_conditioned(source, sample, index, wanted[index], differences[index])
            if not verdict:
                gap = _describe(*pairs[index], differences[index])
                failure = UnsupportedError(
                    f"the result is wrong: in {loaded.name}, its output {model.outputs[index].name!r} {gap}"
                )
                if any(np.size(x) for each in wrong for x in pairs[each]):
                    raise failure
                break  # Only empty tensors differ, so another sample decides.
        else:
            failure = UnreadableError("on sample inputs, the source's own outputs jump with the least rounding")
    raise failure


@contextmanager
def _reporting_as(fault: str) -> Iterator[None]:
    """Other programs raise errors of any kind."""
    try:
        yield
    except UnreadableError:
        raise
    except Exception as error:
        raise UnsupportedError(f"the result {fault}: {' '.join(str(error).split())}") from error


def largest_difference(got: ArrayLike, want: ArrayLike) -> float:
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return math.inf
    differs = (got != want) & ~(np.isnan(got) & np.isnan(want))
    gaps = np.abs(got[differs].astype(np.promote_types(got.dtype, np.float64)) - want[differs])
    return float(np.nan_to_num(gaps, nan=math.inf, posinf=math.inf).max(initial=0))


def largest_item(x: ArrayLike, least: float) -> float:
    sizes = np.abs(np.asarray(x, np.complex128 if np.iscomplexobj(x) else np.float64))
    return float(sizes[sizes < 1e30].max(initial=least))  # The lowest float stands for an empty maximum.


def _tolerance(want: ArrayLike) -> float:
    return GROSS * largest_item(want, LEAST_SCALE) if np.asarray(want).dtype.kind in "fc" else 0


def _describe(got: ArrayLike, want: ArrayLike, difference: float) -> str:
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) == (want.dtype, want.shape):
        return f"differs from the source's by {difference:.3g}"
    return f"is {got.dtype}{list(got.shape)}, and the source's {want.dtype}{list(want.shape)}"


def _is_ill_conditioned(source: Model, sample: Sample, index: int, want: ArrayLike, difference: float) -> bool:
    """Whether rounding can explain a difference, as it does where near ties are ranked."""
    for seed in range(2):
        try:
            jump = largest_difference(source.run(*_nudged(sample, np.random.default_rng(seed)))[index], want)
        except InputError:
            return True
        if jump > min(difference / 4, _tolerance(want) * 4):
            return True
    return False


def _nudged(sample: Sample, random: np.random.Generator) -> Sequence[Array | LoDTensor]:
    def nudge(x: Array) -> Array:
        return (x * random.normal(1, NUDGE, x.shape)).astype(x.dtype) if x.dtype.kind in "fc" else x

    return [LoDTensor(nudge(x.data), x.lod) if isinstance(x, LoDTensor) else nudge(x) for x in sample]
