"""From a picture's file to a model's input."""

from contextlib import closing

import numpy as np
import pytest
from PIL import Image, PngImagePlugin, TiffImagePlugin
from samples import ROOT

import oarlock
from oarlock.cli.pictures.labels import read_labels
from oarlock.cli.pictures.reading import PictureReader, list_pages
from oarlock.cli.pictures.recipe import inputs_of
from oarlock.cli.pictures.settings import read_settings
from oarlock.frontends import Port
from oarlock.ops.resampling import resample

COLOUR = (255, 102, 0)
ORANGE = Image.new("RGB", (517, 331), COLOUR)
BGR = "DecodeImage: {img_mode: BGR, channel_first: false}"


def reread(folder, image, name, **options):
    image.save(folder / name, **options)
    with closing(PictureReader()) as reader:
        return np.asarray(reader.read(folder / name)).tolist()


def pages_of(path):
    with closing(PictureReader()) as reader:
        return [reader.read(path, page) for page in list_pages(path)]


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png", "a.webp"])
def test_each_page_or_frame_is_read(tmp_path, name):
    first, *others = (Image.new("RGB", (4, 2), (level,) * 3) for level in (0, 100, 200))
    first.save(tmp_path / name, save_all=True, append_images=others, lossless=True)
    assert [page.getpixel((0, 0))[0] for page in pages_of(tmp_path / name)] == [0, 100, 200]


def test_a_tiffs_pages_have_their_own_size_mode_and_turn_and_a_preview_is_none(tmp_path):
    pages = [("1", (4, 2), {}), ("RGB", (2, 1), {254: 1}), ("RGB", (6, 3), {0x0112: 6}), ("L", (5, 2), {})]
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as file:
        for mode, size, tags in pages:
            Image.new(mode, size).save(file, "TIFF", tiffinfo=tags)
            file.newFrame()
    assert [page.size for page in pages_of(tmp_path / "a.tif")] == [(4, 2), (3, 6), (5, 2)]


def test_a_photo_is_turned_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn clockwise.
    stored = Image.fromarray(np.uint8([[1, 2, 3], [4, 5, 6]]))
    assert np.array(reread(tmp_path, stored, "a.png", exif=exif))[..., 0].tolist() == [[4, 1], [5, 2], [6, 3]]


def test_what_is_transparent_is_white(tmp_path):
    palette = Image.fromarray(np.uint8([[0, 1]]))
    palette.putpalette([0, 0, 0, *COLOUR])
    assert reread(tmp_path, palette, "a.png", transparency=0) == [[[255] * 3, [*COLOUR]]]
    assert reread(tmp_path, palette, "a.gif") == [[[0] * 3, [*COLOUR]]]
    assert reread(tmp_path, Image.new("RGBA", (1, 1), (0, 0, 255, 51)), "a.png") == [[[204, 204, 255]]]
    assert reread(tmp_path, Image.new("LA", (1, 1), (0, 51)), "a.png") == [[[204] * 3]]


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, name):
    assert reread(tmp_path, Image.fromarray(np.uint16([[0, 25700, 65535]])), name) == [[[0] * 3, [100] * 3, [255] * 3]]


def test_sixteen_bit_files_that_old_pillows_read_but_dont_write(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 65535 \x64\x64\xff\xff")
    assert np.asarray(pages_of(tmp_path / "a.pgm")[0]).tolist() == [[[100] * 3, [255] * 3]]
    Image.fromarray(np.uint16([[7, 257]])).save(tmp_path / "a.png")
    opaque, header_size = (tmp_path / "a.png").read_bytes(), 33
    with (tmp_path / "a.png").open("wb") as file:
        file.write(opaque[:header_size])
        PngImagePlugin.putchunk(file, b"tRNS", b"\0\7")
        file.write(opaque[header_size:])
    assert np.asarray(pages_of(tmp_path / "a.png")[0]).tolist() == [[[255] * 3, [1] * 3]]


def test_other_modes(tmp_path):
    assert np.allclose(reread(tmp_path, Image.new("CMYK", (8, 8), (0, 153, 255, 0)), "a.jpg"), COLOUR, atol=2)
    assert reread(tmp_path, Image.new("1", (1, 1), 1), "a.png") == [[[255] * 3]]
    assert reread(tmp_path, Image.new("F", (1, 1), 0.2), "a.tif") == [[[51] * 3]]
    with pytest.raises(oarlock.InputError, match="neither 16-bit nor from 0 to 1"):
        reread(tmp_path, Image.new("F", (1, 1), 300), "a.tif")


def test_resizing_is_within_a_level_of_opencv():
    with np.load(ROOT / "tests/data/opencv_resizes.npz") as recorded:
        for case in set(recorded) - {"picture"}:
            method, *size = case.split()
            got = resample(recorded["picture"], *map(float, size), method)
            np.testing.assert_allclose(got.astype(int), recorded[case], atol=1, err_msg=case)


def clas(*steps):
    return f"PreProcess: {{transform_ops: [{', '.join(f'{{{step}}}' for step in steps)}]}}"


def det(*steps):
    return f"Preprocess: [{', '.join(f'{{type: {step}}}' for step in steps)}]"


def seg(step):
    return det(step, "Normalize").replace("Preprocess:", "Deploy:\n  transforms:")


HALVES, UNIT = "mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]", (1, -0.2, -1)
PERMUTE, BIASED = "Permute, to_bgr: true", "Normalize, is_scale: false, mean: [5, 2, 0], std: [1, 1, 1]"


@pytest.mark.parametrize(
    ("settings", "size", "pixel"),
    [  # The sizes are those that the toolkits' own code gives.
        (clas("ResizeImage: {resize_short: 256}", "CropImage: {size: 224}", "ToCHWImage: null"), (224, 224), COLOUR),
        (clas("ResizeImage: {size: [160, 80]}", f"NormalizeImage: {{scale: 1./255., {HALVES}}}"), (80, 160), UNIT),
        (clas(BGR, "DetLabelEncode: null", "DetResizeForTest: {resize_long: 320}"), (192, 320), COLOUR[::-1]),
        (clas("DetResizeForTest: null", "KeepKeys: {keep_keys: [image]}"), (736, 1152), COLOUR),
        (clas(BGR, "RecResizeImg: {image_shape: [3, 48, 320]}"), (48, 320), UNIT[::-1]),
        (det("Resize, target_size: [320, 416], keep_ratio: false", f"NormalizeImage, {HALVES}"), (320, 416), UNIT),
        (det("Resize, target_size: [200, 333]", "Permute", "PadStride, stride: 32"), (224, 320), COLOUR),
        (det(f"NormalizeImage, norm_type: none, {HALVES}", "Pad, size: [400, 600]"), (400, 600), (1, 0.4, 0)),
        (det("Resize, target_size: 200, max_size: 333", BIASED, PERMUTE), (200, 312), (0, 100, 250)),
        (det("Resize, target_size: 300, max_size: 0, use_cv2: false", PERMUTE, BIASED), (300, 300), (-5, 100, 255)),
        (seg("Resize, target_size: [256, 144]"), (144, 256), UNIT),
        (seg("Resize, target_size: [256, 144], keep_ratio: true, size_divisor: 32"), (160, 256), UNIT),
        (seg("ResizeByLong, long_size: 100"), (64, 100), UNIT),
        (seg("ResizeByShort, short_size: 100"), (100, 156), UNIT),
        (seg("LimitLong, max_long: 300, min_long: 200"), (192, 300), UNIT),
        (seg("Padding, target_size: [600, 400]"), (400, 600), UNIT),
    ],
)
def test_each_toolkits_steps(settings, size, pixel):
    frame = read_settings("file", settings.encode()).prepare(ORANGE)
    assert frame.size == size
    np.testing.assert_allclose(frame.pixels[0, 0], pixel, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "want"),
    [
        ("im_shape", [200, 312]),
        ("scale_factor", [200 / 331] * 2),
        ("im_shape", [331, 517, 1]),
        ("im_info", [224, 320, 200 / 331]),
        ("im_size", [331, 517]),
    ],
)
def test_a_detector_is_told_the_pictures_sizes(name, want):
    frame = read_settings("file", det("Resize, target_size: [200, 333]", "PadStride, stride: 32").encode()).prepare(
        ORANGE
    )
    np.testing.assert_allclose(inputs_of(frame, [Port(name, np.dtype("f8"), (None, len(want)))])[name], [want])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (det("WarpAffine, input_h: 512"), "doesn't know the step 'WarpAffine'"),
        (det("Resize, target_size: 8, letterbox: true"), "'Resize'.*'letterbox'"),
        (det("Resize, target_size: 8, interp: 5"), "interpolation 5"),
        (det("Resize, target_size: -1"), "-1 is no size"),
        (clas("NormalizeImage: {scale: exit()}"), "can't be read"),
        ("Preprocess: !!python/object/apply:os.getcwd []", "can't be read"),
        ("Preprocess: [{size: 3}]", "lacks 'type'"),
    ],
)
def test_what_is_unknown_is_refused_by_name(settings, cause):
    with pytest.raises(oarlock.Error, match=f"^file.*{cause}"):
        read_settings("file", settings.encode())


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("2 boat\n0 cat\n1 dog\n", ["cat", "dog", "boat"]),
        ("1: person\n\n3:\ttraffic light \n", [None, "person", None, "traffic light"]),
        ("# classes\n1,dog\n0,cat", ["cat", "dog"]),
        ("dog 1\ncat 0", ["cat", "dog"]),
        ('item { name: "n" label: 2 display_name: "dog" }\nitem { name: "none" label: 0 }', ["none", None, "dog"]),
        *(
            (text, text.split("\n"))
            for text in ["0\n180", "0 degrees\n90 degrees", "1 euro\n1 cent", "7 up\ncola", "Boeing 737\nAirbus 320"]
        ),
    ],
)
def test_labels_go_by_their_numbers_or_else_by_line(tmp_path, text, labels):
    (tmp_path / "labels").write_text(text, "utf-8")
    assert read_labels(tmp_path / "labels") == labels


def test_text_files_read_the_same_however_they_were_saved(tmp_path):
    settings = "\ufeff# 注释\r\nPreprocess: []\r\nlabel_list: [猫, 7]\r\ndraw_threshold: 0.25\r\n"
    recipe = read_settings("file", settings.encode())
    assert (recipe.labels, recipe.threshold) == (["猫", "7"], 0.25)
    for text, labels in [("\ufeff0 a b\r\n1 猫\r\n", ["a b", "猫"]), ("\u3000\n \n1", ["\u3000", " ", "1"])]:
        (tmp_path / "labels").write_bytes(text.encode())
        assert read_labels(tmp_path / "labels") == labels
