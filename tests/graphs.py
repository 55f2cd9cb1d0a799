"""Builds small graphs, and compares the native back end with the reference on them."""

import itertools
import os
from unittest import mock

import numpy as np
from recordings import assert_same

from oarlock import ops
from oarlock.compiler import PASSES, compile_graph
from oarlock.engine.workspace import Machine
from oarlock.ir import UNKNOWN, TensorType, verify
from oarlock.jit import choose_target
from oarlock.kernels import strided
from oarlock.ops import Emitter
from oarlock.program import HostStep
from oarlock.reference import interpret
from oarlock.runtime.cores import second_level_cache
from oarlock.runtime.host import link

ROUNDS = int(os.environ.get("OARLOCK_TEST_ROUNDS", "1"))
"""Multiplies the number of random cases."""
THREAD_COUNTS, SPOILS_INPUTS = (1, 3), False
"""Guard pages change both."""


def seeds(count):
    return range(count * ROUNDS)


def floats(random, *shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def build_graph(build, inputs):
    """The graph of `build(g, *values)`. As with a model's inputs, only their dtypes and ranks are fixed."""
    g = Emitter()
    built = build(g, *(g.input(TensorType(x.dtype, (UNKNOWN,) * x.ndim)) for x in inputs))
    graph = g.finish(built if isinstance(built, list | tuple) else [built])
    verify(graph)
    return graph


def verified(rewrite):
    def run(graph):
        graph = rewrite(graph)
        verify(graph)
        return graph

    return run


def natively(graph, threads=1, cache_bytes=None):
    return link(compile_graph(graph, choose_target()), Machine(threads, cache_bytes or second_level_cache()))


def machines():
    """Thread counts, each with the CPU's cache and with a tiny one.

    With so low thresholds, even tiny tensors are cut into tiles and shared out, and run in bands with a tiny cache.
    """
    pairs = itertools.product(THREAD_COUNTS, [second_level_cache(), 64])
    return [Machine(*pair, least_tile_work=1, most_repeated=2**20, fullest_cache=2**30) for pair in pairs]


def left_to_numpy(program):
    """The operators, but for views and shapes, which cost nothing on either side."""
    for step in program.steps:
        if isinstance(step, HostStep) and not isinstance(step.node.op, ops.View | ops.ShapeOf | ops.IntegerList):
            yield step.node.op
            yield from (op for region in step.regions for op in left_to_numpy(region))


def compile_for_tests(graph, passes=PASSES, precision="float32"):
    with mock.patch.object(strided, "SHORTEST_LINE", 24):
        return compile_graph(graph, choose_target(), list(map(verified, passes)), precision)


def check_native(build, *runs, passes=PASSES, numpy_ops=(), on=None, compare=assert_same):
    """Each run is a list of inputs. Only operators of the types in `numpy_ops` may run in NumPy.

    It runs `on` some of `machines`, and by default on all.
    """
    graph = build_graph(build, runs[0])
    wanted, program = [interpret(graph)(inputs) for inputs in runs], compile_for_tests(graph, passes)
    assert not [op for op in left_to_numpy(program) if not isinstance(op, numpy_ops)]
    for machine in on or machines():
        native = link(program, machine)
        for inputs, outputs in zip(runs, wanted, strict=True):
            for got, want in zip(native(inputs), outputs, strict=True):
                compare(got, want)
    if SPOILS_INPUTS and not any(isinstance(node.op, ops.Quantize) for node in graph.nodes):  # NaN then goes further.
        check_wild_floats(native, interpret(graph), runs[0])


def check_fast(build, *runs, on):
    """Roundings add up over a graph's layers, so this only tells that nothing is plainly wrong."""
    graph = build_graph(build, runs[0])
    native = link(compile_for_tests(graph, precision="fast"), on)
    for inputs in runs:
        for got, want in zip(native(inputs), interpret(graph)(inputs), strict=True):
            np.testing.assert_allclose(got, want, rtol=0, atol=0.02 * np.abs(want).max(initial=1))


def check_wild_floats(native, reference, inputs):
    """NaN and infinity reach the same results as in the reference, and never become an address."""

    def spoiled(x):
        random = np.random.default_rng(x.shape)
        wild = random.choice([np.nan, np.inf, -np.inf], x.shape)
        return np.where(random.random(x.shape) < 0.05, wild, x).astype(x.dtype) if x.dtype.kind == "f" else x

    inputs = list(map(spoiled, inputs))
    for got, want in zip(native(inputs), reference(inputs), strict=True):
        assert got.shape == want.shape
        np.testing.assert_array_equal(np.isfinite(got), np.isfinite(want))
