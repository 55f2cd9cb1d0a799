"""Published models, from the folder of cases that OARLOCK_TEST_CASES names."""

import os
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock.runtime.interpreter import NumpyTask

pytestmark = pytest.mark.shared


@pytest.mark.parametrize("name", ["ppocr_v4_det", "ppocr_v4_rec", "ppocr_v2_cls", "ppocr_v3_det"])
def test_no_activation_of_an_ocr_model_passes_through_numpy(name, isa, monkeypatch):
    folder = Path(os.environ["OARLOCK_TEST_CASES"], "paddle_models", name)
    model = oarlock.load(folder)
    monkeypatch.setattr(NumpyTask, "run", None)
    for path in folder.glob("run*.npz"):
        with np.load(path) as run:
            np.testing.assert_allclose(model.run(run["in0"])[0], run["out0"], rtol=0, atol=1e-3, strict=True)
