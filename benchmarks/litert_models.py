"""Converts the benchmark's models for LiteRT, with the onnx2tf that stands beside a Python."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from engines import LITERT, ONNX
from inputs import prepare_run
from turns import ENVIRONMENT

SAMPLES = "calibration_image_sample_data_20x128x128x3_float32.npy"
"""onnx2tf downloads this unless its folder has it. It only checks shapes with it."""


def convert_for_litert(folders: Sequence[Path], python: str) -> None:
    programs = Path(python).absolute().parent
    environment = {**os.environ, **ENVIRONMENT, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    for folder in (x for x in folders if not (x / LITERT).exists()):
        prepare_run(folder)
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            np.save(scratch / SAMPLES, np.random.default_rng(0).random((20, 128, 128, 3), np.float32))
            shutil.copyfile(folder / ONNX, scratch / "model.onnx")
            command = [programs / "onnx2tf", "-i", "model.onnx", "-o", ".", "--non_verbose"]
            if subprocess.run(command, cwd=scratch, env=environment, capture_output=True).returncode:
                print(f"{folder.name}: onnx2tf can't convert it")
            else:
                shutil.copyfile(scratch / "model_float32.tflite", folder / LITERT)
