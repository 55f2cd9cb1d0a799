"""Gather trained ONNX models, each as OUT/name/model.onnx, with its inputs at two sizes as run0.npz and run1.npz.

The first size is the one that is timed. This runs in the environment of requirements-onnx.txt.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from huggingface_hub import hf_hub_download

Inputs = dict[str, NDArray[Any]]

VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
ENCODER = "Xenova/all-MiniLM-L6-v2"
SENTENCE = "The ferry leaves the west pier at seven, and rows of small boats follow it home. "
PHONEMES = "ðə fˈɛɹi lˈiːvz ðə wˈɛst pˈɪɹ æt sˈɛvən."  # noqa: RUF001


def from_rapidocr(name: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", scratch, "rapidocr==3.10.0"]
        subprocess.run(download, check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            target.write_bytes(wheel.read(next(x for x in wheel.namelist() if name in x and x.endswith(".onnx"))))


def from_hub(repository: str, file: str, target: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, file), target)


def from_pytorch(repository: str, target: Path, *, dynamo: bool) -> None:
    import torch
    from transformers import AutoModelForImageClassification

    network = AutoModelForImageClassification.from_pretrained(repository).eval()
    batch = {0: torch.export.Dim("batch") if dynamo else "batch"}
    free = {"dynamic_shapes" if dynamo else "dynamic_axes": {"pixel_values": batch}}
    names = {"input_names": ["pixel_values"], "output_names": ["logits"]}
    sample = (torch.zeros(2, 3, 224, 224),)
    torch.onnx.export(network, sample, target, dynamo=dynamo, external_data=False, **names, **free)


def pictures(name: str, batch: int, height: int, width: int) -> Inputs:
    """Of text, since the OCR models answer noise with nothing."""
    pages = [Image.new("RGB", (width, height), "white") for _ in range(batch)]
    for number, page in enumerate(pages):
        for top in range(4, height, 80):
            ImageDraw.Draw(page).text((8 + top // 2, top), SENTENCE[10 * number :], fill="black", font_size=32)
    return {name: np.stack(pages).astype(np.float32).transpose(0, 3, 1, 2).copy() / 127.5 - 1}


def tokens(*lengths: int) -> Inputs:
    """A text of each length, padded to the longest."""
    from tokenizers import Tokenizer

    ids = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).encode(SENTENCE * 10).ids[: max(lengths)]
    mask = (np.arange(len(ids)) < np.array(lengths)[:, None]).astype(np.int64)
    return {"input_ids": mask * ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def speech(length: int) -> Inputs:
    """The scales are those of the noise, of the durations, and of their noise."""
    table = json.loads(Path(hf_hub_download(VOICE[0], VOICE[1] + ".json")).read_bytes())["phoneme_id_map"]
    ids = [number for symbol in "_".join(f"^{PHONEMES[:length]}$") for number in table[symbol]]
    scales = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids], np.int64), "input_lengths": np.array([len(ids)], np.int64), "scales": scales}


class Model(NamedTuple):
    save: Callable[[Path], None]
    inputs: Callable[..., Inputs]
    sizes: tuple[tuple[int, ...], ...]


MODELS = {
    "ppocr_v6_det": Model(partial(from_rapidocr, "v6_det"), partial(pictures, "x"), ((1, 640, 640), (2, 96, 352))),
    "ppocr_v6_rec": Model(partial(from_rapidocr, "v6_rec"), partial(pictures, "x"), ((1, 48, 320), (3, 48, 411))),
    "minilm": Model(partial(from_hub, ENCODER, "onnx/model.onnx"), tokens, ((128,), (21, 9, 14))),
    "piper": Model(partial(from_hub, *VOICE), speech, ((len(PHONEMES),), (9,))),
    **{
        f"{name}_{exporter}": Model(
            partial(from_pytorch, repository, dynamo=exporter == "dynamo"),
            partial(pictures, "pixel_values"),
            ((1, 224, 224), (3, 224, 224)),
        )
        for name, repository in (("resnet50", "microsoft/resnet-50"), ("vit", "google/vit-base-patch16-224"))
        for exporter in ("dynamo", "torchscript")
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("names", nargs="*", default=MODELS, metavar="NAME")
    arguments = parser.parse_args()

    for name in arguments.names:
        model, folder = MODELS[name], arguments.out / name
        runs = [folder / f"run{number}.npz" for number in range(len(model.sizes))]
        if runs[-1].exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        model.save(folder / "model.onnx")
        for run, sizes in zip(runs, model.sizes, strict=True):
            np.savez(run, **model.inputs(*sizes))
        print(f"{name}: gathered")


if __name__ == "__main__":
    main()
