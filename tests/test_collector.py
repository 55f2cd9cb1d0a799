"""The cyclic collector is the whole process's, so nobody may notice that it was paused."""

import gc
import threading

import pytest

from oarlock.collector import collector_paused


@pytest.fixture
def alone(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    yield
    gc.enable()


def test_it_runs_again_after_an_error(alone):
    with pytest.raises(KeyError), collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()


def test_it_stays_off_if_it_was(alone):
    gc.disable()
    with collector_paused():
        pass
    assert not gc.isenabled()


def test_it_is_left_alone_beside_another_thread():
    done = threading.Event()
    (other := threading.Thread(target=done.wait)).start()
    with collector_paused():
        is_enabled = gc.isenabled()
    done.set()
    other.join()
    assert is_enabled
