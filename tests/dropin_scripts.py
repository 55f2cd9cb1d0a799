"""Runs the scripts in `dropins/scripts/`, on a real package or on its drop-in, and compares what they note."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from recordings import RECORDED, assert_same, read_recordings

import oarlock.cli.demo

DROPINS = Path(__file__).parent / "dropins"
ON_OARLOCK = [sys.executable, "-m", "oarlock.compat"]
SCRIPTS = {
    "paddle1": "use_fluid.py",
    "paddle2": "use_paddle.py",
    "paddle3": "use_paddle.py",
    "lite": "use_lite.py",
    "caffe": "use_caffe.py",
    "opencv": "use_opencv.py",
    "onnxruntime": "use_onnxruntime.py",
}
"""By the framework whose notes are recorded."""
_RECORDED_MODELS = {
    "attention": ("pir_programs.paddle3", "attention"),
    "tagger": ("lite.paddle1", "tagger"),
}


def lay_out(folder):
    """The models and the pictures that the scripts read."""
    copy_tree = partial(shutil.copytree, copy_function=shutil.copyfile)  # Wine 8 lacks what the default calls.
    copy_tree(DROPINS / "models", folder, dirs_exist_ok=True)
    copy_tree(Path(oarlock.cli.demo.__file__).parent, folder / "digits", ignore=shutil.ignore_patterns("*py*"))
    for name, (table, case) in _RECORDED_MODELS.items():
        (folder / name).mkdir()
        next(x for x in read_recordings(RECORDED, table) if x.name == case).write_files(folder / name)
    pixels = np.random.RandomState(0).randint(0, 256, (4, 5, 4)).astype(np.uint8)
    alpha = Image.fromarray(pixels)
    palette = Image.fromarray(pixels[..., 0] % 4)
    palette.putpalette(pixels[0, :3].tobytes())
    pictures = {"alpha": alpha, "colour": alpha.convert("RGB"), "grey": alpha.convert("L"), "palette": palette}
    for name, picture in {**pictures, "deep": Image.fromarray(pixels.view("<u2")[..., 0])}.items():
        picture.save(folder / f"{name}.png")


def take_notes(command, framework, folder, environment=None):
    lay_out(folder)
    script = DROPINS / "scripts" / SCRIPTS[framework]
    finished = subprocess.run([*command, script], cwd=folder, env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return json.loads((folder / "notes.json").read_text())


def recording_path(framework):
    return DROPINS / "recorded" / f"{framework}.json"


def assert_as_recorded(notes, *frameworks):
    recordings = [json.loads(recording_path(framework).read_text()) for framework in frameworks]
    assert notes.keys() == {name for recording in recordings for name in recording}
    failures = []
    for name, want in (pair for recording in recordings for pair in recording.items()):
        try:
            _assert_equal(notes[name], want)
        except AssertionError as error:
            failures.append(f"{name}: {error}")
    assert not failures, "\n".join(failures)


def _assert_equal(got, want):
    if isinstance(got, dict) and isinstance(want, dict):
        assert (got["dtype"], got["shape"]) == (want["dtype"], want["shape"]), f"{got} is not {want}"
        assert_same(*(np.array(x["items"], x["dtype"]) for x in (got, want)))
    elif isinstance(got, list) and isinstance(want, list) and len(got) == len(want):
        for pair in zip(got, want, strict=True):
            _assert_equal(*pair)
    else:
        assert got == want, f"{got} is not {want}"
