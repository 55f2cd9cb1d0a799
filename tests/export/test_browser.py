"""An export for wasm32, and the example page, in Chromium."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from javascript import EXAMPLE, NODE, serving, start_chromium
from PIL import Image, ImageDraw, ImageFont
from recordings import RECORDED, assert_same
from samples import PAGE, ROOT, published, render_page

from oarlock.cli.demo import MODEL

RUN = """
const [data, shape, answer] = arguments;
import("./model.mjs").then(async ({ load }) => {
  let progress;
  const model = await load({ threads: 3, onProgress: (news) => (progress = news) });
  const [y] = await model.run({ image: { data: Float32Array.from(data), shape } });
  const missing = await load({ weights: "missing" }).catch(({ message }) => message);
  const files = performance.getEntriesByType("resource").map(({ name }) => name.split("/").pop());
  return { data: [...y.data], shape: y.shape, threads: model.threads, progress, files, missing };
}).then(answer, (error) => answer(String(error)));
"""
NO_WORKERS = """<meta http-equiv="Content-Security-Policy" content="worker-src 'none'">"""
DROP = """
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([Uint8Array.from(arguments[0])], arguments[1]));
document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
"""
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


def text_once(chromium, name, pattern):
    from selenium.webdriver.support.wait import WebDriverWait

    element = chromium.find_element("id", name)
    WebDriverWait(chromium, 120, 0.1).until(lambda _: re.search(pattern, element.text))
    return element.text


def lines_of(chromium, path):
    chromium.execute_script("document.getElementById('status').textContent = ''")
    chromium.find_element("id", "file").send_keys(str(path))
    text_once(chromium, "status", "Read |Found|Stopped")
    assert not chromium.find_element("id", "error").text
    return [item.text for item in chromium.find_elements("css selector", "#lines li")]


def copy_example(folder):
    return shutil.copytree(EXAMPLE, folder / "site", ignore=shutil.ignore_patterns("models"))


@pytest.mark.toolchain
@pytest.mark.parametrize(("isolated", "page", "threads"), [(True, "", 3), (False, "", 1), (True, NO_WORKERS, 1)])
def test_recogniser(chromium, isolated, page, threads, tmp_path):
    with np.load(RECORDED.parent / "data" / "demo_paddle.npz") as paddle:
        image, answer = paddle["image"].repeat(8, 0), paddle["probabilities"].repeat(8, 0)
    NODE.build(MODEL, tmp_path, "--dynamic")
    (tmp_path / "index.html").write_text(f"<!doctype html>{page}")
    with serving(tmp_path, isolated) as address:
        chromium.get(address)
        got = chromium.execute_async_script(RUN, image.ravel().tolist(), image.shape)
    assert isinstance(got, dict), got
    assert_same(np.float32(got["data"]).reshape(got["shape"]), answer)
    assert got["threads"] == threads
    assert got["progress"] == dict.fromkeys(["loaded", "total"], (tmp_path / "model.weights").stat().st_size)
    assert "model.relaxed.wasm" in got["files"] and "model.wasm" not in got["files"]
    assert got["missing"] == "can't read missing: the server answered 404"


@pytest.mark.toolchain
def test_the_page_says_that_its_models_are_missing(chromium, tmp_path):
    with serving(copy_example(tmp_path)) as address:
        chromium.get(address)
        assert "docs/web.md says how to export them" in text_once(chromium, "error", "didn't load")


@pytest.mark.shared
def test_the_page_reads_pictures(chromium, tmp_path):
    """Its models are exported by the manual's own commands."""
    site, recogniser = copy_example(tmp_path), published("paddle_models/ppocr_v4_rec")
    for kind, flags in re.findall(r"export ch_PP-OCRv4_(\w+)_infer (.*) --target", (ROOT / "docs/web.md").read_text()):
        NODE.build(published(f"paddle_models/ppocr_v4_{kind}"), site / "models", *flags.split())
    keys = (recogniser / "ppocr_keys_v1.txt").read_text("utf-8").replace("\nZ\n", f"\n{MARKUP}\n")
    (site / "models/keys.txt").write_text(keys, "utf-8-sig", newline="\r\n")

    def saved(picture, name="page.png", **options):
        picture.save(tmp_path / name, **options)
        return tmp_path / name

    with serving(site) as address:
        chromium.get(address)
        assert lines_of(chromium, saved(render_page())) == PAGE
        boxes = [x.get_attribute("points") for x in chromium.find_elements("css selector", "#boxes polygon")]
        assert len(boxes) == len(PAGE)
        left, top, _, _, right, bottom, _, _ = map(float, re.split("[ ,]", boxes[0]))
        ink = ImageDraw.Draw(render_page()).textbbox((30, 25), PAGE[0], ImageFont.load_default(34))
        np.testing.assert_allclose([left, top, right, bottom], ink, atol=14)

        for degrees in (10, 90, 180):
            turned = render_page().rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
            assert sorted(lines_of(chromium, saved(turned))) == sorted(PAGE)
        (exif := Image.Exif())[0x112] = 3  # The camera was upside down.
        assert lines_of(chromium, saved(render_page().rotate(180), "photo.jpg", exif=exif, quality=95)) == PAGE
        for size in ((1, 1), (3000, 2), (300, 200)):
            assert lines_of(chromium, saved(Image.new("RGBA", size))) == []

        chromium.execute_script(DROP, list(b"no picture"), f"{MARKUP}.png")
        assert f"“{MARKUP}.png” isn't a picture" in text_once(chromium, "error", ".")
        ImageDraw.Draw(word := Image.new("RGBA", (240, 80))).text((30, 15), "Zebra", "black", font_size=40)
        chromium.execute_script(DROP, list(saved(word).read_bytes()), "word.png")
        assert text_once(chromium, "lines", ".") == f"{MARKUP}ebra"
        assert not chromium.find_elements("tag name", "img")


@pytest.mark.toolchain
def test_the_manuals_page_and_script(chromium, tmp_path):
    manual = (ROOT / "docs/web.md").read_text()
    page, script = (re.search(rf"```{language}\n(.*?)```", manual, re.DOTALL)[1] for language in ("html", "js"))
    NODE.build(MODEL, tmp_path, *re.search(r"export model/ (.*) --target", manual)[1].split())
    (tmp_path / "index.html").write_text(page.replace("<output>", '<output id="said">'))
    with serving(tmp_path, isolated=False) as address:
        chromium.get(address)
        chromium.find_element("tag name", "input").send_keys(str(MODEL.with_name("sample.png")))
        assert re.fullmatch(r"Scores of the shape 1,\d+,11", text_once(chromium, "said", "Scores"))
    NODE.build(MODEL, tmp_path, "--dynamic")
    (tmp_path / "script.mjs").write_text(script)
    done = subprocess.run(["node", tmp_path / "script.mjs"], capture_output=True, text=True, timeout=60, check=True)
    assert "[ 1, 40, 11 ]" in done.stdout
