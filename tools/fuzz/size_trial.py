"""Runs one sound model at random and at enormous sizes. Both back ends must refuse each, or give the same answer."""

import random
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from graphs import build_graph, compile_for_tests, machines
from guards import guard_buffers
from mutant_trial import LIMITS, agree, compared, load
from mutants import ORIGINALS
from onnx_models import Resizable
from random_graphs import RandomGraph
from supervisor import Outcome

import oarlock
from oarlock.ir import ShapeError
from oarlock.limits import under
from oarlock.reference import interpret
from oarlock.runtime.host import link

RUNS = 30
USUAL = (0, 1, 1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64)
ENORMOUS = (2**15, 2**20 + 1, 2**24 + 1, 2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**40, 2**58, 2**62, 2**63 - 1)


def try_sizes(seed, number, of_onnx=False):
    chance = random.Random(f"{seed} {number}")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), pytest.MonkeyPatch.context() as patches:
        warnings.simplefilter("ignore")
        if number % 3:  # The others have their buffers side by side in the arena.
            guard_buffers(patches, ("before", "after")[number % 2])
        patches.setattr("oarlock.api.model.MemoryError", (), raising=False)
        if chance.random() < 0.1 and not of_onnx:
            return _try_graph(chance, [seed, number])
        return _try_model(chance, Resizable(chance) if of_onnx else chance.choice(ORIGINALS), Path(folder))


def _try_model(chance, original, folder):
    for name, contents in original.files().items():
        (folder / name).write_bytes(contents)
    try:
        reference, native = load(folder, "reference"), load(folder, "native")
    except oarlock.Error:
        return Outcome("refused at load", is_fault=False)
    for _ in range(RUNS):
        inputs = resized(chance, chance.choice(original.runs())[0])
        outcome = compared(str(original), reference, lambda: native, inputs, wild=False)
        if outcome.is_fault:
            return Outcome(
                outcome.kind, f"inputs: {[(x.shape, x if x.size < 9 else ...) for x in inputs]}\n{outcome.details}"
            )
    return Outcome("agreed", is_fault=False)


def _try_graph(chance, seed):
    case = RandomGraph(seed, 2)
    graph = build_graph(case.build, case.runs[0])
    native, reference = link(compile_for_tests(graph), chance.choice(machines())), interpret(graph)

    def ending(run, inputs):
        try:
            with under(oarlock.Limits(run_bytes=16 * LIMITS.run_bytes)):
                return run(inputs)
        except ShapeError as error:
            return str(error)

    for _ in range(RUNS):
        inputs = resized(chance, chance.choice(case.runs))
        got, wanted = ending(native, inputs), ending(reference, inputs)
        refusals = [x for x in (got, wanted) if isinstance(x, str)]
        if (len(refusals) == 1 and "oarlock.Limits" not in refusals[0]) or (not refusals and not agree(got, wanted)):
            return Outcome("the back ends part on a random graph", f"{[x.shape for x in inputs]}: {refusals}")
    return Outcome("agreed", is_fault=False)


def resized(chance, inputs):
    """Equal sizes mostly change together, so that the inputs often still fit each other."""
    sizes = sorted({size for x in inputs for size in x.shape})
    changes = {old: chance.choice(USUAL) for old in chance.sample(sizes, min(len(sizes), chance.choice((1, 1, 2, 3))))}
    if len(sizes) > 1 and chance.random() < 0.2:  # Only an empty array can be vast and still be had.
        changes = dict(zip(chance.sample(sizes, 2), (0, chance.choice(ENORMOUS)), strict=True))
    keeps_sizes, loyalty = chance.random() < 0.15, chance.choice((1, 1, 0.7))
    shapes = [
        [changes.get(n, n) if chance.random() < loyalty and not keeps_sizes else n for n in x.shape] for x in inputs
    ]
    return [_refilled(chance, x, shape, keeps_sizes) for x, shape in zip(inputs, shapes, strict=True)]


def _refilled(chance, x, shape, has_odd_integers):
    array, generator = np.asarray(x), np.random.default_rng(chance.getrandbits(32))
    room = np.prod([size or 1 for size in shape], dtype=object)
    if room >= (2**59 if 0 in shape else 2**16):
        shape = array.shape
    if tuple(shape) != array.shape:
        items = array.reshape(-1) if array.size else np.zeros(1, array.dtype)
        array = np.empty(shape, array.dtype) if 0 in shape else generator.choice(items, shape)
        if array.dtype.kind == "f" and array.size:
            array = np.asarray(array * generator.uniform(0.9, 1, shape), array.dtype)
    if array.dtype.kind == "i" and array.size and chance.random() < (0.7 if has_odd_integers else 0.05):
        array = array.copy()
        odd = chance.choice((*USUAL, *ENORMOUS)) * chance.choice((1, 1, -1))
        array.flat[chance.randrange(array.size)] = np.clip(odd, np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
    lod = getattr(x, "lod", [])
    if lod and array.shape[:1] != x.shape[:1]:
        lod = [*lod[:-1], [0, *sorted(chance.randint(0, len(array)) for _ in lod[-1][2:]), len(array)]]
    return oarlock.LoDTensor(array, lod) if lod else array
