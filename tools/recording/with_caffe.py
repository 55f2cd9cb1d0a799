"""Records a case with BVLC Caffe, whose Python is named by `CAFFE_PYTHON`.

Caffe aborts its process on a bad net, so each run has a process of its own.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from cases import CaffeCase, Recording

RUNNER = Path(__file__).with_name("run_caffe.py")


def record(case: CaffeCase) -> Recording:
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), []
        (folder / "model.prototxt").write_text(case.declared(case.like or case.prototxt))
        for inputs in case.runs:
            np.savez(folder / "inputs.npz", *inputs)
            finished = subprocess.run([os.environ["CAFFE_PYTHON"], RUNNER], cwd=folder, capture_output=True)
            if (finished.returncode != 0) != case.refused:
                raise RuntimeError(finished.stderr.decode() or "Caffe doesn't refuse it")
            runs.append((inputs, [] if case.refused else list(np.load(folder / "outputs.npz").values())))
        (folder / "model.prototxt").write_text(case.declared(case.prototxt))
        return Recording({path.name: path.read_bytes() for path in sorted(folder.glob("model.*"))}, runs)
