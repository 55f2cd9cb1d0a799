"""Measure what 8 and 16 bits cost the published models in accuracy, and what they gain in speed.

MODELS has the folders ppocr_v4_rec (with ppocr_keys_v1.txt), ppocr_v4_det, humanseg_v2_lite and ppocr_v2_cls.
"""

import argparse
import itertools
import json
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import worn_lines
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps
from tables import print_heading, print_row, times
from turns import Engine, Worker, median_times
from worn_lines import Fonts

import oarlock
from oarlock.cli.pictures.recipe import Recipe
from oarlock.cli.pictures.settings import recognition, text_detection

Array = NDArray[Any]

CALIBRATION_SAMPLES = 128
PAGE, PORTRAIT = (384, 320), (256, 144)
MATCHING_IOU = 0.8
TIMING_ROUNDS = 4


class Task(NamedTuple):
    pictures: str
    """What they are, in words."""
    calibrating: list[Array]
    testing: list[Array]
    decode: Callable[[Array], Any]
    """From a picture's output to its answer."""
    measure: str
    agreement: Callable[[Sequence[Any], Sequence[Any]], float]
    truth: Sequence[Any] | None = None


class Material(NamedTuple):
    fonts: Fonts
    portraits: Sequence[Path] = ()


def tensor(recipe: Recipe, picture: Image.Image) -> Array:
    return recipe.prepare(picture).pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C")


def line_recipe(step: str, width: int) -> Recipe:
    steps = [{"DecodeImage": {"img_mode": "BGR"}}, {step: {"image_shape": [3, 48, width]}}]
    return recognition.read({"PreProcess": {"transform_ops": steps}})


def share_equal(answers: Sequence[Any], others: Sequence[Any]) -> float:
    return float(np.mean([answer == other for answer, other in zip(answers, others, strict=True)]))


def recogniser(folder: Path, material: Material) -> Task:
    """Spaces don't count, as in PaddleOCR's own measure."""
    characters = ["", *(folder / "ppocr_keys_v1.txt").read_text("utf-8").splitlines(), ""]
    recipe = line_recipe("RecResizeImg", 320)
    sets = worn_lines.lines(CALIBRATION_SAMPLES, 1, material.fonts), worn_lines.lines(1000, 2, material.fonts)
    return Task(
        "worn, rendered lines, half Chinese and half Latin",
        *([tensor(recipe, line.picture) for line in lines] for lines in sets),
        lambda scores: "".join(characters[index] for index, _ in itertools.groupby(scores.argmax(1))),
        "lines",
        share_equal,
        [line.text.replace(" ", "") for line in sets[1]],
    )


def classifier(folder: Path, material: Material) -> Task:
    recipe, turns = line_recipe("ClsResizeImg", 192), [index // 2 % 2 for index in range(1000)]
    sets = worn_lines.lines(CALIBRATION_SAMPLES, 3, material.fonts), worn_lines.lines(len(turns), 4, material.fonts)
    return Task(
        "such lines, half of them upside down",
        *([tensor(recipe, x.picture.rotate(180 * n)) for x, n in zip(lines, turns, strict=False)] for lines in sets),
        np.argmax,
        "top-1",
        share_equal,
        turns,
    )


def detector(folder: Path, material: Material) -> Task:
    recipe = text_detection.usual_recipe(has_size=False)

    def boxes(scores: Array) -> Array:
        found = [[*line.min(0), *line.max(0)] for _, line in recipe.lines.find(scores[0], recipe.threshold)]
        return np.reshape(found, (-1, 4))

    sets = (worn_lines.pages(count, seed, material.fonts, PAGE) for count, seed in [(CALIBRATION_SAMPLES, 5), (100, 6)])
    return Task(
        f"worn, rendered pages of such lines, {PAGE[0]}x{PAGE[1]}",
        *([tensor(recipe, page) for page in pages] for pages in sets),
        boxes,
        f"boxes, at an IoU above {MATCHING_IOU}",
        share_matched,
    )


def share_matched(pages: Sequence[Array], others: Sequence[Array]) -> float:
    """Of the boxes on both sides, so that lost and added ones count alike."""
    matched = total = 0
    for boxes, other in zip(pages, others, strict=True):
        a, b = boxes[:, None], other[None]
        common = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
        matches = common > MATCHING_IOU * (sum((x[..., 2:] - x[..., :2]).prod(-1) for x in (a, b)) - common)
        matched += 2 * min(matches.any(0).sum(), matches.any(1).sum())
        total += len(boxes) + len(other)
    return matched / total


def segmenter(folder: Path, material: Material) -> Task:
    random = np.random.default_rng(7)
    photos = [Image.open(file).convert("RGB") for file in material.portraits] or recorded_pictures(folder)

    def crop(photo: Image.Image) -> Array:
        size = np.multiply(photo.size, random.uniform(0.6, 1))
        corner = random.uniform(0, photo.size - size)
        part = ImageOps.fit(photo.crop((*corner, *corner + size)), PORTRAIT, centering=(0.5, 0.2))
        for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            part = change(part).enhance(random.uniform(0.6, 1.3))
        pixels = np.asarray(ImageOps.mirror(part) if random.random() < 0.5 else part, np.float32)
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / 127.5 - 1)

    source = f"{len(photos)} given portraits" if material.portraits else "the one portrait in the model's recorded runs"
    return Task(
        f"crops of {source}, mirrored and recoloured. Calibration has other crops of the same",
        *([crop(photos[index % len(photos)]) for index in range(count)] for count in (CALIBRATION_SAMPLES, 200)),
        lambda scores: scores.argmax(0) == 1,
        "mean IoU of masks",
        lambda masks, others: np.mean([mask_iou(*pair) for pair in zip(masks, others, strict=True)]),
    )


def recorded_pictures(folder: Path) -> list[Image.Image]:
    images = (image for run in sorted(folder.glob("run*.npz")) for image in np.load(run)["in0"])
    return [Image.fromarray(np.rint((x.transpose(1, 2, 0) + 1) * 127.5).astype(np.uint8)) for x in images]


def mask_iou(mask: Array, other: Array) -> float:
    return (mask & other).sum() / union if (union := (mask | other).sum()) else 1


TASKS = {
    "ppocr_v4_rec": recogniser,
    "ppocr_v4_det": detector,
    "humanseg_v2_lite": segmenter,
    "ppocr_v2_cls": classifier,
}


def timed_run(scratch: Path, model: Path, x: Array) -> Path:
    """A case of its own, as engines.py describes it."""
    folder, loaded = Path(tempfile.mkdtemp(dir=scratch)), oarlock.load(model, backend="reference")
    program, weights = (str(next(model.resolve().glob(pattern))) for pattern in ("*.pdmodel", "*.pdiparams"))
    ports = {"inputs": [loaded.inputs[0].name], "outputs": [loaded.outputs[0].name]}
    (folder / "case.json").write_text(json.dumps({"model": program, "params": weights, **ports}))
    np.savez(folder / "run.npz", in0=x)
    return folder / "run.npz"


def compare_precisions(folder: Path, task: Task, scratch: Path, threads: int) -> None:
    result = oarlock.quantize(folder, task.calibrating, scratch / folder.name, threads=threads)
    work = sum(layer.share_of_work for layer in result.layers if layer.quantized)
    variants = {"float32": (folder, "float32"), "fast": (folder, "fast"), "int8": (result.path, "float32")}
    with ExitStack() as stack:
        workers = []
        for path, precision in variants.values():
            engine = Engine("oarlock_fast" if precision == "fast" else "oarlock")
            workers.append(stack.enter_context(Worker(engine, timed_run(scratch, path, task.testing[0]), threads)))
            workers[-1].ask("start")
        milliseconds = median_times(workers, TIMING_ROUNDS)
    answers = {}
    for (name, (path, precision)), time in zip(variants.items(), milliseconds, strict=True):
        model = oarlock.load(path, threads=threads, precision=precision)
        answers[name] = [task.decode(model.run(x)[0][0]) for x in task.testing]
        right = task.truth and f"{share_equal(answers[name], task.truth):.1%}"
        same = name != "float32" and f"{task.agreement(answers[name], answers['float32']):.1%} ({task.measure})"
        size = (result.quantized_bytes if name == "int8" else result.float_bytes) / 1e6
        label = f"int8, {work:.0%} of the work" if name == "int8" else name
        print_row([folder.name, label, right, same, time, times(milliseconds[0] / time), size])


def accuracy(
    models: Path, threads: int = 1, material: Material | None = None, names: Sequence[str] = (*TASKS,)
) -> None:
    material = material or Material(Fonts(*map(worn_lines.installed_fonts, Fonts._fields)))
    columns = "Model", "Precision", "Right", "As in float32", "ms", "Speed", "Weights, MB"
    print_heading(f"Fewer bits, calibrated on {CALIBRATION_SAMPLES} other pictures, threads: {threads}", *columns)
    notes = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            if not (models / name).is_dir():
                notes.append(f"{name}: not in {models}")
                continue
            task = TASKS[name](models / name, material)
            compare_precisions(models / name, task, Path(scratch), threads)
            notes.append(f"{name}: {len(task.testing):,} {task.pictures}")
    print("", *(f"- {note}." for note in notes), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, metavar="MODELS")
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--threads", type=int, default=1)
    for script in Fonts._fields:
        parser.add_argument(f"--{script}", type=Path, nargs="+", metavar="FONT", help="by default, from fontconfig")
    parser.add_argument("--portraits", type=Path, nargs="+", default=(), metavar="PICTURE", help="for HumanSeg")
    arguments = parser.parse_args()
    fonts = Fonts(*(getattr(arguments, script) or worn_lines.installed_fonts(script) for script in Fonts._fields))
    accuracy(arguments.models, arguments.threads, Material(fonts, arguments.portraits), arguments.only)


if __name__ == "__main__":
    main()
