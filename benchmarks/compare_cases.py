"""Time Oarlock beside Paddle Inference with oneDNN, or beside OpenCV 4, in the way that turns.py describes.

Each FOLDER holds a case, as engines.py describes it, with a run0.npz. A peer that can't run a model, or gives another
answer, is left out of that row.
"""

import argparse
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from engines import Case
from tables import print_heading, print_row, times
from turns import Engine, EngineError, Worker, median_times

PEERS = ("paddle", "opencv")
ROUNDS = 4
MEAN_TOLERANCE = 0.02  # Of the largest value. It tells garbage from an answer; exactness is for the tests to check.


def is_right(answer: list[Any], run: Path) -> bool:
    """Items are compared in sorted order, since detectors rank near ties either way."""
    arrays = np.load(run)
    pairs = [[np.sort(x, None).astype(float) for x in (got, arrays[f"out{index}"])] for index, got in enumerate(answer)]
    return all(
        got.size == want.size and np.abs(got - want).sum() <= MEAN_TOLERANCE * want.size * np.abs(want).max(initial=1)
        for got, want in pairs
    )


def measure(run: Path, threads: int, peers: list[Engine]) -> list[float | None]:
    """The milliseconds of Oarlock, and then of each peer."""
    with ExitStack() as stack:
        workers: list[Worker | None] = [stack.enter_context(ours := Worker(Engine("oarlock"), run, threads))]
        if not is_right(ours.ask("answer"), run):
            raise SystemExit(f"Oarlock's answer to {run} is wrong")
        for peer in peers:
            workers.append(None)
            with suppress(EngineError):
                worker = stack.enter_context(Worker(peer, run, threads))
                workers[-1] = worker if is_right(worker.ask("answer"), run) else None
        medians = iter(median_times([worker for worker in workers if worker], ROUNDS))
    return [worker and next(medians) for worker in workers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    for name in PEERS:
        parser.add_argument(f"--{name}", action="append", default=[], metavar="PYTHON", help="one that has it")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    peers = [Engine(name, python) for name in PEERS for python in getattr(arguments, name)]
    columns = (f"{peer.name} of {peer.python}" for peer in peers)
    print_heading(f"In ms, with threads={arguments.threads}", "Model", "Largest input", "Oarlock", *columns, "Speed")
    ratios = []
    for run in (folder / "run0.npz" for folder in arguments.folders):
        ours, *theirs = measure(run, arguments.threads, peers)
        fastest = min(filter(None, theirs), default=None)
        ratios += [fastest / ours] if fastest else []
        shape = "x".join(map(str, max(Case(run).inputs.values(), key=np.size).shape))
        print_row([f"`{run.parent.name}`", shape, ours, *theirs, times(fastest and ratios[-1])])
    if ratios:
        print(
            f"\nAgainst the fastest peer: geometric mean {times(geometric_mean(ratios))}, lowest {times(min(ratios))}"
        )


if __name__ == "__main__":
    main()
