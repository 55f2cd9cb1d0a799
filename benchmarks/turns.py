"""Times engines fairly.

Each lives in its own process, under any Python. They run in turns, so that a change in the machine's load falls on all
alike, and are paused in between, so that their spinning threads cost the others nothing.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, Self

TURN_SECONDS = 0.25
# The peers report their use over the network without the first three. An installed package has its bytecode cached.
ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "NNCF_CI": "1",
    "PYTHONDONTWRITEBYTECODE": "",
}


class EngineError(Exception):
    pass


class Engine(NamedTuple):
    name: str
    """One that engines.py can load."""
    python: str = sys.executable
    environment: Mapping[str, str] = {}


class Worker:
    """An engine in a child process, which runs only while it is being waited for."""

    def __init__(self, engine: Engine, run: Path, threads: int) -> None:
        self.engine = engine
        command = [engine.python, Path(__file__).with_name("engines.py"), engine.name, run, str(threads)]
        environment = {**os.environ, **ENVIRONMENT, **engine.environment}
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._process.communicate()

    def ask(self, request: str | float) -> Any:
        """`serve` in engines.py lists the requests."""
        self._process.send_signal(signal.SIGCONT)
        try:
            self._process.stdin.write(f"{request}\n".encode())
            self._process.stdin.flush()
            reply = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            raise EngineError(f"{self.engine.name} stopped without an answer") from None
        self._process.send_signal(signal.SIGSTOP)
        return reply


def median_times(workers: Sequence[Worker], rounds: int) -> list[float]:
    times: dict[Worker, list[float]] = {worker: [] for worker in workers}
    for worker in [*workers] * rounds:
        times[worker] += worker.ask(TURN_SECONDS)
    return [median(milliseconds) for milliseconds in times.values()]
