"""Engines that round, and so needn't agree: each one's time, with its error beside it."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from inputs import prepare_run
from numpy.typing import NDArray
from speed import ROUNDS, Speeds, agrees
from tables import print_heading, print_row, summary, times
from turns import Engine, Worker, median_times

FLOAT32, FAST, OPENVINO_DEFAULT = Engine("oarlock"), Engine("oarlock_fast"), Engine("openvino_default")
JUDGE = Engine("onnxruntime")
"""It gives the float32 answer, being neither side."""
ERRORS = "An error is the largest, over the answer's largest item / the RMS, over the answer's RMS"


def describe_error(got: NDArray[np.float32], want: NDArray[np.float32]) -> str:
    gaps = np.ravel(got).astype(np.float64) - np.ravel(want)
    return f"{np.abs(gaps).max() / np.abs(want).max():.1e} / {np.linalg.norm(gaps) / np.linalg.norm(want.ravel()):.1e}"


def measure(run: Path, threads: int, engines: Sequence[Engine]) -> tuple[list[float], list[str], list[str]]:
    """The milliseconds, the error and any chosen precision of each. `FLOAT32` is among them."""
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(engine, run, threads)) for engine in engines]
        with Worker(JUDGE, run, threads) as judge:
            if not agrees(workers[engines.index(FLOAT32)], judge):
                raise SystemExit(f"{run}, threads={threads}: {FLOAT32.name} disagrees with {JUDGE.name}")
            want = judge.ask("answer")[0]
        errors = [describe_error(worker.ask("answer")[0], want) for worker in workers]
        return median_times(workers, ROUNDS), errors, [worker.ask("precision") for worker in workers]


def compare_precisions(
    title: str, folders: Sequence[Path], thread_counts: Sequence[int], engines: Sequence[Engine]
) -> None:
    """Gives the first engine's speed against each of the others."""
    ours, *others = (engine.name for engine in engines)
    columns = *(name for engine in engines for name in (engine.name, "Error")), *(f"Against {x}" for x in others)
    print_heading(f"{title}, in ms. {ERRORS}", "Model", "Threads", *columns)
    speeds: dict[str, Speeds] = {name: {} for name in others}
    chosen: dict[str, set[str]] = {name: set() for name in others}
    for run in map(prepare_run, folders):
        for threads in thread_counts:
            milliseconds, errors, precisions = measure(run, threads, engines)
            key = run.parent.name, threads
            for name, theirs, precision in zip(others, milliseconds[1:], precisions[1:], strict=True):
                speeds[name][key] = theirs / milliseconds[0]
                chosen[name].add(precision)
            cells = (cell for pair in zip(milliseconds, errors, strict=True) for cell in pair)
            print_row([f"`{run.parent.name}`", str(threads), *cells, *(times(speeds[name][key]) for name in others)])
    print()
    for name in others:
        choice = f", which chose {' and '.join(sorted(chosen[name]))} for floats" if any(chosen[name]) else ""
        print(f"{ours} against {name}{choice}: {summary(speeds[name])}")
