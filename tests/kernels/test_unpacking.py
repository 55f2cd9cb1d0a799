"""Weights that an export packs on the device are those that NumPy packs at load, for every target's dot products."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from graphs import build_graph, floats

from oarlock import ops
from oarlock.compiler import optimize
from oarlock.compiler.segments import compile_segment
from oarlock.jit import TARGETS, Routine, choose_target
from oarlock.kernels.narrow import EXCESS, EXTRA_WORDS, UNIT
from oarlock.kernels.unpacking import Matrices, unpack, widen
from oarlock.program.kernel import Kernel
from oarlock.program.layout import BUFFER_BITS
from oarlock.program.storage import Packing

TILES = 3


@pytest.fixture(autouse=True)
def on_each_instruction_set():
    """What matters is the target that the weights are for."""


def packings(target, kind):
    random = np.random.default_rng(0)

    def layers(g, x):
        for outputs, inputs, size, groups in [(133, 120, 3, 1), (21, 133, 1, 1), (57, 7, 2, 3)]:
            conv = ops.Conv(ops.Window((size, size), (1, 1), (1, 1), (0, 0), (0, 0)), groups)
            weights = floats(random, outputs, inputs, size, size)
            if kind in ("int8", "int8 weights"):
                weights = ops.Dequantize(), g.constant((weights * 127).astype(np.int8)), g.constant(np.float32(0.5))
            if kind == "int8":
                x = g.apply(ops.Dequantize(), g.apply(ops.Quantize(-127, 127, True), x, weights[2]), weights[2])
            x = g.apply(conv, x, g.constant(weights) if isinstance(weights, np.ndarray) else g.apply(*weights))
            x = g.elementwise("tanh", x)
        return x

    graph = optimize(build_graph(layers, [floats(random, 1, 120, 9, 9)]))
    segment = compile_segment(graph, target, "fast" if kind == "fast" else "float32", packs=False)
    return [x for x in segment.deferred.values() if isinstance(x, Packing) and Matrices.of(x)]


def launch(routine, arrays, sizes, tiles, scratch=0):
    arguments = np.int64([*(number << BUFFER_BITS for number in range(len(arrays))), *sizes])
    addresses, spare = np.int64([x.ctypes.data for x in arrays]), np.zeros(scratch, np.float32)
    call = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 7)(routine.address)
    for tile in tiles:
        call(arguments.ctypes.data, addresses.ctypes.data, tile, tile + 1, TILES, 0, spare.ctypes.data)


@pytest.mark.parametrize("size", [1000, 1024, 70_001])
def test_each_item_is_widened_by_one_tile(size, random):
    stored, results = floats(random, size).astype(np.float16), np.zeros((TILES, size + 16), np.float32)
    for tile, result in enumerate(results):
        launch(Routine(choose_target(), Kernel, widen, ("float16",)), (stored, np.float32([4]), result), [size], [tile])
    assert results.any(axis=1).all()
    np.testing.assert_array_equal(results.sum(axis=0), np.pad(stored * np.float32(4), (0, 16)))


def unpacked(packing, lanes):
    """By this CPU, with vectors as short as the target's if its own are longer."""
    matrices, host = Matrices.of(packing), choose_target()
    form, sizes, scratch = matrices.launch(matrices.weights)
    arrays = matrices.weights, np.ones(1, np.float32), np.full(packing.size // 4, np.nan, np.float32)
    arrays += (arrays[1] if matrices.transform is None else matrices.transform,)
    routine = Routine(replace(host, lanes=min(lanes, host.lanes)), Kernel, unpack, (form,))
    launch(routine, arrays, sizes, reversed(range(TILES)), scratch)  # So none can mend what another spills.
    return arrays[2]


@pytest.mark.parametrize("kind", ["float32", "fast", "int8", "int8 weights"])
@pytest.mark.parametrize("name", ["avx2", "avx512-zen", "neon", "neon-dot", "neon-i8mm"])
def test_the_device_packs_as_numpy_does(name, kind):
    found = packings(TARGETS[name], kind)
    assert len(found) >= 3
    for packing in found:
        got, want, matrices = unpacked(packing, TARGETS[name].lanes), packing().reshape(-1), Matrices.of(packing)
        if matrices.words and matrices.is_scaled:
            check_scaled(got, want, matrices)
        elif matrices.transform is None:
            np.testing.assert_array_equal(got.view(np.int32), want.view(np.int32))
        else:
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-6 * np.abs(want).max())


def check_scaled(got, want, matrices):
    """A weight may round the other way, and the excess follows from those that were made."""
    words, dot = matrices.words, matrices.panels.dot
    got, want = (x.reshape(-1, words + EXTRA_WORDS, matrices.panels.width) for x in (got, want))
    made, wanted = (x[:, :words].view(dot.weights).astype(np.float64) for x in (got, want))
    np.testing.assert_allclose(
        made, wanted, rtol=1e-3 * (dot.weights == "float16"), atol=1e-3 + (dot.weights == "int16")
    )
    np.testing.assert_allclose(got[:, words + UNIT], want[:, words + UNIT], rtol=1e-5, atol=1e-30)
    same = (made == wanted).reshape(*got[:, :words].shape, -1).all(axis=(1, 3))
    assert same.any()
    np.testing.assert_array_equal(*(x[:, words + EXCESS].view(np.int32)[same] for x in (got, want)))
