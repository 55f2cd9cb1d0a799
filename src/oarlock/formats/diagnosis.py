"""Says what a file is instead, when its reader can't read it."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable

from oarlock.errors import ModelError
from oarlock.formats.files import File, read_head


class Kind(enum.Enum):
    """The files that models consist of."""

    PROGRAM_DESC = "a Paddle program"
    PIR = "a Paddle program in JSON"
    PADDLE_WEIGHTS = "a file of Paddle weights"
    LITE = "a Paddle Lite model"
    PROTOTXT = "a prototxt"
    CAFFEMODEL = "a caffemodel"
    ONNX = "an ONNX model"
    ONNX_DATA = "a file of ONNX weights"
    MEAN = "a mean file"
    ARCHIVE = "a tar archive"


_ARCHIVE = "is an archive. Unpack it, and load what it holds"
_WEB_PAGE = "is a web page. Download the file itself, from the page's raw or download link"
_CHECKPOINT = (
    "is a training checkpoint (a pickle), which Oarlock never reads. "
    "Export the model for inference, as paddle.jit.save does"
)
_SOLVER_STATE = "is a solver's state, from a training checkpoint. Use the .caffemodel that was saved with it"

# The first pattern that matches a file's first bytes tells what it is.
_SIGNS: dict[bytes, str | Kind] = {
    rb"\Z": "is empty. Did its download fail?",
    rb"\0{64,}\Z": "starts with nothing but zeros. Did its download finish?",
    rb"version https://git-lfs": "is a Git LFS pointer. Run `git lfs pull`, or download the file that it stands for",
    rb"(?i)\s*<(!|\?xml|html|head|body|meta|script|title|h1)": _WEB_PAGE,
    rb"PK\x03\x04.{26}[^\0]*data\.pkl": "is a PyTorch checkpoint, which Oarlock doesn't read",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|BZh[1-9]|\xfd7zXZ|\x28\xb5\x2f\xfd": _ARCHIVE,
    rb"\x1f\x8b\x08|.{257}ustar": Kind.ARCHIVE,
    rb"\x80[\x02-\x05][}\](c\x95]": _CHECKPOINT,
    rb"\x08[\x80-\xff]{0,4}[\0-\x7f](\x1a|\x12[^\0]*\.caffemodel)": _SOLVER_STATE,
    rb"\x08[\x03-\x20][\x12:]": Kind.ONNX,
    rb"\xff\xfe[^\0]\0|\xfe\xff\0": "is UTF-16 text. Save it as UTF-8",
    rb"\0{16}[^\0]\0{3}\x08": Kind.PADDLE_WEIGHTS,
    rb"\n[\x80-\xff]{0,4}[\0-\x7f]\x08\0\x10": Kind.PROGRAM_DESC,
    rb'\s*\{\s*"base_code"': Kind.PIR,
    rb"[\0-\x02]\0[ -~]{4}": Kind.LITE,
    # The net's name, and then its first layer, or the name and the shape of an input.
    rb"(\n.[ -~]*)?(\xa2\x06|\x12)[\x80-\xff]{0,4}[\0-\x7f][\n\x12\x1a\x22]|\n.[ -~]*\x1a.[ -~]+ ": Kind.CAFFEMODEL,
    rb"\x08\x01\x10[\x01-\x04]\x18": Kind.MEAN,
    rb"(.*\n)?[ \t]*(layers?\s*:?\s*\{|input\s*:)": Kind.PROTOTXT,
    rb"(.*\n)?[ \t]*(base_lr|lr_policy|max_iter|(train_|test_)?net)[ \t]*:": (
        "holds a solver's settings for training. Use the net's own prototxt, often named deploy.prototxt"
    ),
}
_TEXT = rb"[\t\n\r -~]+\Z"
_TEXT_KINDS = (Kind.PIR, Kind.PROTOTXT)

_BY_SUFFIX = {
    **dict.fromkeys((".zip", ".7z", ".rar", ".gz", ".bz2", ".xz", ".zst", ".tar", ".tgz"), _ARCHIVE),
    **dict.fromkeys((".pdparams", ".pdopt", ".pdema"), _CHECKPOINT),
    ".solverstate": _SOLVER_STATE,
    **dict.fromkeys((".part", ".crdownload", ".download"), "is a download that hasn't finished"),
}


def bad_file(path: File, expected: Kind, fault: str = "") -> ModelError:
    """`fault` follows the path in the message, unless the file turns out to be something else altogether."""
    head = read_head(path).removeprefix(b"\xef\xbb\xbf")
    found = next((verdict for sign, verdict in _SIGNS.items() if re.match(sign, head, re.DOTALL)), None)
    if found is Kind.ARCHIVE and expected is not Kind.ARCHIVE:
        found = _ARCHIVE
    if isinstance(found, str):
        return ModelError(f"{path} {found}")
    if found and found is not expected:
        return ModelError(f"{path} is {found.value}, and not {expected.value}. Are the files swapped or mixed up?")
    if not found and expected not in _TEXT_KINDS and re.match(_TEXT, head) and len(head) > 8:
        return ModelError(f"{path} is text, and not {expected.value}. Is it a server's error message?")
    return ModelError(f"{path} {fault or f'is not {expected.value}, or is cut short or damaged'}")


def remark_on(neighbours: Iterable[File]) -> str:
    """A sentence about a file that may have been taken for the missing one, if there is any."""
    suspects = sorted((file.name, _BY_SUFFIX[file.suffix]) for file in neighbours if file.suffix in _BY_SUFFIX)
    return "".join(f". {name} {verdict}" for name, verdict in suspects[:1])
