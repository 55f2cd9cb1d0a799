"""One engine with one case, in a process of its own, which answers requests from turns.py.

A case is a folder. Its case.json names the `model` and `params` files, the `inputs` and the `outputs`. Each of its runs
is an .npz file with the inputs as in0, in1 and so on, their LoDs as in0_lod0, and any right answers as out0, out1 and
so on. Paddle Lite needs Python 3.7, so this file keeps to that version. Each loader imports its own engine.
"""

from __future__ import annotations

import json
import os
import pickle
import sys
import time
from pathlib import Path
from typing import Any, Callable, List

import numpy as np

ONNX = "fixed.onnx"
"""The same model, with the sizes of the case's first run."""
FREE_ONNX = "model.onnx"
"""With its sizes left free, for a run that has an array named `free`."""
OARLOCK_INT8, OPENVINO_INT8 = "int8-oarlock", "int8-nncf/model.xml"
"""The same model, as each one's tool has quantised it."""
LITERT = "model.tflite"
WARM_UP_SECONDS = 0.01

Inference = Callable[[], List[Any]]


class Case:
    def __init__(self, run: Path) -> None:
        self.folder = run.parent
        case, arrays = json.loads((self.folder / "case.json").read_text()), np.load(run)
        self.program, self.outputs = str(self.folder / case["model"]), case["outputs"]
        self.weights = case["params"] and str(self.folder / case["params"])
        self.onnx = self.folder / (FREE_ONNX if "free" in arrays else ONNX)
        self.precision = ""
        """The one that the engine has chosen, if it tells."""
        self.inputs = {name: arrays[f"in{index}"] for index, name in enumerate(case["inputs"])}
        self.lods = {
            name: [arrays[key].tolist() for key in sorted(arrays) if key.startswith(f"in{index}_lod")]
            for index, name in enumerate(case["inputs"])
        }


def load_oarlock(case: Case, threads: int, precision: str = "float32") -> Inference:
    import oarlock

    model = oarlock.load(case.program, case.weights, threads=threads, precision=precision)
    case.inputs.update({name: oarlock.LoDTensor(case.inputs[name], lod) for name, lod in case.lods.items() if lod})
    return lambda: list(map(np.asarray, model.run(case.inputs)))


def load_oarlock_fast(case: Case, threads: int) -> Inference:
    return load_oarlock(case, threads, "fast")


def load_oarlock_int8(case: Case, threads: int) -> Inference:
    case.program, case.weights = str(case.folder / OARLOCK_INT8), None
    return load_oarlock(case, threads)


def load_oarlock_onnx(case: Case, threads: int) -> Inference:
    case.program, case.weights = str(case.folder / FREE_ONNX), None
    return load_oarlock(case, threads)


def load_onnxruntime(case: Case, threads: int) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(case.onnx, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, case.inputs)


def load_openvino(case: Case, threads: int) -> Inference:
    return _on_openvino(case, case.onnx, threads, INFERENCE_PRECISION_HINT="f32")


def load_openvino_default(case: Case, threads: int) -> Inference:
    """It rounds to bf16 where the CPU has that."""
    return _on_openvino(case, case.onnx, threads)


def load_openvino_int8(case: Case, threads: int) -> Inference:
    return _on_openvino(case, case.folder / OPENVINO_INT8, threads)


def _on_openvino(case: Case, path: Path, threads: int, **hints: str) -> Inference:
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, **hints}
    model = openvino.Core().compile_model(path, "CPU", settings)
    case.precision = model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    request = model.create_infer_request()
    return lambda: list(request.infer(case.inputs, share_inputs=True, share_outputs=True).values())


def load_litert(case: Case, threads: int) -> Inference:
    """It runs on XNNPACK. It gets its input with the channels last, which isn't timed."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(case.folder / LITERT), num_threads=threads)
    interpreter.allocate_tensors()
    (feed,), (fetch,), (x,) = interpreter.get_input_details(), interpreter.get_output_details(), case.inputs.values()
    x = x.transpose(0, 2, 3, 1).copy()

    def infer() -> list[Any]:
        interpreter.set_tensor(feed["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(fetch["index"])]

    return infer


def load_paddle(case: Case, threads: int) -> Inference:
    from paddle import inference

    config = inference.Config(case.program, case.weights) if case.weights else inference.Config(str(case.folder))
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    predictor = inference.create_predictor(config)
    feeds = [(predictor.get_input_handle(name), x, case.lods[name]) for name, x in case.inputs.items()]
    fetches = list(map(predictor.get_output_handle, predictor.get_output_names()))

    def infer() -> list[Any]:
        for handle, x, lod in feeds:
            handle.copy_from_cpu(x)
            if lod:
                handle.set_lod(lod)
        predictor.run()
        return [handle.copy_to_cpu() for handle in fetches]

    return infer


def load_lite(case: Case, threads: int) -> Inference:
    from paddlelite import lite

    config = lite.CxxConfig()
    config.set_model_file(case.program)
    config.set_param_file(case.weights)
    config.set_threads(threads)
    config.set_valid_places(
        [lite.Place(x, lite.PrecisionType.FP32) for x in (lite.TargetType.X86, lite.TargetType.Host)]
    )
    predictor = lite.create_paddle_predictor(config)

    def infer() -> list[Any]:
        for index, x in enumerate(case.inputs.values()):
            predictor.get_input(index).from_numpy(x)
        predictor.run()
        return [predictor.get_output(index).numpy().copy() for index in range(len(case.outputs))]

    return infer


def load_opencv(case: Case, threads: int) -> Inference:
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromCaffe(case.program, case.weights)
    has_detections = b"DetectionOutput" in Path(case.program).read_bytes()

    def infer() -> list[Any]:
        for name, x in case.inputs.items():
            net.setInput(x, name)
        results = net.forward(case.outputs)
        return [table[table[..., 2] > 0] for table in results] if has_detections else results  # It pads with zeros.

    return infer


def milliseconds(infer: Inference, seconds: float) -> list[float]:
    """Of each run, for about so long."""
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        infer()
        times.append(1000 * (time.perf_counter() - start))
    return times


def at_new_sizes(infer: Inference, case: Case, whole: Any, images: list[str]) -> tuple[list[list[float]], Any]:
    """The milliseconds of a first and a second run on each corner of the `whole` input, and the last answer."""
    times = []
    for image in images:
        height, width = map(int, image.split("x"))
        case.inputs[next(iter(case.inputs))] = whole[..., :height, :width].copy()
        times.append(milliseconds(infer, 0) + milliseconds(infer, 0))
    return times, infer()[0]


def peak_megabytes() -> float:
    """`getrusage` would count the parent's memory at the fork."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def serve(engine: str, run: str, threads: str) -> None:
    """A request is "answer", "start" (the seconds until then), "precision", or "memory" (its peak in MB).

    It can also be a turn's seconds, or image sizes, such as "48x200 48x310", for `at_new_sizes`.
    """
    replies = os.fdopen(os.dup(1), "wb")
    # What an engine prints stays out of the replies. Paddle's log pages, and more where they fail.
    os.dup2(os.open(os.devnull, os.O_WRONLY) if engine in ("paddle", "lite", "litert") else 2, 2)
    os.dup2(2, 1)
    case, start = Case(Path(run)), time.perf_counter()
    infer = globals()[f"load_{engine}"](case, int(threads))
    facts = {"answer": infer(), "start": time.perf_counter() - start, "precision": case.precision}
    whole = next(iter(case.inputs.values()))
    for request in map(str.strip, sys.stdin):
        if request == "memory":
            facts[request] = peak_megabytes()
        reply = facts.get(request)
        if reply is None:
            milliseconds(infer, WARM_UP_SECONDS)
            is_sizes = "x" in request
            reply = (
                at_new_sizes(infer, case, whole, request.split()) if is_sizes else milliseconds(infer, float(request))
            )
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
