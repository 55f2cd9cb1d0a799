"""Makes a mutant, which is a model's files and its inputs, from a seed and a number."""

import gzip
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import specimens
from caffe_models import CaffeModel
from oddities import Oddities
from onnx_models import OnnxModel, originals
from paddle_models import LiteModel, PaddleModel
from pir_models import PirModel
from recordings import RECORDED, read_recordings

import oarlock
from oarlock.cli.demo import MODEL

FORMATS = {".pdmodel": PaddleModel, "": PaddleModel, ".json": PirModel, ".nb": LiteModel, ".prototxt": CaffeModel}


class Demo:
    """The model that ships in the package, with the methods of a recording."""

    def __str__(self):
        return "demo"

    def files(self):
        paths = sorted(MODEL.parent.glob("digits.*"))
        return {f"model{path.suffix}": path.read_bytes() for path in paths}

    def runs(self):
        return [([np.random.default_rng(0).random((1, 1, 32, 48), np.float32)], [])]


def _weight(original):
    """Models that hold weights come up more often: they are few, and reach the most passes and kernels."""
    if isinstance(original, Demo):
        return 30
    return 3 if any(key.endswith(("params", ".nb", ".prototxt")) for key in original.keys) else 1


ORIGINALS = [original for original in (Demo(), *read_recordings(RECORDED)) for _ in range(_weight(original))]


@dataclass
class Mutant:
    original: str
    path: Path
    inputs: list
    wild: bool
    """Whether its numbers are too extreme for the back ends to be compared."""


def make_mutant(seed, number, folder):
    odd = Oddities(random.Random(f"{seed} {number}"))
    if odd.chance(0.05):
        return _damaged_specimen(odd, folder)
    original = odd.pick(ORIGINALS)
    inputs, files = odd.pick(original.runs() or [([], [])])[0], original.files()
    if odd.chance(0.1) or not (model := _parsed(specimens.write(folder, files))):
        specimens.write(folder, _damaged(odd, files))
    else:
        for _ in range(odd.pick((1, 1, 2, 2, 3))):
            _mutate(odd, model, inputs)
        for name in files:
            (folder / name).unlink()
        model.write(folder)
    return Mutant(str(original), folder, inputs, odd.wild)


def make_onnx_mutant(seed, number, folder):
    odd = Oddities(random.Random(f"{seed} {number}"))
    name, *original = odd.pick(odd.pick(originals()))
    model, changes = OnnxModel(*original), [odd.chance(0.5) for _ in range(odd.pick((0, 1, 1, 1, 2, 2, 3)))]
    for _ in filter(None, changes):
        model.change_inputs(odd)
    if odd.chance(0.5):
        model.store_inputs(odd.pick((0, 1, 1, 1, 2)))
    if odd.chance(0.5):
        model.free_sizes()
    for _ in range(changes.count(False)):
        model.mutate(odd)
    files = model.files(odd)
    specimens.write(folder, files if changes else _damaged(odd, files))
    return Mutant(name, folder, model.inputs, odd.wild or any(x.dtype == np.float16 for x in model.inputs))


def _damaged_specimen(odd, folder):
    """These have the layouts of files that no recording has, and may be archives."""
    format = odd.pick(list(specimens.FORMATS))
    files, path = specimens.files_of(format), folder
    if odd.chance(0.3):
        tar = specimens.tar_of(files)
        files = odd.pick(({"model.tar": tar}, {"model.tar.gz": gzip.compress(tar, mtime=0)}))
        path = folder / next(iter(files))
    specimens.write(folder, _damaged(odd, files))
    return Mutant(format, path, specimens.recording_of(format).runs()[0][0], odd.wild)


def _damaged(odd, files):
    name = odd.pick(sorted(files))
    for _ in range(odd.pick((1, 1, 2, 4))):
        files = files | {name: odd.damaged(files[name])}
    return files


def _parsed(folder):
    """None for the few recordings of files that are refused."""
    path = next(path for path in sorted(folder.glob("model*")) if path.suffix in FORMATS)
    try:
        return FORMATS[path.suffix](path)
    except oarlock.Error:
        return None


def _mutate(odd, model, inputs):
    if odd.chance(0.5):
        model.mutate(odd)
        return
    plain = [index for index, x in enumerate(inputs) if not hasattr(x, "lod")]
    if plain and isinstance(model, PaddleModel) and odd.chance(0.2):
        index = odd.pick(plain)
        model.store_input(index, inputs.pop(index))
        return
    arrays = [*map(np.asarray, inputs), *model.weights.values()]
    changed = odd.arrays(arrays) if arrays else []
    for name, array in zip(model.weights, changed[len(inputs) :], strict=True):
        if array is not model.weights[name]:
            model.weights[name] = array
            model.declare_weight(name, array)
    for index, (old, array) in enumerate(zip(inputs, changed, strict=False)):
        lod = getattr(old, "lod", [])
        if odd.chance(0.3 if lod else 0.02) or (lod and old.shape[:1] != array.shape[:1]):
            lod = odd.offsets(len(lod), len(np.atleast_1d(array)))
        inputs[index] = oarlock.LoDTensor(array, lod) if lod else array
        if odd.chance(0.98):
            model.declare_input(index, array, len(lod))
