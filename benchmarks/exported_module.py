"""How soon the `model.py` of a shared library gives its first result. Run alone, it takes the models' folders."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
from inputs import make_input
from networks import NETWORKS
from tables import print_heading, print_row

ROUNDS = 9
START = """
import time
import numpy as np
x = np.load("in.npy")
times = [time.perf_counter()]
import model
loaded = model.load()
for run in range(6):
    loaded.run(x)
    times.append(time.perf_counter())
print([1000 * (times[1] - times[0]), 1000 * sorted(np.diff(times[1:]).tolist())[2]])
"""


def starts(folder: str, **settings: str) -> list[list[float]]:
    command = [sys.executable, "-Bc", START]  # Without bytecode, as on a host whose disk can't be written.
    return [json.loads(subprocess.check_output(command, cwd=folder, env=os.environ | settings)) for _ in range(ROUNDS)]


def module_starts(folders: Sequence[Path]) -> None:
    columns = "First result", "A later run", "Start, beyond a run", "With OPENBLAS_NUM_THREADS=1"
    print_heading("model.py after importing NumPy, in ms", "Model", *columns)
    with tempfile.TemporaryDirectory() as out:
        for folder in folders:
            command = [sys.executable, "-m", "oarlock", "export", folder, "--dynamic", "--shared", "-o", out]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            np.save(Path(out, "in.npy"), make_input(folder.name, NETWORKS[folder.name].shape))
            plain, quiet = starts(out), starts(out, OPENBLAS_NUM_THREADS="1")
            beyond = [f"{median(first - later for first, later in laps):.0f}" for laps in (plain, quiet)]
            print_row([f"`{folder.name}`", *map(median, zip(*plain, strict=True)), *beyond])


if __name__ == "__main__":
    module_starts([*map(Path, sys.argv[1:])])
