"""Loads and runs one mutant on both back ends, and tells how that ended."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from guards import guard_buffers
from mutants import make_mutant
from supervisor import Outcome

import oarlock
from oarlock.passes.folding import fold_constants

LIMITS = oarlock.Limits(file_bytes=2**24, run_bytes=2**22, iterations=300)
INTENDED_WARNINGS = ".*(so it takes its .* filler|is now an input)"
PLAINLY_DIFFERENT = 0.02
"""Of the largest item. The tests hold the back ends to far less, on inputs that are known to be well conditioned."""


def try_mutant(seed, number, make=make_mutant):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), pytest.MonkeyPatch.context() as patches:
        warnings.simplefilter("ignore")
        mutant = make(seed, number, Path(folder))
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", INTENDED_WARNINGS, UserWarning)
        guard_buffers(patches, ("before", "after")[number % 2])
        patches.setattr("oarlock.api.model.MemoryError", (), raising=False)  # So that it keeps its traceback.
        return _try_both(mutant)


def _try_both(mutant):
    try:
        reference = load(mutant.path, "reference")
    except oarlock.Error as error:
        return Outcome("refused at load", _explained(error), is_fault=False)
    return compared(mutant.original, reference, lambda: load(mutant.path, "native"), mutant.inputs, mutant.wild)


def compared(name, reference, load_native, inputs, wild):
    wanted, got = _run(lambda: reference, inputs), _run(load_native, inputs)
    if refusals := [result for result in (wanted, got) if isinstance(result, str)]:
        if len(refusals) == 2 or wild or "oarlock.Limits" in refusals[0] or _is_needless(reference, wanted, got):
            return Outcome("refused at run", refusals[0], is_fault=False)
        return Outcome(f"only one back end refuses {name}", f"reference: {wanted}\nnative: {got}")
    if not wild and not agree(got, wanted) and _is_well_conditioned(reference, inputs, wanted):
        return Outcome(f"the back ends disagree on {name}", f"reference: {[*wanted]}\nnative: {[*got]}")
    return Outcome("ran", is_fault=False)


def load(path, backend):
    return oarlock.load(path, backend=backend, threads=1, seed=0, limits=LIMITS)


def _run(load, inputs):
    """The outputs, or why there are none."""
    try:
        return load().run(*inputs)
    except oarlock.Error as error:
        return _explained(error)


def _explained(error):
    """Running out of memory is a fault even if it is reported well, since the limits should have come first."""
    if isinstance(error, MemoryError):
        raise error
    return str(error)


def _is_needless(reference, wanted, got):
    """Whether the native back end skips the operator that refused, since only its result's shape is read."""
    if isinstance(got, str):
        return False
    needed = fold_constants(reference._imported.graph).nodes
    return not any(f"{node.origin}: " in wanted for node in needed)


def agree(first, second):
    return all(map(_are_close, first, second))


def _are_close(got, want):
    if (got.dtype, got.shape, getattr(got, "lod", [])) != (want.dtype, want.shape, getattr(want, "lod", [])):
        return False
    got, want = (np.asarray(x, "c16" if want.dtype.kind == "c" else "f8") for x in (got, want))
    finite = np.abs(want) < 1e30
    return np.allclose(got[finite], want[finite], 0, PLAINLY_DIFFERENT * np.abs(want[finite]).max(initial=1))


def _is_well_conditioned(reference, inputs, wanted):
    """Whether the answer stays when the inputs change by a rounding error, as it doesn't at a tie or a pole."""
    random = np.random.default_rng(0)

    def nudged(tensor):
        array = np.asarray(tensor)
        if array.dtype.kind in "fc":
            array = (array * random.uniform(1 - 1e-5, 1 + 1e-5, array.shape)).astype(array.dtype)
        return oarlock.LoDTensor(array, tensor.lod) if hasattr(tensor, "lod") else array

    results = (_run(lambda: reference, list(map(nudged, inputs))) for _ in range(4))
    return all(not isinstance(result, str) and agree(result, wanted) for result in results)
