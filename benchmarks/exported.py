"""Exported models: their sizes for each target, and their speed and start-up beside `model.run`."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from inputs import make_input, prepare_run
from networks import NETWORKS
from tables import print_heading, print_row, times
from turns import TURN_SECONDS, Engine, Worker

from oarlock.frontends import Selection, import_model

TARGETS = ("x86_64-linux-gnu", "aarch64-linux-gnu", "arm-linux-gnueabihf")
KINDS = {"fixed": [], "dynamic": ["--dynamic"]}
ROUNDS = 9


def shape_of(folder: Path) -> str:
    return ",".join(map(str, NETWORKS[folder.name].shape))


def export(folder: Path, out: Path, *options: str) -> dict[str, Any]:
    """At the benchmark's size, unless it is `--dynamic`."""
    sizes = [] if "--dynamic" in options else ["--shape", shape_of(folder)]
    command = [sys.executable, "-m", "oarlock", "export", folder, *sizes, "-o", out, "--json", *options]
    return dict(json.loads(subprocess.check_output(command)))


def sizes(folders: Sequence[Path], out: Path) -> None:
    def size_of(folder: Path, file: str, target: str, *options: str) -> int:
        return int(export(folder, out, "--target", target, *options)["files"][str(out / file)])

    print_heading("The object, for one size and for any", "Model", *TARGETS)
    for folder in folders:
        pairs = ([size_of(folder, "model.o", target, *flags) for flags in KINDS.values()] for target in TARGETS)
        print_row([f"`{folder.name}`", *(f"{fixed / 1e3:.0f}, {free / 1e3:.0f} KB" for fixed, free in pairs)])
    print_heading("On AArch64", "Model", "Own weights", "Exported", "`--half-weights`", "Arena for one size")
    for folder in folders:
        own = import_model(folder, None, Selection()).weight_bytes
        stored = (size_of(folder, "model.weights", TARGETS[1], "--dynamic", *x) for x in ([], ["--half-weights"]))
        arena = export(folder, out, "--target", TARGETS[1])["arena_bytes"]
        print_row(
            [f"`{folder.name}`", f"{own / 1e6:.1f} MB", *(times(x / own) for x in stored), f"{arena / 1e6:.1f} MB"]
        )


def speeds(folders: Sequence[Path], out: Path, thread_counts: Sequence[int]) -> None:
    def run(kind: str, threads: int, runs: int) -> str:
        files = out / kind / "model.weights", out / "in.bin", out / "out.bin"
        command = [out / kind / "run", f"-t{threads}", f"-r{runs}", f"-d{shape_of(folder)}", *files]
        return subprocess.check_output(command, text=True)

    def lap(worker: Worker, threads: int) -> list[float]:
        loaded = worker.ask(TURN_SECONDS)
        exported = [float(re.findall(r"median: (\S+)", run(kind, threads, len(loaded)))[0]) for kind in KINDS]
        start = time.perf_counter()
        run("dynamic", threads, 0)
        beyond = 1000 * (time.perf_counter() - start) - exported[-1]
        return [median(loaded), *(median(loaded) / x for x in exported), beyond]

    columns = "Model", "Threads", "model.run", "Speed at one size", "Speed with `--dynamic`", "Start, beyond a run"
    print_heading("With --cpu host, in ms", *columns)
    for folder in folders:
        for kind, flags in KINDS.items():
            export(folder, place := out / kind, "--cpu", "host", *flags)
            subprocess.run(["cc", place / "main.c", place / "model.o", "-pthread", "-o", place / "run"], check=True)
        make_input(folder.name, NETWORKS[folder.name].shape).tofile(out / "in.bin")
        for threads in thread_counts:
            with Worker(Engine("oarlock"), prepare_run(folder), threads) as worker:
                laps = [lap(worker, threads) for _ in range(ROUNDS)]
            loaded, *ratios, start = map(median, zip(*laps, strict=True))
            print_row([f"`{folder.name}`", str(threads), loaded, *map(times, ratios), f"{start:.0f}"])


def exported(folders: Sequence[Path], thread_counts: Sequence[int]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sizes(folders, Path(scratch))
        speeds(folders, Path(scratch), thread_counts)
