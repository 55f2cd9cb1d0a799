"""The fuzzer notices each way that a case can go wrong, and a case always comes out the same."""

import os
import signal
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def fuzzer(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tools" / "fuzz")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_supervisor_outlives_its_workers(monkeypatch):
    import supervisor

    def hang():
        while True:
            pass

    monkeypatch.setattr(supervisor, "CPU_SECONDS", 0.5)
    cases = [
        lambda: os.kill(os.getpid(), signal.SIGSEGV),
        hang,
        lambda: bytearray(supervisor.ADDRESS_SPACE_BYTES),
        lambda: {}["key"],
        lambda: supervisor.Outcome("ran", is_fault=False),
    ]
    outcomes = dict(supervisor.supervise(lambda number: cases[number](), range(len(cases))))
    assert [x.kind for x in outcomes.values()] == ["Segmentation fault", "too slow", "MemoryError", "KeyError", "ran"]
    assert [x.is_fault for x in outcomes.values()] == [True, True, True, True, False]


def test_a_wrong_kernel_is_found(monkeypatch):
    from mutant_trial import try_mutant

    from oarlock.kernels.product import Panels

    pack = Panels.pack
    monkeypatch.setattr(Panels, "pack", lambda panels, weights, **options: pack(panels, -weights, **options))
    assert any("disagree" in try_mutant(0, number).kind for number in range(500))


@pytest.mark.filterwarnings("ignore")
def test_a_mutant_follows_from_its_seed_and_number(tmp_path_factory):
    from mutants import make_mutant

    def contents(seed, number):
        folder = tmp_path_factory.mktemp("mutant")
        inputs = make_mutant(seed, number, folder).inputs
        return repr(inputs), {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    first = [contents(0, number) for number in range(40)]
    assert first == [contents(0, number) for number in reversed(range(40))][::-1]
    assert first != [contents(1, number) for number in range(40)]
