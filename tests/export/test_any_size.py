"""One export at many sizes, with its arena, inputs, outputs and weights against guard pages."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import floats
from programs import op, write_model
from recordings import RECORDED, assert_same, read_recordings
from samples import published
from toolchains import AARCH64, HOST, TOOLCHAINS, X86_64, export

import oarlock
from oarlock.cli.demo import MODEL

BAD_INPUT, BAD_SHAPE = 6, 8


class Guarded:
    """Unless it `is_bounded`, the memory that `model_measure` tells may be too little."""

    def __init__(self, toolchain, source, folder, *options, is_bounded=True):
        self.toolchain, self.folder = toolchain, folder
        described = json.loads(export(source, "--target", toolchain.target, "-o", folder, "--json", *options))
        self.outputs = described["sizes"][0]["outputs"]
        sources = Path(__file__).with_name("guarded.c"), folder / "model.o"
        flags = f"-I{folder}", f"-DIS_BOUNDED={is_bounded:d}", "-std=c99", "-pthread"
        toolchain.compile(*flags, *sources, "-o", folder / "guarded")

    def run(self, runs, threads=3, **options):
        """The outputs of each, or its status. All share a session."""
        files = [self.folder / name for name in ("model.weights", "in.bin", "out.bin")]
        files[1].write_bytes(b"".join(np.int64(x.shape).tobytes() + x.tobytes() for run in runs for x in flat(run)))
        done = self.toolchain.start(self.folder / "guarded", threads, *files, **options)
        assert done.returncode == 0, done.stderr
        with files[2].open("rb") as stream:

            def tensor(y):
                shape = np.fromfile(stream, np.int64, len(y["shape"]))
                return np.fromfile(stream, y["dtype"], math.prod(shape)).reshape(shape)

            return [np.fromfile(stream, np.int64, 1)[0] or list(map(tensor, self.outputs)) for _ in runs]

    def check(self, model, runs, compare=assert_same, **options):
        """It refuses the shapes that `model.run` does."""
        for inputs, got in zip(runs, self.run(runs, **options), strict=True):
            try:
                wanted = model.run(*inputs)
            except oarlock.InputError:
                assert got == BAD_SHAPE
            else:
                for index, want in enumerate(wanted):
                    compare(got[index], np.asarray(want))


def flat(tensors):
    return [*map(np.asarray, tensors), *(np.int64(level) for x in tensors for level in getattr(x, "lod", []))]


def residual(folder, random):
    """Its first convolution has three forms of weights, and its sum may broadcast."""
    window = {"strides": [1, 1], "paddings": [1, 1], "dilations": [1, 1], "groups": 1}
    operators = [
        op("conv2d", {"Input": "x", "Filter": "w"}, {"Output": "wide"}, **window),
        op("elementwise_add", {"X": "wide", "Y": "other"}, {"Out": "sum"}),
        op("conv2d", {"Input": "sum", "Filter": "v"}, {"Output": "y"}, **window),
    ]
    inputs = {"x": ("float32", [-1, 170, -1, -1]), "other": ("float32", [-1, 173, -1, -1])}
    weights = {"w": floats(random, 173, 170, 3, 3) / 30, "v": floats(random, 19, 173, 3, 3) / 30}
    return write_model(folder, inputs, operators, ["y"], weights)


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("options", "tolerance", "most_bytes"),
    [([], 1e-4, 1.01), (["--half-weights"], 2e-3, 0.51), (["--precision=fast"], 1e-2, 1.01)],
    ids=["float32", "half weights", "fast"],
)
@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
def test_each_size_finds_its_kernels_and_weights(toolchain, options, tolerance, most_bytes, tmp_path, random):
    source = residual(tmp_path, random)
    guarded = Guarded(toolchain, source, tmp_path / "out", "--dynamic", *options)
    assert (tmp_path / "out/model.weights").stat().st_size < most_bytes * (source / "net.pdiparams").stat().st_size
    sizes = [(1, 1, 2), (1, 7, 7), (1, 17, 19), (0, 3, 3), *random.integers(1, [3, 12, 12], (3, 3))]
    pairs = [(size, size) for size in sizes] + [((1, 5, 1), (2, 5, 3)), ((2, 4, 6), (1, 1, 1)), ((1, 4, 4), (1, 3, 3))]
    runs = [[floats(random, n, c, h, w) for c, (n, h, w) in zip((170, 173), pair, strict=True)] for pair in pairs]
    runs[2][0][0, 5, 8, 8] = 1e3  # An outlier, which needs the plain filters.

    def compare(got, want):
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max(initial=1))

    for cpu in ("cortex-a53", "cortex-a76") if toolchain is AARCH64 else [None]:
        guarded.check(oarlock.load(source, backend="reference"), runs, compare, cpu=cpu)


@pytest.mark.toolchain
@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
def test_a_recogniser_with_a_free_width(toolchain, tmp_path, random):
    guarded = Guarded(toolchain, MODEL, tmp_path, "--shape=1,1,32,-1")
    runs = [[floats(random, 1, 1, 32, width)] for width in (0, 1, *random.integers(2, 400, 12))]
    for threads in (1, 4):
        guarded.check(oarlock.load(MODEL, backend="reference"), runs, threads=threads)
    assert guarded.run([[floats(random, 2, 1, 32, 64)], [floats(random, 1, 1, 0, 2**40)]]) == [BAD_SHAPE] * 2


@pytest.mark.toolchain
def test_offsets_that_do_not_suit_are_refused(tmp_path, random):
    pooling = op("sequence_pool", {"X": "x"}, {"Out": "y"}, pooltype=b"SUM")
    source = write_model(tmp_path, {"x": ("float32", [-1, 3])}, [pooling], ["y"], lod_levels=1)
    guarded, x = Guarded(HOST, source, tmp_path / "out"), floats(random, 5, 3)
    good, *bad = guarded.run([[x, np.int64(lod)] for lod in ([0, 2, 5], [], [1, 5], [0, 4], [0, 9, 5], [0, -1, 5])])
    assert_same(good[0], np.add.reduceat(x, [0, 2]))
    assert bad == [BAD_INPUT] * 5


CHOSEN = re.compile(
    r"control.paddle2:(switch|while_breaks|while_grows)$|paddle2:(ctc_align|sequence_pool_nested|matrix_nms_gaussian)$"
    r"|paddle2:(generate_proposals_v2_pixels|distribute_fpn_proposals_counted|multiclass_nms_rows)$"
)
RECORDINGS = [recording for recording in read_recordings(RECORDED) if CHOSEN.search(str(recording))]


@pytest.mark.toolchain
@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
@pytest.mark.parametrize("recording", RECORDINGS, ids=str)
def test_the_data_decides(recording, toolchain, tmp_path):
    recording.write_files(tmp_path)
    inputs, outputs = zip(*recording.runs(), strict=True)
    guarded = Guarded(toolchain, tmp_path, tmp_path / "out", "--dynamic", is_bounded="control" not in recording.table)
    for got, wanted in zip(guarded.run(inputs), outputs, strict=True):
        for pair in zip(got, flat(wanted), strict=False):
            assert_same(*pair)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("case", "least", "most", "step"),
    [
        ("paddle_models/ppocr_v4_det", (1, 3, 32, 32), (2, 3, 480, 480), 32),
        ("paddle_models/ppocr_v4_rec", (1, 3, 48, 1), (3, 3, 48, 400), 1),
        ("paddle_models/nb_ppocr_v2_det_int8", (1, 3, 32, 32), (2, 3, 320, 320), 32),
        ("paddle_models/slanet_plus_table", (1, 3, 32, 32), (2, 3, 200, 200), 1),
        ("paddle_models/humanseg_v2_lite", (1, 3, 1, 1), (2, 3, 200, 200), 1),
        ("caffe_models/yufacedetectnet_v1", (1, 3, 1, 1), (2, 3, 200, 200), 1),
        ("caffe_models/waifu2x_upresnet10", (1, 3, 1, 1), (2, 3, 90, 90), 1),
    ],
)
def test_a_published_model_at_random_sizes(case, least, most, step, tmp_path, random, monkeypatch):
    if HOST is X86_64:  # Over a loop's hundreds of steps, another instruction set's roundings would add up.
        monkeypatch.setenv("OARLOCK_ISA", "avx2")
    shapes = random.integers(least, most, (6, 4), endpoint=True)
    shapes[:, 2:] -= shapes[:, 2:] % step
    guarded = Guarded(HOST, published(case), tmp_path, "--dynamic", is_bounded="slanet" not in case)
    for threads in (1, 5):
        guarded.check(oarlock.load(published(case)), [[floats(random, *shape)] for shape in shapes], threads=threads)
