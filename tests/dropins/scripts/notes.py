"""What a script sees goes to notes.json. The scripts also run on the old packages' Pythons, from 3.6."""

import atexit
import json
from pathlib import Path

import numpy as np

NOTES = {}
atexit.register(lambda: Path("notes.json").write_text(json.dumps(NOTES)))
_random = np.random.RandomState(0)


def floats(*shape):
    return _random.uniform(-1, 1, shape).astype("float32")


def note(name, *values):
    assert name not in NOTES
    NOTES[name] = _plain(values)


def note_error(name, kind, action, *arguments, **settings):
    """Whether the action raises an error of that kind."""
    try:
        action(*arguments, **settings)
    except kind:
        return note(name, True)
    return note(name, False)


def _plain(value):
    if isinstance(value, np.ndarray):
        items = [float(f"{item:.6g}") for item in value.ravel().tolist()]
        return {"dtype": value.dtype.name, "shape": list(value.shape), "items": items}
    if isinstance(value, dict):
        return [[key, _plain(value[key])] for key in sorted(value)]
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value
