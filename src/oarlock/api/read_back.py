"""Runs what has been written, with whatever is installed."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oarlock.api.model import Model, prepare
from oarlock.api.sample import Sample
from oarlock.frontends import ImportedModel, import_model
from oarlock.runtime.cores import usable_cores
from oarlock.saving import draft_folder

_WORTH_COMPILING = 2**24
"""Bytes of weights."""
_OLDEST_SOUND_ONNX_REFERENCE = (1, 24)
_MOST_ITEMS_FOR_ONNX_REFERENCE = 2**16
"""Of the inputs. It pools in Python loops."""

_RUN_PADDLE_CODE = """
import runpy, sys, numpy, paddle
folder, scratch = sys.argv[1:]
net = runpy.run_path(folder + "/model.py")["Net"]()
net.set_state_dict(paddle.load(folder + "/model.pdparams"))
net.eval()
with paddle.no_grad():
    results = net(*map(paddle.to_tensor, numpy.load(scratch + "/inputs.npz").values()))
results = results if isinstance(results, (list, tuple)) else [results]
numpy.savez(scratch + "/outputs.npz", *(result.numpy() for result in results))
"""


class LoadedResult(NamedTuple):
    name: str
    run: Callable[[Sample], Sequence[ArrayLike]]


class UnreadableError(Exception):
    """Nothing that is installed can run the result. That says nothing against it."""


def read(format: str, path: Path) -> LoadedResult:
    return {"onnx": _read_onnx, "paddle-code": _read_paddle_code}.get(format, _read_with_oarlock)(path)


def prepare_for_few_runs(model: ImportedModel) -> Model:
    return prepare(model, "native" if model.weight_bytes > _WORTH_COMPILING else "reference")


def _read_with_oarlock(path: Path) -> LoadedResult:
    result = import_model(path, None)
    model = prepare_for_few_runs(result)

    def run(sample: Sample) -> Sequence[ArrayLike]:
        """An input whose LoD nothing reads may have lost it."""
        return model.run(
            *(x if port.lod_levels else np.asarray(x) for port, x in zip(result.inputs, sample, strict=True))
        )

    return LoadedResult("Oarlock", run)


def _read_onnx(path: Path) -> LoadedResult:
    import onnx

    contents = path.read_bytes()
    onnx.checker.check_model(contents, full_check=True)
    if not find_spec("onnxruntime"):
        return _read_with_onnx_reference(contents)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or it would report its use over the network.
    import onnxruntime

    if onnxruntime.__name__.startswith("oarlock."):  # The drop-in would repeat Oarlock's own reading of the format.
        return _read_with_onnx_reference(contents)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    options.log_severity_level = 4  # Its errors are raised as well.
    session = onnxruntime.InferenceSession(contents, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return LoadedResult(
        f"ONNX Runtime {onnxruntime.__version__}", lambda sample: session.run(None, _feeds(names, sample))
    )


def _read_with_onnx_reference(contents: bytes) -> LoadedResult:
    import onnx
    from onnx.reference import ReferenceEvaluator

    if tuple(map(int, onnx.__version__.split(".")[:2])) < _OLDEST_SOUND_ONNX_REFERENCE:
        raise UnreadableError(f"the reference evaluator of onnx {onnx.__version__} has faults. Install onnxruntime")
    # It still ignores the lengths of sequences, and mixes up the groups of a transposed convolution.
    for node in onnx.load_from_string(contents).graph.node:
        is_grouped = any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
        if node.op_type in ("RNN", "GRU", "LSTM") or (node.op_type == "ConvTranspose" and is_grouped):
            raise UnreadableError(f"onnx's reference evaluator gets {node.op_type} wrong. Install onnxruntime")

    def run(sample: Sample) -> Sequence[ArrayLike]:
        if sum(map(np.size, sample)) > _MOST_ITEMS_FOR_ONNX_REFERENCE:
            raise UnreadableError("it is too large for onnx's reference evaluator. Install onnxruntime")
        try:
            evaluator = ReferenceEvaluator(contents)
            with np.errstate(all="ignore"):
                return list(evaluator.run(None, _feeds(evaluator.input_names, sample)))
        except Exception:
            raise UnreadableError("onnx's reference evaluator can't run it. Install onnxruntime") from None

    return LoadedResult("onnx's reference evaluator", run)


def _feeds(names: Sequence[str], sample: Sample) -> dict[str, np.ndarray]:
    return dict(zip(names, map(np.asarray, sample), strict=True))


def _read_paddle_code(folder: Path) -> LoadedResult:
    """In a process of its own, since importing Paddle changes this one's signal handlers and protobuf."""
    releases = [metadata.version(package) for package in metadata.packages_distributions().get("paddle", [])]
    if not releases or releases[0].startswith(("1.", "2.")):
        raise UnreadableError("only Paddle 3 can run it, and that isn't installed")

    def run(sample: Sample) -> Sequence[ArrayLike]:
        with draft_folder(folder.parent) as scratch:
            np.savez(f"{scratch}/inputs.npz", *sample)
            done = subprocess.run([sys.executable, "-P", "-c", _RUN_PADDLE_CODE, folder, scratch], capture_output=True)
            if done.returncode:
                raise RuntimeError(done.stderr.decode(errors="replace").strip()[-500:])
            with np.load(f"{scratch}/outputs.npz") as outputs:
                return list(outputs.values())

    return LoadedResult(f"Paddle {releases[0]}", run)
