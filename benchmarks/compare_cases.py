"""Time Oarlock beside Paddle Inference with oneDNN, or beside OpenCV 4, in the way that turns.py describes.

Each FOLDER holds a model, a case.json that names its `model` and `params` files and its `inputs`, and a run0.npz with
the inputs as in0, in1 and so on, their LoDs as in0_lod0, and the right answers as out0, out1 and so on. A peer
that can't run a model, or gives another answer, is left out of that row.
"""

import argparse
import json
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from turns import EngineError, Inference, Worker, median_times, serve_if_asked

ROUNDS = 4
MEAN_TOLERANCE = 0.02  # Of the largest value. It tells garbage from an answer; exactness is for the tests to check.


def read_case(folder: Path) -> tuple[Path, Path | None, dict[str, tuple[Any, list[list[int]]]]]:
    case, run = json.loads((folder / "case.json").read_text()), np.load(folder / "run0.npz")
    inputs = {
        name: (run[f"in{index}"], [run[key].tolist() for key in sorted(run) if key.startswith(f"in{index}_lod")])
        for index, name in enumerate(case["inputs"])
    }
    return folder / case["model"], case["params"] and folder / case["params"], inputs


def load_oarlock(folder: Path, threads: int) -> Inference:
    import oarlock

    program, weights, inputs = read_case(folder)
    model = oarlock.load(program, weights, threads=threads)
    feed = {name: oarlock.LoDTensor(data, lod) if lod else data for name, (data, lod) in inputs.items()}
    return lambda: list(map(np.asarray, model.run(feed)))


def load_paddle(folder: Path, threads: int) -> Inference:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # It logs pages, and more where it fails.
    os.dup2(2, 1)
    from paddle import inference

    program, weights, inputs = read_case(folder)
    config = inference.Config(str(program), str(weights)) if weights else inference.Config(str(folder))
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    predictor = inference.create_predictor(config)
    feeds = [(predictor.get_input_handle(name), data, lod) for name, (data, lod) in inputs.items()]
    fetches = list(map(predictor.get_output_handle, predictor.get_output_names()))

    def infer() -> list[Any]:
        for handle, data, lod in feeds:
            handle.copy_from_cpu(data)
            if lod:
                handle.set_lod(lod)
        predictor.run()
        return [handle.copy_to_cpu() for handle in fetches]

    return infer


def load_opencv(folder: Path, threads: int) -> Inference:
    import cv2

    program, weights, inputs = read_case(folder)
    outputs = json.loads((folder / "case.json").read_text())["outputs"]
    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromCaffe(str(program), str(weights))
    has_detections = b"DetectionOutput" in program.read_bytes()

    def infer() -> list[Any]:
        for name, (data, _) in inputs.items():
            net.setInput(data, name)
        results = net.forward(outputs)
        return [table[table[..., 2] > 0] for table in results] if has_detections else results  # It pads with zeros.

    return infer


PEERS = {"paddle": load_paddle, "opencv": load_opencv}


def is_right(answer: list[Any], folder: Path) -> bool:
    """Items are compared in sorted order, since detectors rank near ties either way."""
    run = np.load(folder / "run0.npz")
    pairs = [[np.sort(x, None).astype(float) for x in (got, run[f"out{index}"])] for index, got in enumerate(answer)]
    return all(
        got.size == want.size and np.abs(got - want).sum() <= MEAN_TOLERANCE * want.size * np.abs(want).max(initial=1)
        for got, want in pairs
    )


def measure(folder: Path, threads: int, peers: list[tuple[str, str]]) -> list[float | None]:
    """The milliseconds of Oarlock, and then of each peer: an engine, and a Python that has it."""
    with ExitStack() as stack:
        workers: list[Worker | None] = [stack.enter_context(ours := Worker("oarlock", folder, threads))]
        if not is_right(ours.ask("answer"), folder):
            raise SystemExit(f"Oarlock's answer to {folder} is wrong")
        for engine, python in peers:
            workers.append(None)
            with suppress(EngineError):
                worker = stack.enter_context(Worker(engine, folder, threads, python))
                workers[-1] = worker if is_right(worker.ask("answer"), folder) else None
        times = iter(median_times([worker for worker in workers if worker], ROUNDS))
    return [worker and next(times) for worker in workers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    for engine in PEERS:
        parser.add_argument(f"--{engine}", action="append", default=[], metavar="PYTHON", help="one that has it")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    peers = [(engine, python) for engine in PEERS for python in getattr(arguments, engine)]
    print("| Model | Largest input | Oarlock |", *(f"{engine} of {python} |" for engine, python in peers), "Speed |")
    ratios = []
    for folder in arguments.folders:
        ours, *theirs = measure(folder, arguments.threads, peers)
        fastest = min(filter(None, theirs), default=None)
        ratios += [fastest / ours] if fastest else []
        shape = "x".join(map(str, max((data for data, _ in read_case(folder)[2].values()), key=np.size).shape))
        cells = [folder.name, shape, *(f"{ms:.2f}" if ms else "" for ms in (ours, *theirs))]
        print("|", *(f"{cell} |" for cell in [*cells, f"{ratios[-1]:.2f}x" if fastest else ""]), flush=True)
    if ratios:
        print(f"\nAgainst the fastest peer: geometric mean {geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x")


if __name__ == "__main__":
    serve_if_asked({"oarlock": load_oarlock, **PEERS})
    main()
