"""How soon the `model.py` of a shared library gives its first result. Run alone, it takes the models' folders."""

import json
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


def module_starts(folders: Sequence[Path]) -> None:
    print_heading(
        "model.py after importing NumPy, in ms", "Model", "First result", "A later run", "Start, beyond a run"
    )
    with tempfile.TemporaryDirectory() as out:
        for folder in folders:
            command = [sys.executable, "-m", "oarlock", "export", folder, "--dynamic", "--shared", "-o", out]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            np.save(Path(out, "in.npy"), make_input(folder.name, NETWORKS[folder.name].shape))
            # Without bytecode, as on a host whose disk can't be written.
            laps = [json.loads(subprocess.check_output([sys.executable, "-Bc", START], cwd=out)) for _ in range(ROUNDS)]
            first, later = map(median, zip(*laps, strict=True))
            print_row([f"`{folder.name}`", first, later, f"{median(a - b for a, b in laps):.0f}"])


if __name__ == "__main__":
    module_starts([*map(Path, sys.argv[1:])])
