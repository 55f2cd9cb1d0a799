"""Tries the drop-ins on real clients. `make dropins` runs this in an environment with RapidOCR, OpenCV 5 and no Paddle.

OpenCV 5 must give OpenCV 4's recorded answers, and RapidOCR must read a page as it does on each real Paddle.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import cv2
from PIL import Image, ImageDraw, ImageFont

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from dropin_scripts import ON_OARLOCK, assert_as_recorded, take_notes

PAGE = """\
Harbour Rowing Club, annual report
The club has 214 members, of whom 63 joined this year.
Our crews raced at eleven regattas and won 17 medals.
Two boats were repaired after the storm of 9 February.
A new landing stage will be built before the spring.
Subscriptions brought in 48,350.00 and gifts 6,120.75.
The boathouse is open from 6:30 until sunset every day.
Beginners meet on Tuesdays, and need bring nothing.
Please rinse the oars and put them back in their racks.
Questions go to the secretary, at 12 Quay Street.
The next general meeting is on Saturday 14 March.
We thank all who gave their time to coach and to cook."""


def render_page(path: Path) -> None:
    page = Image.new("RGB", (960, 800), "white")
    ImageDraw.Draw(page).text((50, 40), PAGE, "black", ImageFont.load_default(28), spacing=24, stroke_width=1)
    page.save(path)


def read_in_turns(commands: list[tuple[list[str], dict[str, str]]], rounds: int) -> list[list[dict]]:
    """Each process's replies. In turns, a change in the machine's load falls on all alike."""
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        readers = [stack.enter_context(subprocess.Popen(x, env=os.environ | more, **pipes)) for x, more in commands]
        replies = {reader: [] for reader in readers}
        for reader in readers * rounds:
            print(file=reader.stdin, flush=True)
            replies[reader].append(json.loads(reader.stdout.readline()))
    return list(replies.values())


def compare_rapidocr(paddles: list[str], threads: int, rounds: int, folder: Path) -> None:
    render_page(folder / "page.png")
    script = [str(Path(__file__).with_name("read_page.py")), str(folder / "page.png"), str(threads)]
    same_client = {"PYTHONPATH": sysconfig.get_path("purelib")}
    commands = [([*ON_OARLOCK, *script], {}), *(([python, *script], same_client) for python in paddles)]
    ours, *others = results = read_in_turns(commands, 1 + rounds)
    lines = ours[0]["lines"]
    print(f"RapidOCR read {len(lines)} lines. With threads={threads}, the first page and the median of {rounds} more:")
    for first, *later in results:
        print(f"  {first['runtime']:14}{first['seconds']:7.3f} s{median(x['seconds'] for x in later):7.3f} s")
    for reply in (reply for replies in others for reply in replies):
        if reply["lines"] != lines:
            raise SystemExit(f"{reply['runtime']} read\n{reply['lines']}\nbut Oarlock read\n{lines}")
    print("The text is the same on all.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paddles", nargs="+", metavar="PYTHON", help="one that has Paddle, of this Python's version")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if find_spec("paddle") or hasattr(cv2.dnn, "readNetFromCaffe"):
        raise SystemExit("This environment must have neither Paddle nor OpenCV 4.")
    with tempfile.TemporaryDirectory() as folder:
        assert_as_recorded(take_notes(ON_OARLOCK, "opencv", Path(folder)), "opencv")
        print(f"OpenCV {cv2.__version__} gives OpenCV 4's answers.")
        compare_rapidocr(args.paddles, args.threads, args.rounds, Path(folder))


if __name__ == "__main__":
    main()
