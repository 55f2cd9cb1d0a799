"""Trained ONNX models, from the folder that OARLOCK_TEST_ONNX_MODELS names. benchmarks/onnx_models.py gathers them."""

import os
from pathlib import Path

import numpy as np
import pytest
from graphs import left_to_numpy
from recordings import assert_close

import oarlock
from oarlock import ops
from oarlock.compiler import compile_graph
from oarlock.frontends import import_model
from oarlock.jit import choose_target

FOLDER = os.environ.get("OARLOCK_TEST_ONNX_MODELS")
MODELS = sorted(Path(FOLDER).glob("*/model.onnx")) if FOLDER else []

pytestmark = [pytest.mark.trained, pytest.mark.parametrize("path", MODELS, ids=lambda path: path.parent.name)]


def test_the_answers_are_onnx_runtimes_at_two_sizes(path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    model, session = oarlock.load(path), onnxruntime.InferenceSession(path)
    for name in ("run0.npz", "run1.npz"):
        with np.load(path.with_name(name)) as run:
            inputs = dict(run)
        for got, want in zip(model.run(inputs), session.run(None, inputs), strict=True):
            assert np.ptp(want) > 0.1
            assert_close(got, want, rtol=0, atol=1e-3 * np.abs(want).max())


def test_numpy_only_draws_the_noise(path):
    program = compile_graph(import_model(path, None).graph, choose_target())
    assert {type(op) for op in left_to_numpy(program)} <= {ops.Noise}
