"""ONNX files: trained models beside ONNX Runtime, and the benchmark's models beside their own Paddle files."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from inputs import prepare_run
from networks import ONNX
from speed import Speeds, measure
from tables import print_heading, print_row, summary, times
from turns import Engine

TIMED = "run0.npz"
FEW_ROUNDS = 4


def as_case(folder: Path, scratch: Path) -> Path:
    """The run of a case, as engines.py describes it, for a model that onnx_models.py gathered."""
    inputs = np.load(folder / TIMED)
    (scratch / ONNX).symlink_to((folder / ONNX).resolve())
    case = {"model": ONNX, "params": None, "inputs": list(inputs), "outputs": []}
    (scratch / "case.json").write_text(json.dumps(case))
    np.savez(scratch / TIMED, free=True, **{f"in{index}": x for index, x in enumerate(inputs.values())})
    return scratch / TIMED


def beside_onnx_runtime(folders: Sequence[Path], thread_counts: Sequence[int]) -> None:
    print_heading("Trained ONNX models, in ms", "Model", "Threads", "oarlock", "onnxruntime", "Speed")
    speeds: Speeds = {}
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            run = as_case(folder, Path(scratch))
            for threads in thread_counts:
                ours, theirs = measure(run, threads, [Engine("oarlock"), Engine("onnxruntime")], ())
                speeds[folder.name, threads] = theirs / ours
                print_row([f"`{folder.name}`", str(threads), ours, theirs, times(theirs / ours)])
    print(f"\nAgainst ONNX Runtime: {summary(speeds)}")


def beside_paddle_files(folders: Sequence[Path], threads: int) -> None:
    print_heading("From paddle2onnx's file and from Paddle's, in ms", "Model", "Threads", "ONNX", "Paddle", "Speed")
    speeds: Speeds = {}
    for folder in folders:
        engines = [Engine("oarlock_onnx"), Engine("oarlock")]
        from_onnx, from_paddle = measure(prepare_run(folder), threads, engines, (), FEW_ROUNDS)
        speeds[folder.name, threads] = from_paddle / from_onnx
        print_row([f"`{folder.name}`", str(threads), from_onnx, from_paddle, times(from_paddle / from_onnx)])
    print(f"\nAgainst Paddle's file: {summary(speeds)}")
