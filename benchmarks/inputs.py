"""Makes a case, as engines.py describes it, of a model that export_models.py wrote."""

import json
from pathlib import Path

import engines
import numpy as np
import onnx
from networks import NETWORKS, ONNX, PROGRAM, PUBLISHED, WEIGHTS
from numpy.typing import NDArray
from PIL import Image, ImageDraw

LINES = (
    "Row 42 boats home",
    "Total due: $1,365.90",
    "QUAY 7, West Pier",
    "six jugs of fizzy milk",
    "Keep off (wet paint)!",
)
"""The first is timed, and the others calibrate."""


def make_input(model: str, shape: tuple[int, ...], seed: int = 0) -> NDArray[np.float32]:
    """Text for the OCR models, which answer noise with nothing, and seeded noise for the others."""
    if model not in PUBLISHED:
        return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)
    picture = Image.new("RGB", (shape[3], shape[2]), "white")
    for top in range(4, picture.height, 80):
        ImageDraw.Draw(picture).text((8 + top // 2, top), LINES[seed], fill="black", font_size=32)
    return np.broadcast_to(np.asarray(picture, np.float32).transpose(2, 0, 1) / 127.5 - 1, shape).copy()


def calibration_samples(model: str) -> list[NDArray[np.float32]]:
    return [make_input(model, NETWORKS[model].shape, seed) for seed in range(1, len(LINES))]


def prepare_run(folder: Path, shape: tuple[int, ...] | None = None, *, free: bool = False) -> Path:
    """By default, at the benchmark's size. With `free`, the peers get a model that takes any."""
    usual = NETWORKS[folder.name].shape
    if not (folder / "case.json").exists():
        model = onnx.load(folder / ONNX)
        inputs, outputs = ([value.name for value in values] for values in (model.graph.input, model.graph.output))
        for dimension, size in zip(model.graph.input[0].type.tensor_type.shape.dim, usual, strict=True):
            dimension.dim_value = size
        onnx.save(model, folder / engines.ONNX)
        case = {"model": PROGRAM, "params": WEIGHTS, "inputs": inputs, "outputs": outputs}
        (folder / "case.json").write_text(json.dumps(case))
    run = folder / f"{'x'.join(map(str, shape or usual))}{'-free' * free}.npz"
    np.savez(run, in0=make_input(folder.name, shape or usual), **({"free": True} if free else {}))
    return run
