"""Oarlock's speed beside its peers' when each run has a size that none has seen before, as in OCR."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from inputs import prepare_run
from numpy.typing import NDArray
from precisions import ERRORS, FAST, OPENVINO_DEFAULT, describe_error
from speed import TOLERANCE
from tables import print_heading, print_row, summary, times
from turns import Engine, Worker

IMAGES = {
    "ppocr_v4_det": list(itertools.product(range(512, 769, 32), repeat=2)),
    "ppocr_v4_rec": [(48, width) for width in range(200, 441)],
    "ppocr_v2_cls": [(48, width) for width in range(72, 313)],
}
"""Around the usual size. The last is the largest, on which each engine starts."""
TURNS = 20
ROUNDING = (FAST, OPENVINO_DEFAULT)
"""These needn't agree. Their errors are shown."""


def measure(folder: Path, threads: int, engines: Sequence[Engine]) -> tuple[NDArray[np.float64], list[str], str]:
    """Milliseconds, by engine, size, and first or second run. Also the errors of `ROUNDING`, and OpenVINO's precision.

    The second engine's answers count as right.
    """
    *images, largest = IMAGES[folder.name]
    run, shuffled = prepare_run(folder, (1, 3, *largest), free=True), np.random.default_rng(0).permutation(images)
    engines = [*engines, *ROUNDING]
    laps: list[list[list[float]]] = [[] for _ in engines]
    answers: dict[str, list[NDArray[np.float32]]] = {engine.name: [] for engine in engines}
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(engine, run, threads)) for engine in engines]
        *_, chosen = (worker.ask("precision") for worker in workers)
        for turn in np.array_split(shuffled, TURNS):
            replies = [worker.ask(" ".join(f"{height}x{width}" for height, width in turn)) for worker in workers]
            for engine, own, (milliseconds, answer) in zip(engines, laps, replies, strict=True):
                own += milliseconds
                answers[engine.name].append(answer.ravel())
                agrees = np.abs(answer - replies[1][1]).max() <= TOLERANCE * np.abs(answer).max()
                if not agrees and engine not in ROUNDING:
                    raise SystemExit(f"{folder.name}, threads={threads}: {engine.name} disagrees at {turn[-1]}")
    want, *rounded = (np.concatenate(answers[engine.name]) for engine in (engines[1], *ROUNDING))
    return np.array(laps), [describe_error(got, want) for got in rounded], chosen


def new_sizes(folders: Sequence[Path], thread_counts: Sequence[int], engines: Sequence[Engine]) -> None:
    """Oarlock comes first among the engines. Each figure is a median over the sizes."""
    columns = [engine.name for engine in engines] + ["Speed", "Against a repeated size"]
    columns += [*(name for engine in ROUNDING for name in (engine.name, "Error")), "Speed of fast"]
    print_heading(f"A new size on each run, in ms. {ERRORS}", "Model", "Threads", *columns)
    speeds, fast_speeds = {}, {}
    for folder, threads in itertools.product(folders, thread_counts):
        laps, errors, chosen = measure(folder, threads, engines)
        (*exact, fast, default), again, key = laps[..., 0], laps[0, :, 1], (folder.name, threads)
        speeds[key] = np.median(exact[1:] / exact[0], axis=1).min()
        fast_speeds[key] = np.median(default / fast)
        cells = *np.median(exact, axis=1), times(speeds[key]), times(np.median(exact[0] / again))
        rounded = np.median(fast), errors[0], np.median(default), errors[1], times(fast_speeds[key])
        print_row([f"`{folder.name}`", str(threads), *cells, *rounded])
    print(f"\nAgainst the fastest peer in float32: {summary(speeds)}")
    print(f"{FAST.name} against {OPENVINO_DEFAULT.name}, which chose {chosen}: {summary(fast_speeds)}")
