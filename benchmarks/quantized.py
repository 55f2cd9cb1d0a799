"""Oarlock's int8 beside OpenVINO's. Each side's own tool quantises every layer that it can, from the same samples.

The results stay in the model's folder, as int8-oarlock and int8-nncf. Delete them to have them made again.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from engines import OARLOCK_INT8, ONNX, OPENVINO_INT8
from inputs import calibration_samples, prepare_run
from networks import PROGRAM
from precisions import FLOAT32, compare_precisions
from turns import ENVIRONMENT, Engine

import oarlock
from oarlock.quantizer.samples import split

ENGINES = [Engine("oarlock_int8"), FLOAT32, Engine("openvino_int8")]


def quantize_with_nncf(folder: Path) -> None:
    import nncf
    import openvino

    samples, target = calibration_samples(folder.name), folder / OPENVINO_INT8
    calibrating, _ = split(range(len(samples)))  # Oarlock holds the others out.
    samples = [samples[number] for number in calibrating]
    model = nncf.quantize(openvino.Core().read_model(folder / ONNX), nncf.Dataset(samples), subset_size=len(samples))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:  # So that an interrupted run leaves nothing to be trusted.
        draft = Path(scratch, OPENVINO_INT8)
        draft.parent.mkdir()
        openvino.save_model(model, draft, compress_to_fp16=False)
        draft.parent.replace(target.parent)


def compare_int8(folders: Sequence[Path], thread_counts: Sequence[int]) -> None:
    for folder in folders:
        prepare_run(folder)
        if not (folder / OPENVINO_INT8).exists():  # In a process of its own, whose threads end with it.
            command = [sys.executable, __file__, folder]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        if not (folder / OARLOCK_INT8).exists():
            oarlock.quantize(folder / PROGRAM, calibration_samples(folder.name), folder / OARLOCK_INT8, all_layers=True)
    compare_precisions("Every layer in int8", folders, thread_counts, ENGINES)


if __name__ == "__main__":
    os.environ.update(ENVIRONMENT)
    quantize_with_nncf(Path(sys.argv[1]))
