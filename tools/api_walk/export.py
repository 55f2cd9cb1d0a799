"""Exports and runs the calls that the cache lacks. It runs in the Python that has Paddle, and `walk.py` starts it.

A call's folder gets the model and `answers.npz`, or else `failure.txt`.
"""

from __future__ import annotations

import ast
import importlib
import json
import os
import re
import runpy
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import paddle
from calls import Call, read_table

SECONDS_A_CALL = 120
MODULE = """
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.vision import ops as vision

class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.layers = nn.LayerList([{layers}])

    def forward(self, {inputs}):
        return {body}
"""


class LayerHoister(ast.NodeTransformer):
    """A layer's weights must be made before the export begins."""

    def __init__(self) -> None:
        self.layers: list[str] = []

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not re.fullmatch(r"[\w.]+\.(?!BeamSearchDecoder)[A-Z]\w*", ast.unparse(node.func)):
            return self.generic_visit(node)
        self.layers.append(ast.unparse(node))
        return ast.parse(f"self.layers[{len(self.layers) - 1}]", mode="eval").body


def export(call: Call, folder: Path, free_batch: bool) -> list[np.ndarray]:
    hoister = LayerHoister()
    body = ast.unparse(hoister.visit(ast.parse(call.source)))
    module = folder / "net.py"  # Paddle reads a function's source from its file.
    module.write_text(MODULE.format(layers=", ".join(hoister.layers), inputs=", ".join(call.inputs), body=body))
    specs = [
        paddle.static.InputSpec([None, *x.shape[1:]] if free_batch and x.ndim else x.shape, x.dtype.name, name)
        for name, x in call.inputs.items()
    ]
    paddle.disable_static()
    paddle.seed(1)
    net = runpy.run_path(str(module))["Net"]()
    net.eval()
    paddle.jit.save(paddle.jit.to_static(net, specs, full_graph=True), str(folder / "model"))
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, feeds, fetches = paddle.static.load_inference_model(str(folder / "model"), executor)
        if not fetches:
            raise ValueError("the export has no outputs")
        feed = {name: call.inputs[name] for name in feeds}
        return [np.array(x) for x in executor.run(program, feed=feed, fetch_list=fetches, return_numpy=False)]


def record(call: Call, folder: Path) -> None:
    """The first axis is left free, as in most exports, unless Paddle fails on that."""
    for free_batch in (True, False):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "failure.txt").write_text("Paddle crashed")
        signal.alarm(SECONDS_A_CALL)
        try:
            np.savez(folder / "answers.npz", *export(call, folder, free_batch))
        except Exception as error:
            (folder / "failure.txt").write_text(f"{type(error).__name__}: {' '.join(str(error).split())[-300:]}")
        else:
            (folder / "failure.txt").unlink()
            return


def main(cache: Path, pattern: str, namespaces: list[str]) -> None:
    public = {}
    for namespace in namespaces:
        module = importlib.import_module(namespace)
        public[namespace] = sorted({name for name in module.__all__ if callable(getattr(module, name, None))})
    listing = cache / "public.json"
    listing.write_text(json.dumps((json.loads(listing.read_text()) if listing.exists() else {}) | public))
    calls = [call for name in namespaces for call in read_table(name).calls if re.search(pattern, call.source)]
    # A child works until it is done or crashes, and the next goes on after it without importing Paddle again.
    while left := {call.key: call for call in calls if not (cache / call.key).exists()}:
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        try:
            for key, call in left.items():
                record(call, cache / key)
        finally:
            os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
