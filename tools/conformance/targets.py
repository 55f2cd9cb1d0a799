"""The real programs that run converted models, and the conversions that each is given."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from runners.serving import load_tensors, save_tensors

RUNNERS = Path(__file__).parent / "runners"
TRUNCATED_PIXELS = "images.paddle1:bilinear_interp_bytes"
"""It cuts interpolated pixels to bytes, so the last bit of a float decides between 192 and 193."""
CORRELATED_NOISE = ("distributions.paddle2:two_draws_differ", "distributions.paddle3:two_draws_differ")
"""In OpenVINO, the difference of two normal draws has too large a variance."""


@dataclass(frozen=True)
class Suite:
    to: str
    output: str
    runner: str
    environments: tuple[str, ...]
    """Each has a file in `requirements/`."""
    options: dict = field(default_factory=dict)
    keeps_lod: bool = False
    takes_empty_inputs: bool = True
    largest_integer: int = 2**64
    may_reject: bool = False
    """Its target raises errors on some right files. Another suite watches what is refused."""
    saves: str | None = None
    """A folder in the output where the runner saves the model again. Oarlock must give the same answers from it."""
    own_cases: str = ""
    """A regular expression for those of the project's own cases that a slow suite takes."""
    left_out: tuple[str, ...] = ()
    takes_node_tests: bool = False


SAVED_AGAIN = {"saves": "saved", "may_reject": True, "own_cases": r"detection.paddle2|caffe_forks|caffe.caffe:Pooling"}
SUITES = {
    "paddle": Suite("paddle", "model", "run_paddle.py", ("paddle2", "paddle3"), keeps_lod=True, takes_node_tests=True),
    "paddle-code": Suite("paddle-code", "model", "run_paddle_code.py", ("paddle3",), takes_node_tests=True),
    "saved-code-2": Suite("paddle-code", "model", "run_saved_code.py", ("paddle2",), **SAVED_AGAIN),
    "saved-code-3": Suite("paddle-code", "model", "run_saved_code.py", ("paddle3",), **SAVED_AGAIN),
    "onnx": Suite("onnx", "model.onnx", "run_onnx.py", ("onnx",), takes_node_tests=True),
    "onnx-11": Suite("onnx", "model.onnx", "run_onnx.py", ("onnx",), {"opset": 11}),
    "onnx-21": Suite("onnx", "model.onnx", "run_onnx.py", ("onnx",), {"opset": 21}),
    "openvino": Suite(
        "onnx",
        "model.onnx",
        "run_openvino.py",
        ("openvino",),
        largest_integer=2**31,
        may_reject=True,
        left_out=CORRELATED_NOISE,
    ),
    "opencv": Suite("onnx", "model.onnx", "run_opencv.py", ("opencv",), may_reject=True, left_out=(TRUNCATED_PIXELS,)),
    "nb": Suite("nb", "model.nb", "run_lite.py", ("lite",), takes_empty_inputs=False, takes_node_tests=True),
}


class TargetError(Exception):
    pass


class Target:
    """A runner's process, which serves case after case. It is started again after a crash."""

    def __init__(self, python, runner, log):
        self._command, self._log, self._process = [python, RUNNERS / runner], log, None

    def run(self, model, feeds, scratch):
        """The model's input names, its output names, and its outputs for each of `feeds`."""
        runs = [(f"{scratch}/in{index}.npz", f"{scratch}/out{index}.npz") for index in range(len(feeds))]
        for (path, _), tensors in zip(runs, feeds, strict=True):
            save_tensors(path, tensors)
        reply = self._ask({"model": str(model), "runs": runs})
        if "error" in reply:
            raise TargetError(reply["error"])
        return reply["inputs"], reply["outputs"], [load_tensors(path) for _, path in runs]

    def _ask(self, job):
        pipe = subprocess.PIPE
        self._process = self._process or subprocess.Popen(
            self._command, stdin=pipe, stdout=pipe, stderr=self._log, text=True
        )
        print(json.dumps(job), file=self._process.stdin, flush=True)
        if line := self._process.stdout.readline():
            return json.loads(line)
        return {"error": f"the process ended with status {self.close()}: see {self._log.name}"}

    def close(self):
        process, self._process = self._process, None
        if process:
            process.communicate()
        return process and process.returncode
