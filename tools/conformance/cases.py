"""Models with recorded answers: the project's own, ONNX's node tests, and folders of cases."""

import json
import re
import runpy
import shutil
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from runners.serving import load_tensors

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))

import onnx_cases
from onnx_programs import parsed
from recordings import RECORDED, assert_same, read_recordings

import oarlock

NODE_TEST_SHARE = 8
"""One in so many is taken. The name decides, so new tests in ONNX leave the rest of the sample alone."""
HARD_NODE_TESTS = re.compile(
    "test_(affine_grid_3d|center_crop_pad_crop_axes_chw|constant_pad_negative_pads|melweightmatrix|squeeze"
    "|attention_4d_causal_nonpad_negative_offset_structural_empty|gemm_linear_empty_.*|logsoftmax_empty_input"
    "|layer_normalization_3d_axis0_epsilon|roialign_aligned_true|top_k_same_values|logcumsumexp_special_values)"
)
"""These are always taken."""


def own_cases():
    return [case for case in map(OwnCase, read_recordings(RECORDED)) if case.runs()]


def node_tests():
    def is_taken(name):
        return HARD_NODE_TESTS.fullmatch(name) or zlib.crc32(name.encode()) % NODE_TEST_SHARE == 0

    tests = (test for test in onnx_cases.all_cases() if test.is_plain and "expanded" not in test.name)
    return [NodeTest(test) for test in tests if is_taken(test.name) and _is_supported(test)] + [NodeTest(_many_ties())]


def _many_ties():
    """ONNX's own ties are too few for a sort to mix them up."""
    import onnxruntime

    text = "g (float[2, N] x) => (float[2, 40] y, int64[2, 40] i) <int64[1] k = {40}> { y, i = TopK(x, k) }"
    model, x = parsed(text).SerializeToString(), np.random.default_rng(0).integers(0, 9, (2, 200)).astype(np.float32)
    answer = onnxruntime.InferenceSession(model).run(None, {"x": x})
    return SimpleNamespace(name="top_k_many_ties", model=model, runs=[([x], answer)])


def _is_supported(test):
    try:
        oarlock.load(test.model, backend="reference")
    except oarlock.UnsupportedError:
        return False
    return True


def cases_in(folders):
    def holding(name):
        return [path.parent for folder in folders for path in sorted(folder.resolve().rglob(name))]

    recorded = holding("case.json")
    unrecorded = [x for x in holding("model.onnx") if x not in recorded and (x / "run0.npz").exists()]
    return [*map(FolderCase, recorded), *map(OnnxCase, unrecorded)]


class OwnCase:
    assert_same = staticmethod(assert_same)

    def __init__(self, recording):
        self.name, self._recording = str(recording), recording

    def files(self, scratch):
        """The program and the weights."""
        self._recording.write_files(scratch)
        return scratch, None

    def runs(self):
        """The inputs and the outputs of each run that the framework accepted, as lists of (array, LoD)."""
        runs = [run for run in self._recording.runs() if run[1]]
        return [[[(np.asarray(x), getattr(x, "lod", [])) for x in side] for side in run] for run in runs]


class FolderCase:
    def __init__(self, folder, settings=None):
        self.name, self._folder = f"{folder.parent.name}/{folder.name}", folder
        self._settings = settings or json.loads((folder / "case.json").read_text(encoding="utf-8"))

    def files(self, scratch):
        folder, program, weights = self._folder, self._settings["model"], self._settings["params"]
        if self._settings.get("seeded_weights"):
            seeder = next(path for parent in folder.parents if (path := parent / "seed_weights.py").exists())
            runpy.run_path(seeder)["write_weights"](folder, scratch)
            shutil.copy(folder / program, scratch)
            folder = scratch
        return folder / program, weights and folder / weights

    def runs(self):
        return [(load_tensors(path, "in"), load_tensors(path, "out")) for path in sorted(self._folder.glob("run*.npz"))]

    def assert_same(self, got, want):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"got {got.dtype}{got.shape} for {want.shape}"
        if want.dtype.kind != "f" or not want.size:
            np.testing.assert_array_equal(got, want)
            return
        if self._settings.get("rows_in_any_order") and want.ndim > 1:
            got = _in_order_of(want, got)
        is_same_special = ~np.isfinite(want) & ((got == want) | (np.isnan(got) & np.isnan(want)))
        got, want = (np.where(is_same_special, 0, x) for x in (got, want))
        assert np.isfinite(want).all(), "an infinity or a NaN differs"
        errors = np.abs(got.astype(np.float64) - want)
        assert errors.max() <= self._settings["tolerance"] * np.abs(want).max(initial=1), f"off by {errors.max():.3g}"
        assert errors.mean() <= self._settings.get("mean_tolerance", np.inf), f"off by {errors.mean():.3g} on average"


class OnnxCase(FolderCase):
    """A `model.onnx`, and its inputs by name in `run*.npz`. ONNX Runtime gives the answers."""

    def __init__(self, folder):
        super().__init__(folder, {"model": "model.onnx", "params": None, "tolerance": 1e-3})
        self._runs = []

    def runs(self):
        self._runs = self._runs or list(self._answered())
        return self._runs

    def _answered(self):
        import onnxruntime

        session = onnxruntime.InferenceSession(self._folder / "model.onnx")
        for path in sorted(self._folder.glob("run*.npz")):
            with np.load(path) as archive:
                feeds = {port.name: archive[port.name] for port in session.get_inputs()}
            yield [[(x, []) for x in side] for side in (feeds.values(), session.run(None, feeds))]


class NodeTest(FolderCase):
    def __init__(self, test):
        self.name, self._test, self._settings = f"onnx.node:{test.name}", test, {"tolerance": 2e-3}

    def files(self, scratch):
        (scratch / "model.onnx").write_bytes(self._test.model)
        return scratch / "model.onnx", None

    def runs(self):
        return [[[(x, []) for x in side] for side in run] for run in self._test.runs]


def _in_order_of(want, got):
    left = list(got.reshape(-1, got.shape[-1]))
    nearest = [left.pop(np.abs(left - row).max(axis=1).argmin()) for row in want.reshape(-1, want.shape[-1])]
    return np.reshape(nearest, want.shape)
