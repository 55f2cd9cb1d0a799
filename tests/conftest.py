import os
import signal

import numpy as np
import pytest
from guards import guard_buffers

from oarlock.frontends.caffe.layer import REGISTERED
from oarlock.frontends.paddle.operator import OPERATORS
from oarlock.frontends.paddle.operators import import_all_families
from oarlock.frontends.paddle.pir.forms import FORMS
from oarlock.jit import TARGETS


def pytest_addoption(parser):
    parser.addoption("--guard-pages", choices=["before", "after"], help="crash on any access past a kernel's buffers")


@pytest.fixture(autouse=True)
def guard_pages(request, monkeypatch):
    if side := request.config.getoption("--guard-pages"):
        guard_buffers(monkeypatch, side)


@pytest.fixture(autouse=True)
def forget_plugins():
    import_all_families()
    saved = [(table, dict(table)) for table in (OPERATORS, FORMS, REGISTERED)]
    yield
    for table, entries in saved:
        table.clear()
        table.update(entries)


def pytest_configure(config):
    """Kernels are cached with the project, not in the user's home. ONNX Runtime doesn't report its use."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.pop("OARLOCK_PRECISION", None)  # The tolerances are float32's.
    os.environ.setdefault("OARLOCK_CACHE_DIR", str(config.rootpath / "build" / "test-cache"))


WIDEST = "avx512-zen" if TARGETS["avx512-zen"].runs_here() else "avx512"


@pytest.fixture(params=[name for name in (WIDEST, "avx2", "sse", "neon") if TARGETS[name].runs_here()])
def isa(request, monkeypatch):
    """Runs a test on each instruction set that this CPU has, but for those that only differ in their products."""
    monkeypatch.setenv("OARLOCK_ISA", request.param)
    return request.param


@pytest.fixture
def random(request):
    """Seeded by the test's name."""
    return np.random.default_rng(list(request.node.name.encode()))


@pytest.fixture
def hearing_ctrl_c():
    """A shell's background job ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
