"""What `oarlock run` writes, and what it leaves alone."""

import errno
import os
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import DETECTOR, json_of, oarlock

from oarlock.cli.demo import SAMPLE

# Each use gets a new picture, since Pillow leaves one format's settings on a saved one, and another then fails on them.
red, blue = partial(Image.new, "RGB", (64, 32), "red"), partial(Image.new, "RGB", (48, 40), "blue")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ssd.prototxt").write_text(DETECTOR)
    for name in ("photos", "album"):
        Path(name).mkdir()
    red().save("photos/a.jpg")
    red().save("photos/b.png")


def written(*arguments):
    results = json_of("run", "ssd.prototxt", *arguments)["results"]
    return [Path(result[key]).name for result in results for key in ("saved", "drawn") if key in result]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_users_files_stay_and_earlier_results_are_replaced():
    blue().save("album/a.jpg")
    np.savez("album/b.npz", [1])
    own, command = contents("album"), ("photos", "--draw", "album", "-o", "album")
    assert written(*command) == ["a.npz", "a-2.jpg", "b-2.npz", "b.png"]
    first = contents("album")
    assert written(*command, "--threshold", "0.95") == ["a.npz", "a-2.jpg", "b-2.npz", "b.png"]
    again = contents("album")
    assert own.items() < again.items() and again.keys() == first.keys() and again["b.png"] != first["b.png"]
    assert written(*command, "--force") == ["a.npz", "a.jpg", "b.npz", "b.png"]
    assert not own.items() & contents("album").items()


def test_marked_files_are_sound():
    written("photos", "--draw", "album", "-o", "album")
    with Image.open("album/b.png") as png, Image.open("album/a.jpg") as jpeg, zipfile.ZipFile("album/a.npz") as archive:
        png.verify()
        assert np.allclose(jpeg.getpixel((0, 31)), (255, 0, 0), atol=20)
        assert archive.testzip() is None and b"oarlock" in archive.comment


def test_a_result_that_the_user_has_edited_stays():
    written("photos/a.jpg", "--draw", "album")
    edited = bytearray(Path("album/a.jpg").read_bytes())
    edited[len(edited) // 2] ^= 1
    Path("album/a.jpg").write_bytes(edited)
    assert written("photos/a.jpg", "--draw", "album") == ["a-2.jpg"]


@pytest.mark.parametrize("flags", [(), ("--force",)])
def test_results_beside_their_inputs_replace_no_input_and_become_none(flags):
    own = contents("photos")
    for _ in range(2):
        assert written("photos", "--draw", "photos", "-o", "photos", *flags) == ["a.npz", "a-2.jpg", "b.npz", "b-2.png"]
    assert own.items() < contents("photos").items()


def test_a_result_that_is_an_input_stays():
    written("photos", "--draw", "album")
    assert written("album", "--draw", "album", "--force") == ["a-2.jpg", "b-2.png"]
    assert "is an input" in oarlock("run", "ssd.prototxt", "album/a.jpg", "--draw", "album/a.jpg", "--force").stderr


def test_a_file_that_is_named_is_replaced():
    blue().save("mine.tif")
    red().convert("1").save("fax.tif", compression="group4")
    written("fax.tif", "--draw", "mine.tif")
    with Image.open("mine.tif") as drawn:
        assert drawn.size == red().size


@pytest.mark.parametrize(("flag", "name"), [("-o", "out.json"), ("--draw", "out.npz"), ("--draw", "out.pdf")])
def test_the_name_of_a_file_makes_no_folder(flag, name):
    assert "or a file that ends in" in oarlock("run", "ssd.prototxt", "photos/a.jpg", flag, name).stderr
    assert not Path(name).exists()


@pytest.mark.parametrize(
    "command",
    ["run -o album/x.npz", "run -o album/x.npy", "run --draw album", "bench --runs 1 --trace album/trace.json"],
)
def test_a_full_disk_leaves_the_earlier_result(monkeypatch, command):
    def fill(descriptor):
        os.ftruncate(descriptor, 10)
        raise OSError(errno.ENOSPC, "No space left on device")

    name, *flags = command.split()
    Path("album/trace.json").write_text('{"traceEvents": []}')
    if name == "run":
        written("photos/a.jpg", *flags)
    before = contents("album")
    monkeypatch.setattr(os, "fsync", fill)
    shown = oarlock(name, "ssd.prototxt", "photos/a.jpg", *flags)
    assert shown.exit_code == 1 and "can't write album" in shown.stderr and "No space left" in shown.stderr
    assert contents("album") == before


def test_each_page_has_a_result():
    red().save("scan.tif", save_all=True, append_images=[blue(), red()])
    results = json_of("run", "ssd.prototxt", "scan.tif", "--draw", "album")["results"]
    assert [(result["page"], result["width"]) for result in results] == [(1, 64), (2, 48), (3, 64)]
    assert sorted(contents("album")) == ["scan-page1.png", "scan-page2.png", "scan-page3.png"]
    assert "scan.tif, page 2\n" in oarlock("run", "ssd.prototxt", "scan.tif").stdout
    assert "there are 3 pages" in oarlock("run", "ssd.prototxt", "scan.tif", "-o", "x.npz").stderr
    assert "scan.tif has 3 pages" in oarlock("check", "ssd.prototxt", "scan.tif").stderr


@pytest.mark.filterwarnings("ignore:.*(Corrupt EXIF|Truncated File)")
def test_a_page_that_is_cut_off_is_reported():
    red().save("scan.tif", save_all=True, append_images=[red(), red()])
    os.truncate("scan.tif", Path("scan.tif").stat().st_size // 2)
    results = json_of("run", "ssd.prototxt", "scan.tif", status=1)["results"]
    assert ["error" in result for result in results] == [False, True, True]


def test_the_demo_reads_each_page():
    with Image.open(SAMPLE) as line:
        red().save("scan.tif", save_all=True, append_images=[line])
    assert json_of("demo", "scan.tif")["text"] == "\n3141592653"


def test_a_phones_photo_is_one_picture():
    red().save("phone.mpo", save_all=True, append_images=[blue()])
    shutil.move("phone.mpo", "phone.jpg")
    assert written("phone.jpg", "--draw", "album") == ["phone.jpg"]
