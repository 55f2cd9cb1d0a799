"""Oarlock's speed beside its peers'. Every engine gets the same model, input and thread count, and must agree."""

import functools
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from engines import Case
from inputs import prepare_run
from tables import print_heading, print_row, summary, times
from turns import Engine, EngineError, Worker, median_times

from oarlock.compiler import compile_graph
from oarlock.frontends import import_model
from oarlock.jit import Target, choose_target
from oarlock.runtime.peaks import measure_peaks
from oarlock.runtime.profile import profile

ROUNDS = 8
TOLERANCE = 1e-3
"""Of the answer's largest value."""

Speeds = dict[tuple[str, int], float]
"""Against the fastest peer, by model and thread count."""


def agrees(worker: Worker, reference: Worker) -> bool:
    got, want = (np.ravel(x.ask("answer")[0]) for x in (worker, reference))
    allowed = TOLERANCE * np.abs(want).max()
    if not np.ptp(want) > allowed:
        raise SystemExit(f"the answer of {reference.engine.name} is flat or not finite, so it proves nothing")
    return got.shape == want.shape and bool(np.abs(got - want).max() <= allowed)


def measure(
    run: Path, threads: int, engines: Sequence[Engine], frameworks: Sequence[Engine], rounds: int = ROUNDS
) -> list[float | None]:
    """The milliseconds of each. A framework that can't run the model, or gives another answer, has none."""
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(engine, run, threads)) for engine in (*engines, *frameworks)]
        reference, right = workers[len(engines) - 1], []
        for worker in workers:
            with suppress(EngineError):
                right += [worker] if agrees(worker, reference) else []
            if worker.engine in engines and worker not in right:
                raise SystemExit(f"{run}, threads={threads}: {worker.engine.name} disagrees, or has failed")
        medians = dict(zip(right, median_times(right, rounds), strict=True))
    return list(map(medians.get, workers))


@functools.cache
def peak_operations(target: Target) -> float:
    """A second, at the best of many moments, since a shared machine is seldom quiet."""
    return max(measure_peaks(target).operations_per_second for _ in range(100))


def least_milliseconds(run: Path) -> float:
    """What the model's multiply-adds would take one core at its peak."""
    case, target = Case(run), choose_target()
    graph = import_model(Path(case.program), Path(case.weights)).graph
    operations = sum(
        cost.operations for cost in profile(compile_graph(graph, target), list(case.inputs.values()), runs=1)
    )
    return 1000 * operations / peak_operations(target)


def compare(
    title: str,
    folders: Sequence[Path],
    thread_counts: Sequence[int],
    engines: Sequence[Engine],
    frameworks: Sequence[Engine] = (),
) -> Speeds:
    """Oarlock comes first among the engines. The frameworks may fail on a model."""
    names = [engine.name for engine in (*engines, *frameworks)]
    print_heading(f"{title}, in ms", "Model", "Threads", *names, "Speed", "Share of peak")
    speeds = {}
    for run in map(prepare_run, folders):
        least = least_milliseconds(run)
        for threads in thread_counts:
            ours, *theirs = measure(run, threads, engines, frameworks)
            speeds[run.parent.name, threads] = speed = min(filter(None, theirs)) / ours
            share = f"{least / threads / ours:.0%}"
            print_row([f"`{run.parent.name}`", str(threads), ours, *theirs, times(speed), share])
    print(f"\nAgainst the fastest peer: {summary(speeds)}")
    return speeds
