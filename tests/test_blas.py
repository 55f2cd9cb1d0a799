"""A run keeps NumPy's BLAS to the model's threads, and leaves the process as it was."""

import numpy as np
import pytest
from graphs import build_graph, floats, natively
from programs import op, write_model
from threadpoolctl import ThreadpoolController

import oarlock
from oarlock import ops
from oarlock.kernels import winograd
from oarlock.runtime import blas

LIBRARIES = ThreadpoolController().select(user_api="blas")
pytestmark = pytest.mark.skipif(not LIBRARIES.lib_controllers, reason="this BLAS has no count of threads")


def counts():
    return {library["num_threads"] for library in LIBRARIES.info()}


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(blas, "visible_cores", lambda: 8)
    with LIBRARIES.limit(limits=3):
        yield


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_one_thread_means_one_in_numpy_too(tmp_path, backend):
    seen = []

    @oarlock.register_operator("watch")
    def watch(op, x):
        return op.numpy(lambda array: seen.append(counts()) or array, x, shape=lambda shape: shape)

    write_model(tmp_path, {"x": ("float32", [4])}, [op("watch", {"X": "x"}, {"Out": "y"})], ["y"], {})
    oarlock.load(tmp_path, threads=1, backend=backend).run(np.ones(4, np.float32))
    assert (seen[-1], counts()) == ({1}, {3})


def test_the_least_limit_holds_and_none_raises_the_count():
    def both():
        return blas.with_blas_threads(1, counts)(), blas.with_blas_threads(5, counts)(), counts()

    assert blas.with_blas_threads(2, both)() == ({1}, {2}, {2})
    assert blas.with_blas_threads(5, counts)() == {3}


def test_an_error_restores_the_count():
    with pytest.raises(ZeroDivisionError):
        blas.with_blas_threads(1, lambda: 1 / 0)()
    assert counts() == {3}


@pytest.mark.parametrize("threads", [1, 3])
def test_weights_are_transformed_on_one_thread_so_that_results_dont_depend_on_the_count(random, monkeypatch, threads):
    seen, transform = [], winograd.pack_transformed
    monkeypatch.setattr(winograd, "pack_transformed", lambda *given: seen.append(counts()) or transform(*given))
    conv, x = ops.Conv(ops.Window((3, 3), (1, 1), (1, 1), (1, 1), (1, 1))), floats(random, 1, 16, 32, 32)
    natively(build_graph(lambda g, x: g.apply(conv, x, g.constant(floats(random, 16, 16, 3, 3))), [x]), threads)([x])
    assert seen == [{1}]
