"""Builds small graphs, and compares the native back end with the reference on them."""

import math
import os
from unittest import mock

import numpy as np
from recordings import assert_same

from oarlock.ir import UNKNOWN, TensorType, verify
from oarlock.jit import choose_target
from oarlock.kernels import strided
from oarlock.ops import Emitter
from oarlock.runtime import chains, plan
from oarlock.runtime.interpreter import NumpyTask, interpret
from oarlock.runtime.native import PASSES, NativeBackend
from oarlock.runtime.replayer import Replayer

ROUNDS = int(os.environ.get("OARLOCK_TEST_ROUNDS", "1"))
"""Multiplies the number of random cases."""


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


def check_native(build, *runs, passes=PASSES, numpy_ops=()):
    """Each run is a list of inputs. Only operators of the types in `numpy_ops` may run in NumPy."""
    graph = build_graph(build, runs[0])
    wanted = [interpret(graph)(inputs) for inputs in runs]
    in_numpy = NumpyTask.run

    def run_if_allowed(task, operands):
        assert isinstance(task.node.op, numpy_ops), f"{task.node.op} ran in NumPy"
        return in_numpy(task, operands)

    # With so low thresholds, even tiny tensors are cut into tiles and shared out, and run in bands with a tiny cache.
    with (
        mock.patch.object(NumpyTask, "run", run_if_allowed),
        mock.patch.object(plan, "LEAST_TILE_WORK", 1),
        mock.patch.object(strided, "SHORTEST_LINE", 24),
        mock.patch.multiple(chains, MOST_REPEATED=math.inf, FULLEST_CACHE=math.inf),
    ):
        for threads, cache_bytes in [(1, None), (3, None), (1, 64), (3, 64)]:
            replayer = Replayer(choose_target(), threads, cache_bytes)
            native = NativeBackend(choose_target(), threads, list(map(verified, passes)), replayer).prepare(graph)
            for inputs, outputs in zip(runs, wanted, strict=True):
                for got, want in zip(native(inputs), outputs, strict=True):
                    assert_same(got, want)
