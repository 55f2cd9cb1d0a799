"""What a long-lived process needs: signals, a clean exit, and memory that comes back."""

import _thread
import gc
import os
import re
import signal
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
from graphs import floats
from programs import op, write_model

import oarlock
from oarlock.api.model import prepare
from oarlock.cli.demo import MODEL
from oarlock.frontends import import_model
from oarlock.runtime import arenas, execution
from oarlock.runtime.execution import Execution

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


@pytest.fixture
def endless(tmp_path, random):
    """A model and an input that take hours in one native call."""
    window = {"strides": [1, 1], "paddings": [63, 63], "dilations": [1, 1], "groups": 1}
    layers = [op("conv2d", {"Input": f"x{n}", "Filter": "w"}, {"Output": f"x{n + 1}"}, **window) for n in range(40)]
    weights = {"w": floats(random, 8, 8, 127, 127) / 600}
    return write_model(tmp_path, {"x0": ("float32", [1, 8, -1, -1])}, layers, ["x40"], weights), (1, 8, 2000, 2000)


def run_python(source, *arguments):
    command = [sys.executable, "-X", "faulthandler", "-c", source, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.usefixtures("hearing_ctrl_c")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_run_and_its_threads(endless, threads, random, monkeypatch):
    """That the interrupting thread runs at all shows that the GIL is free."""
    model, small = oarlock.load(endless[0], threads=threads), floats(random, 1, 8, 1, 2)
    (want,), enter, runners = model.run(small), Execution._enter, []

    def enter_and_interrupt(*arguments):
        runners.append(threading.current_thread())
        threading.Timer(0.1, _thread.interrupt_main).start()
        enter(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Execution, "_enter", enter_and_interrupt)
        model.run(np.zeros(endless[1], np.float32))
    np.testing.assert_array_equal(model.run(small)[0], want)
    runners[0].join()


@pytest.mark.parametrize("type", ["pool2d", "max_pool2d_with_index"])
def test_a_large_window_leaves_the_main_thread_free_to_hear_ctrl_c(type, tmp_path, monkeypatch):
    side = 1501 if type == "pool2d" else 31  # The first costs its sides, and the second its area.
    window, runners = {"ksize": [side] * 2, "strides": [1, 1], "paddings": [side // 2] * 2}, []
    if type == "pool2d":
        layer = op(type, {"X": "x"}, {"Out": "y"}, pooling_type=b"avg", **window)
    else:
        layer = op(type, {"X": "x"}, {"Out": "largest", "Mask": "y"}, **window)
    model = oarlock.load(write_model(tmp_path, {"x": ("float32", [1, 1, -1, -1])}, [layer], ["y"]))
    resume = Execution._enter
    monkeypatch.setattr(Execution, "_enter", lambda call: runners.append(threading.current_thread()) or resume(call))
    model.run(np.zeros((1, 1, 1000, 1000), np.float32))
    assert runners and threading.main_thread() not in runners


@posix
def test_a_signal_whose_handler_returns_leaves_the_run_alone(random, monkeypatch):
    model, x, handled = oarlock.load(MODEL), floats(random, 2, 1, 32, 300), threading.Event()
    (want,), enter = model.run(x), Execution._enter

    def enter_after_a_signal(*arguments):
        os.kill(os.getpid(), signal.SIGUSR1)
        assert handled.wait(60)
        enter(*arguments)

    monkeypatch.setattr(execution, "LONG_WORK", 0)
    monkeypatch.setattr(Execution, "_enter", enter_after_a_signal)
    before = signal.signal(signal.SIGUSR1, lambda *_: handled.set())
    np.testing.assert_array_equal(model.run(x)[0], want)
    signal.signal(signal.SIGUSR1, before)


def test_a_process_without_a_thread_to_spare_still_runs(random, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    x = floats(random, 2, 1, 32, 300)
    (want,) = oarlock.load(MODEL, backend="reference").run(x)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    monkeypatch.setattr("oarlock.runtime.team._teams", {})
    monkeypatch.setattr(execution, "LONG_WORK", 0)
    np.testing.assert_allclose(oarlock.load(MODEL, threads=2).run(x)[0], want, atol=1e-4)


EXITS_WITH_BUSY_THREADS = """
import itertools, sys, threading, time, numpy as np, oarlock
from oarlock.api.model import prepare
from oarlock.frontends import import_model
from oarlock.cli.demo import MODEL
from oarlock.jit import Routine, cache, choose_target
from oarlock.program.kernel import Kernel
from oarlock.engine.bands import run_bands

long, short = oarlock.load(sys.argv[1]), oarlock.load(MODEL)
cache.write = lambda *_: None

def salted(k, salt, /):
    run_bands(k, k.next_int())

def forever(job):
    threading.Thread(target=lambda: list(map(job, itertools.count())), daemon=True).start()

forever(lambda _: long.run(np.zeros((1, 8, 500, 500), np.float32)))
forever(lambda count: short.run(np.zeros((4, 1, 32, 200 + count % 99), np.float32)))
forever(lambda _: Routine(choose_target(), Kernel, salted, (time.time(),)).address)
time.sleep(0.5)
"""


def test_the_process_exits_while_threads_run_and_compile(endless):
    assert run_python(EXITS_WITH_BUSY_THREADS, endless[0]) == (0, "", "")


FORKS_WITH_BUSY_THREADS = """
import os, threading, warnings, numpy as np, oarlock
from oarlock.api.model import prepare
from oarlock.frontends import import_model
from oarlock.cli.demo import MODEL

warnings.simplefilter("ignore", DeprecationWarning)
models, x = [oarlock.load(MODEL)], np.ones((2, 1, 32, 300), np.float32)
(want,) = models[0].run(x)

def churn():
    while True:
        models[0] = oarlock.load(MODEL)
        models[0].run(x)

threading.Thread(target=churn, daemon=True).start()
for _ in range(20):
    if os.fork() == 0:
        os._exit(not np.array_equal(models[0].run(x)[0], want))
    assert os.wait()[1] == 0
"""


@posix
def test_a_child_works_whatever_other_threads_were_doing_at_the_fork():
    assert run_python(FORKS_WITH_BUSY_THREADS) == (0, "", "")


WITHOUT_EXECUTABLE_MEMORY = """
import ctypes, numpy as np, oarlock
from oarlock.api.model import prepare
from oarlock.frontends import import_model
from oarlock.cli.demo import MODEL

PR_SET_MDWE = 65
if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0) == 0:
    oarlock.load(MODEL, backend="reference").run(np.ones((1, 1, 32, 40)))
    oarlock.load(MODEL)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_process_that_is_denied_executable_memory_is_told_so():
    status, _, complaint = run_python(WITHOUT_EXECUTABLE_MEMORY)
    if not status:
        pytest.skip("needs Linux 6.3")
    assert status == 1 and re.search("UnsupportedError: .*denies this process executable memory", complaint)


def test_a_dropped_model_is_freed_without_the_garbage_collector(random):
    gc.collect()
    gc.disable()
    try:
        imported = import_model(MODEL, None)
        model, graph = prepare(imported, "native"), imported.graph
        model.run(floats(random, 1, 1, 32, 64))
        weights = [weakref.ref(x.constant) for node in graph.nodes for x in node.inputs if x.constant is not None]
        del model, imported, graph
        assert weights and not any(weight() is not None for weight in weights)
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_new_sizes_leave_nothing_behind():
    model = oarlock.load(MODEL)

    def objects_after(widths):
        for width in widths:
            model.run(np.zeros((1, 1, 32, width), np.float32))
        return len(gc.get_objects())

    gc.collect()
    assert objects_after([400]) >= objects_after(range(399, 300, -1)) - 20


def test_memory_that_one_large_or_busy_moment_needed_is_given_back(monkeypatch):
    clock, pool = [0], arenas.Arenas()
    monkeypatch.setattr(arenas, "monotonic", lambda: clock[0])

    def use(*sizes):
        taken = [pool.take(size) for size in sizes]
        for arena in taken:
            pool.give_back(arena)
        return [weakref.ref(arena.memory) for arena in taken]

    large = use(80_000, 80_000)
    use(800)
    assert all(memory() is not None for memory in large)
    clock[0] += arenas.SECONDS_KEPT + 1
    use(800)
    assert all(memory() is None for memory in large)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_helpers_sleep_when_there_is_no_work(random):
    oarlock.load(MODEL, threads=2).run(floats(random, 2, 1, 32, 300))
    helpers = [thread for thread in threading.enumerate() if thread.name.startswith("oarlock-")]

    def activity():
        time.sleep(0.05)
        return [Path(f"/proc/self/task/{helper.native_id}/schedstat").read_text() for helper in helpers]

    assert any(activity() == activity() for _ in range(100))
