"""An export with --picture gives what `run` gives for the same pixels."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from pixels import inputs_for, random_pixels
from recordings import assert_same
from samples import published, with_weights
from test_pictures import BGR, ROOT, clas, det
from toolchains import HOST, TOOLCHAINS, export

from oarlock.cli import main
from oarlock.cli.demo import MODEL
from oarlock.ops.pictures import PixelFormat

RELAY = """
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 1 dim: 3 dim: 8 dim: 8 } } }
layer { name: "same" type: "Power" bottom: "data" top: "same" power_param { scale: 2 } }
"""
SEE_FRAMES = r"""
#include <stdio.h>
int main(int argc, char **argv) {
    static char frame[96 * 800], state[MODEL_ARENA_BYTES(2)];
    static float weights[MODEL_WEIGHTS_BYTES / 4 + 1];
    static model_array outputs[MODEL_OUTPUTS];
    static void *arena;
    const int widths[] = {100, 800, 200};
    model_session session;
    model_placement placement;
    const size_t bytes = fread(weights, 1, sizeof weights, fopen(argv[argc - 1], "rb"));
    int status = model_open(&session, weights, bytes, state, sizeof state, 2);
    for (int i = 0; i < 3 && !status; i++)
        if (!(status = see(&session, frame, widths[i], 64, 800, outputs, &placement, &arena)))
            printf("%g\n", placement.width);
    model_close(&session);
    return status;
}
"""


def run_gives(source, picture, folder, *flags):
    picture.save(folder / "picture.png")
    arguments = ["run", source, folder / "picture.png", "-o", folder / "run.npz", "--force", *flags]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    with np.load(folder / "run.npz") as saved:
        return [saved[name] for name in saved if "lod" not in name]


@pytest.mark.toolchain
@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
@pytest.mark.parametrize("method", ["bilinear", "area", "bicubic, backend: pil"])
def test_each_format_against_guard_pages(toolchain, method, random, tmp_path):
    (source := tmp_path / "relay.prototxt").write_text(RELAY)
    steps = f"ResizeImage: {{resize_short: 30, interpolation: {method}}}", "CropImage: {size: [28, 20]}"
    (tmp_path / "inference.yml").write_text(clas(BGR, *steps, "NormalizeImage: null"))
    export(source, "--picture", "--name", "seer", "--target", toolchain.target, "-o", tmp_path)
    caller = ROOT / "tests/export/picture_caller.c"
    toolchain.compile(caller, tmp_path / "seer.o", f"-I{tmp_path}", "-pthread", "-o", tmp_path / "call")
    for format in PixelFormat:
        height, width = random.integers(1, 200, 2).tolist()
        pixels, layout, picture = random_pixels(random, height, width, format)
        pixels.tofile(tmp_path / "pixels")
        done = toolchain.start(
            tmp_path / "call", tmp_path / "seer.weights", tmp_path / "pixels", *layout, tmp_path / "y"
        )
        assert done.returncode == 0, done.stderr
        (want,) = run_gives(source, picture, tmp_path)
        np.testing.assert_allclose(np.fromfile(tmp_path / "y", np.float32), want.reshape(-1), rtol=0, atol=2e-6)
        across, down = (round(side * (30 / min(height, width))) for side in (width, height))
        placement = [across / width, down / height, (across - 28) // 2, (down - 20) // 2, 28, 20]
        np.testing.assert_allclose(json.loads(done.stdout), placement, rtol=1e-6)


@pytest.mark.toolchain
def test_the_example_reads_a_picture_file(tmp_path):
    picture, flags = Image.open(MODEL.with_name("sample.png")).convert("RGB"), ("--size", "x32", "--mean", "0.4")
    HOST.build(MODEL, tmp_path, "--picture", *flags)
    HOST.compile("-xc++", "-std=c++11", "-fsyntax-only", tmp_path / "model.h", compiler="g++")
    want = run_gives(MODEL, picture, tmp_path, *flags)[0]

    def start(contents):
        (tmp_path / "in").write_bytes(contents)
        return HOST.start(tmp_path / "run", *(tmp_path / x for x in ("model.weights", "in", "out")))

    header = b"P6\n# A comment\n%d %d\n255\n" % picture.size
    assert start(header + picture.tobytes()).returncode == 0
    assert_same(np.fromfile(tmp_path / "out", want.dtype, want.size).reshape(want.shape), want)
    assert "cut short" in start(header + picture.tobytes()[1:]).stderr
    assert "isn't a binary PPM" in start((tmp_path / "picture.png").read_bytes()).stderr


@pytest.mark.toolchain
def test_the_manuals_c_sees_frames_of_several_sizes(tmp_path):
    block = re.search(r"## Pictures.*?```c\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)[1]
    (tmp_path / "see.c").write_text(block + SEE_FRAMES)
    export(MODEL, "--picture", "--size=x32", "-o", tmp_path)
    HOST.compile("-fsanitize=address", tmp_path / "see.c", tmp_path / "model.o", "-pthread", "-o", tmp_path / "see")
    done = HOST.start(tmp_path / "see", tmp_path / "model.weights")
    assert (done.returncode, done.stdout.split()) == (0, ["50", "400", "100"]), done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--size=9"], "need --picture"), (["--picture", "--shape=1,1,9,9"], "--size")]
)
def test_flags_that_do_not_go_together(flags, cause, tmp_path):
    result = CliRunner().invoke(main, ["export", str(MODEL), "-o", str(tmp_path / "out"), *flags])
    assert result.exit_code == 2 and cause in result.stderr and not (tmp_path / "out").exists()


IMAGENET = "NormalizeImage, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]"


@pytest.mark.shared
@pytest.mark.parametrize(
    ("case", "settings"),
    [
        ("paddle_models/ppocr_v4_det", None),
        ("paddle_models/ppocr_v4_rec", clas(BGR, "RecResizeImg: {image_shape: [3, 48, 320]}")),
        ("paddle_seeded/ssdlite_mobilenet_v1", det("Resize, target_size: 300, keep_ratio: false, interp: 2", IMAGENET)),
        ("paddle_seeded/ppyoloe_plus_m", det("Resize, target_size: 640, keep_ratio: false, interp: 2")),
        ("caffe_models/wechat_qr_detect", None),
    ],
    ids=lambda x: x if x and "/" in x else "",
)
def test_published_model(case, settings, tmp_path):
    source, flags = with_weights(case, tmp_path) / json.loads((published(case) / "case.json").read_text())["model"], []
    if settings:
        (tmp_path / "settings.yml").write_text(settings)
        flags = ["--config", tmp_path / "settings.yml"]
    HOST.build(source, tmp_path / "out", "--picture", *flags)
    page = Image.open(ROOT / "docs/ocr.png").convert("RGB")
    for picture in (page, page.crop((5, 10, 420, 47))):
        inputs = inputs_for(np.asarray(picture).reshape(-1), (picture.height, picture.width, 3 * picture.width, 0))
        wanted = run_gives(source, picture, tmp_path, *flags)
        outputs = HOST.run_arrays(tmp_path / "out", inputs, [y.dtype for y in wanted], threads=2)
        for got, want in zip(outputs, wanted, strict=True):
            if "seeded" in case and want.ndim == 2 and got.shape == want.shape:  # Their boxes' scores nearly tie.
                got = got[np.abs(want[:, None] - got).max(-1).argmin(-1)]
            assert_same(got, want)
