"""Time Oarlock beside ONNX Runtime and OpenVINO, on the models that export_models.py wrote to OUT.

Every engine gets the same model, input and thread count, in fp32, and must give the same answer. turns.py describes
the timing.
"""

import argparse
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from networks import NETWORKS, ONNX, PROGRAM, PUBLISHED, WEIGHTS
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from rich.console import Console
from rich.table import Table
from turns import Inference, Worker, median_times, serve_if_asked

# Both peers report their use over the network unless these are set before they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")

ROUNDS = 10
TOLERANCE = 1e-3  # of the answer's largest value

Array = NDArray[np.float32]


class Case(NamedTuple):
    folder: Path
    threads: int


def make_input(model: str) -> Array:
    """Text for the OCR models, which answer noise with nothing, and seeded noise for the others."""
    shape = NETWORKS[model].shape
    if model not in PUBLISHED:
        return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    picture = Image.new("RGB", (shape[3], shape[2]), "white")
    for top in range(4, picture.height, 80):
        ImageDraw.Draw(picture).text((8 + top // 2, top), "Row 42 boats home", fill="black", font_size=32)
    return np.ascontiguousarray(np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 127.5 - 1)


# Each loader imports its own engine, so that no process holds another engine's thread pool.


def load_oarlock(folder: Path, threads: int) -> Inference:
    import oarlock

    image = make_input(folder.name)
    model = oarlock.load(folder / PROGRAM, folder / WEIGHTS, threads=threads)
    return lambda: model.run(image)[0]


def load_onnxruntime(folder: Path, threads: int) -> Inference:
    import onnx
    import onnxruntime
    from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

    image = make_input(folder.name)
    model = onnx.load(folder / ONNX)
    name = model.graph.input[0].name
    make_input_shape_fixed(model.graph, name, image.shape)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {name: image})[0]


def load_openvino(folder: Path, threads: int) -> Inference:
    import openvino

    image = make_input(folder.name)
    core = openvino.Core()
    model = core.read_model(folder / ONNX)
    model.reshape(list(image.shape))
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # the default is bf16 where the CPU has it
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(image, share_inputs=True)[0]


# Keyed by the name of the engine's package.
LOADERS = {"oarlock": load_oarlock, "onnxruntime": load_onnxruntime, "openvino": load_openvino}


def check_answers(case: Case, answers: dict[str, Array]) -> None:
    *others, reference = answers
    where = f"{case.folder.name}, threads={case.threads}"
    allowed = TOLERANCE * np.abs(answers[reference]).max()
    if not np.ptp(answers[reference]) > allowed:
        raise SystemExit(f"{where}: the answer of {reference} is flat or not finite, so it proves nothing")
    for other in others:
        message = f"{where}: {other} disagrees with {reference}"
        np.testing.assert_allclose(answers[other], answers[reference], 0, allowed, err_msg=message, strict=True)


def measure(case: Case, engines: Sequence[str]) -> list[float]:
    """The median milliseconds of each engine."""
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(engine, *case)) for engine in engines]
        check_answers(case, {worker.engine: worker.ask("answer") for worker in workers})
        return median_times(workers, ROUNDS)


def cpu_name() -> str:
    import openvino

    return openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()


def tabulate(results: dict[Case, list[float]], engines: Sequence[str]) -> Table:
    subject, *peers = engines
    versions = ", ".join(f"{engine} {version(engine)}" for engine in engines)
    table = Table(title=f"{cpu_name()}, fp32", caption=f"Medians. Above 1.00x, {subject} is faster.\n{versions}")
    table.add_column("model", no_wrap=True)
    for heading in ["threads", *(f"{engine}\nms" for engine in engines), *(f"speed vs\n{peer}" for peer in peers)]:
        table.add_column(heading, justify="right", no_wrap=True)

    def speed_ratios(rows: Sequence[list[float]]) -> list[str]:
        return [f"{geometric_mean(row[peer] / row[0] for row in rows):.2f}x" for peer in range(1, len(engines))]

    def add_mean(threads: str, rows: Sequence[list[float]]) -> None:
        blanks = [""] * len(engines)
        table.add_row("geomean", threads, *blanks, *speed_ratios(rows), style="bold", end_section=True)

    for threads in sorted({case.threads for case in results}):
        rows = {case.folder.name: row for case, row in results.items() if case.threads == threads}
        for model, row in rows.items():
            table.add_row(model, str(threads), *(f"{ms:.2f}" for ms in row), *speed_ratios([row]))
        add_mean(str(threads), list(rows.values()))
    add_mean("all", list(results.values()))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--group", choices={network.group for network in NETWORKS.values()}, default="headline")
    parser.add_argument("--match", type=re.compile, default="", metavar="REGEX", help="only models with such a name")
    parser.add_argument(
        "--engines", nargs="+", choices=LOADERS, default=list(LOADERS), help="the first is compared with the others"
    )
    arguments = parser.parse_args()
    if min(arguments.threads) < 1:
        parser.error("--threads must be at least 1")
    names = [name for name, network in NETWORKS.items() if network.group == arguments.group]
    folders = [arguments.out / name for name in filter(arguments.match.search, names)]
    folders = [folder for folder in folders if (folder / ONNX).exists()]
    if not folders:
        parser.error(f"no matching models in {arguments.out}; export_models.py writes them")

    results = {}
    for case in [Case(folder, threads) for threads in arguments.threads for folder in folders]:
        print(f"timing {case.folder.name}, threads={case.threads}", flush=True)
        results[case] = measure(case, arguments.engines)
    table = tabulate(results, arguments.engines)
    Console(width=120).print(table)


if __name__ == "__main__":
    serve_if_asked(LOADERS)
    main()
