"""Reads the archives in `recorded/`, and compares arrays."""

import io
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import oarlock

RECORDED = Path(__file__).parent / "recorded"
TOLERANCE = 1e-4


def assert_close(got, want, **tolerances):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got, want, **tolerances)


def assert_same(got, want):
    """Shape and dtype agree, integers are equal, and floats are within TOLERANCE of the largest one."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "fc":
        scale = np.abs(want[np.abs(want) < np.float64(1e30)]).max(initial=1)
        np.testing.assert_allclose(got, want, rtol=1e-6, atol=TOLERANCE * scale)
    else:
        np.testing.assert_array_equal(got, want)


@dataclass
class Recording:
    table: str
    name: str
    archive: np.lib.npyio.NpzFile
    keys: list[str]

    def __str__(self):
        return f"{self.table}:{self.name}".replace(" ", "_")

    def files(self):
        return {key.removeprefix("files/"): self._array(key).tobytes() for key in self.keys if key.startswith("files/")}

    def write_files(self, folder):
        for name, contents in self.files().items():
            (folder / name).write_bytes(contents)

    def runs(self):
        """The inputs and the outputs of each run. There are no outputs where the framework raised an error."""
        names = sorted({key.split("/")[0] for key in self.keys} - {"files"}) or ["without inputs or outputs"]
        return [[list(map(self._tensor, self._numbered(f"{run}/{side}"))) for side in ("in", "out")] for run in names]

    def _array(self, key):
        return self.archive[f"{self.name}/{key}"]

    def _numbered(self, stem):
        return itertools.takewhile(self.keys.__contains__, (f"{stem}{index}" for index in itertools.count()))

    def _tensor(self, key):
        lod = [self._array(level) for level in self._numbered(f"{key}_lod")]
        return oarlock.LoDTensor(self._array(key), lod) if lod else self._array(key)


def read_recordings(folder, tables="*"):
    recordings = []
    for path in sorted(folder.glob(f"{tables}.npz")):
        archive = np.load(io.BytesIO(path.read_bytes()))
        for name, keys in itertools.groupby(archive.files, lambda key: key.split("/")[0]):
            recordings.append(Recording(path.stem, name, archive, [key.split("/", 1)[1] for key in keys]))
    return recordings
