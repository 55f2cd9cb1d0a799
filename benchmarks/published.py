"""Published quantised models, beside their float forms. Each is a recorded case, as engines.py describes it."""

import json
import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from precisions import ERRORS, FLOAT32, describe_error
from speed import ROUNDS, Speeds
from tables import print_heading, print_row, summary, times
from turns import Worker, median_times


class Quantized(NamedTuple):
    shape: tuple[int, ...]
    """Of the input that is timed."""
    float_form: str = ""


MODELS = {
    "ppocr_v3_det_slim": Quantized((1, 3, 640, 640), "ppocr_v3_det"),
    "ppocr_v2_cls_slim": Quantized((1, 3, 48, 192), "ppocr_v2_cls"),
    "nb_ppocr_v2_cls_int8": Quantized((1, 3, 48, 192), "ppocr_v2_cls"),
    "nb_ppocr_v2_det_int8": Quantized((1, 3, 640, 640)),
    "nb_ppocr_v2_rec_int8": Quantized((1, 3, 32, 320)),
}
RECORDED = "run0.npz"


def recorded_error(folder: Path) -> str:
    got, want = [], []
    for run in sorted(folder.glob("run*.npz")):
        with Worker(FLOAT32, run, 1) as worker:
            got.append(worker.ask("answer")[0].ravel())
        want.append(np.load(run)["out0"].ravel())
    return describe_error(np.concatenate(got), np.concatenate(want))


def at_shape(folder: Path, shape: tuple[int, ...], scratch: Path) -> Path:
    """A run of the case on its recorded input, repeated or cut to the shape. The case's folder may be read-only."""
    case, x = json.loads((folder / "case.json").read_text()), np.load(folder / RECORDED)["in0"]
    case |= {key: str((folder / case[key]).resolve()) for key in ("model", "params") if case[key]}
    (run := scratch / folder.name / "run.npz").parent.mkdir(exist_ok=True)
    run.with_name("case.json").write_text(json.dumps(case))
    np.savez(run, in0=x[np.ix_(*(np.arange(size) % have for size, have in zip(shape, x.shape, strict=True)))])
    return run


def measure(folders: Sequence[Path], shape: tuple[int, ...], threads: int) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        workers = [stack.enter_context(Worker(FLOAT32, at_shape(x, shape, Path(scratch)), threads)) for x in folders]
        for worker in workers:
            worker.ask("start")
        return median_times(workers, ROUNDS)


def published(models: Path, match: re.Pattern[str], thread_counts: Sequence[int]) -> None:
    def is_recorded(name: str) -> bool:
        return bool(name) and (models / name / RECORDED).exists()

    if not (names := [name for name in MODELS if match.search(name) and is_recorded(name)]):
        return
    title = f"Published quantised models, in ms. {ERRORS}, in the recorded runs"
    print_heading(title, "Model", "Input", "Threads", "Quantised", "Error", "Float", "Error", "Speed")
    speeds: Speeds = {}
    for name in names:
        shape, float_form = MODELS[name]
        folders = [models / x for x in (name, float_form) if is_recorded(x)]
        errors = list(map(recorded_error, folders))
        for threads in thread_counts:
            ours, *floats = measure(folders, shape, threads)
            beside = ["", "", ""]
            if floats:
                speeds[name, threads] = floats[0] / ours
                beside = [floats[0], errors[1], times(speeds[name, threads])]
            print_row([f"`{name}`", "x".join(map(str, shape)), str(threads), ours, errors[0], *beside])
    if speeds:
        print(f"\nAgainst the float model: {summary(speeds)}")
