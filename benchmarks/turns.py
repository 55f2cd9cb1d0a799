"""Times engines fairly.

Each lives in its own process, under any Python. They run in turns, so that a change in the machine's load falls on all
alike, and are paused in between, so that their spinning threads cost the others nothing.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, Self

TURN_SECONDS = 0.3
WARM_UP_RUNS = 2
SERVE = "--serve"

Inference = Callable[[], Any]
Loader = Callable[[Path, int], Inference]
"""Takes a model's folder and a thread count."""


class EngineError(Exception):
    pass


class Worker:
    """An engine in a child process, which runs only while it is being waited for."""

    def __init__(self, engine: str, folder: Path, threads: int, python: str = sys.executable) -> None:
        self.engine = engine
        command = [python, sys.argv[0], SERVE, engine, str(folder), str(threads)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._process.communicate()

    def ask(self, request: str) -> Any:
        """The engine's "answer", or the milliseconds of each run in one "turn"."""
        self._process.send_signal(signal.SIGCONT)
        try:
            self._process.stdin.write(f"{request}\n".encode())
            self._process.stdin.flush()
            reply = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            raise EngineError(f"{self.engine} stopped without an answer") from None
        self._process.send_signal(signal.SIGSTOP)
        return reply


def median_times(workers: Sequence[Worker], rounds: int) -> list[float]:
    times: dict[Worker, list[float]] = {worker: [] for worker in workers}
    for worker in [*workers] * rounds:
        times[worker] += worker.ask("turn")
    return [median(milliseconds) for milliseconds in times.values()]


def serve_if_asked(loaders: Mapping[str, Loader]) -> None:
    """In a worker's process, serves requests and then exits. Elsewhere it returns at once."""
    if sys.argv[1:2] != [SERVE]:
        return
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever an engine prints stays out of the replies.
    engine, folder, threads = sys.argv[2:]
    infer = loaders[engine](Path(folder), int(threads))
    for request in sys.stdin:
        pickle.dump(infer() if request == "answer\n" else _time_turn(infer), replies)
        replies.flush()
    sys.exit()


def _time_turn(infer: Inference) -> list[float]:
    for _ in range(WARM_UP_RUNS):
        infer()
    milliseconds = []
    deadline = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < deadline:
        infer()
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds
