import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oarlock
from oarlock.demo import MODEL
from oarlock.runtime import cores


@pytest.fixture
def batches(random):
    return [random.random((2, 1, 32, width), np.float32) for width in (64, 301, 130)]


@pytest.mark.parametrize("threads", [2, 5])
def test_every_run_gives_the_same_bits(batches, threads, monkeypatch):
    monkeypatch.setattr("oarlock.api.model.visible_cores", lambda: threads)
    model, alone = oarlock.load(MODEL, threads=threads), oarlock.load(MODEL, threads=1)
    firsts = [model.run(x)[0] for x in batches]
    assert any(thread.name == f"oarlock-{threads - 1}" for thread in threading.enumerate())
    for x, first in zip(batches * 10, firsts * 10, strict=True):
        np.testing.assert_array_equal(model.run(x)[0], first)
    np.testing.assert_allclose(firsts[1], alone.run(batches[1])[0], atol=1e-5)


def test_no_more_threads_start_than_there_are_cores(batches):
    oarlock.load(MODEL, threads=1000).run(batches[1])
    assert threading.active_count() < cores.visible_cores() + 20


def test_one_model_serves_many_callers_at_once(batches):
    model = oarlock.load(MODEL, threads=2)
    wanted = [model.run(x)[0] for x in batches]
    with ThreadPoolExecutor(4) as pool:
        for (got,), want in zip(pool.map(model.run, batches * 10), wanted * 10, strict=True):
            np.testing.assert_array_equal(got, want)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_model_that_has_run_works_in_a_forked_child(batches):
    model = oarlock.load(MODEL, threads=2)
    (want,) = model.run(batches[1])
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(model.run(batches[1])[0], want), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_is_the_cores_that_the_process_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert cores.usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"cpu.max": "250000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_the_default_keeps_within_a_containers_quota(tmp_path, monkeypatch, files, count):
    monkeypatch.setattr(cores, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cores.usable_cores() == count
