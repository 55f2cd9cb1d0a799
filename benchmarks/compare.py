"""Measure Oarlock beside its peers, on the models that export_models.py wrote to OUT. docs/performance.md explains."""

import argparse
import os
import re
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import chart
import experience
from accuracy import accuracy
from endurance import endurance
from exported import exported
from exported_module import module_starts
from from_onnx import TIMED, beside_onnx_runtime, beside_paddle_files
from litert_models import convert_for_litert
from memory import memory
from networks import NETWORKS, ONNX
from new_sizes import IMAGES, new_sizes
from precisions import FAST, FLOAT32, OPENVINO_DEFAULT, compare_precisions
from published import published
from quantized import compare_int8
from speed import compare
from turns import Engine
from web import compare_on_the_web

from oarlock.jit import TARGETS, choose_target

ENGINES = [Engine("oarlock"), Engine("onnxruntime"), Engine("openvino")]
OTHER_PYTHONS = ("paddle", "lite", "litert")
AVX2_ONLY = {"OARLOCK_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2"}
PARTS = ("headline", "other", "unseen", "avx2", "fast", "int8", "published", "accuracy", "onnx")
PARTS += ("sizes", "start", "memory", "large", "cores", "endurance", "export", "web")


def fast_precision(headline: list[Path], unseen: list[Path], threads: list[int]) -> None:
    for title, folders in (("headline models", headline), ("unseen networks", unseen)):
        if folders:
            compare_precisions(
                f"The fast precision, on the {title}", folders, threads, [FAST, FLOAT32, OPENVINO_DEFAULT]
            )
    if headline and TARGETS["avx2"].runs_here() and choose_target() != TARGETS["avx2"]:
        with mock.patch.dict(os.environ, AVX2_ONLY):
            compare_precisions("The fast precision, limited to AVX2", headline, threads, [FAST, FLOAT32])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--match", type=re.compile, default="", metavar="REGEX", help="only models with such a name")
    parser.add_argument("--models", type=Path, metavar="FOLDER", help="has recorded cases of published models")
    parser.add_argument("--onnx", type=Path, metavar="FOLDER", help="has the models that onnx_models.py gathered")
    parser.add_argument("--paddle", metavar="PYTHON", help="one that has Paddle 2.6")
    parser.add_argument("--lite", metavar="PYTHON", help="one that has Paddle Lite")
    parser.add_argument("--litert", metavar="PYTHON", help="one that has LiteRT and onnx2tf")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="where to draw the headline speeds")
    arguments = parser.parse_args()
    paddle, lite, litert = ([Engine(name, x)] if (x := getattr(arguments, name)) else [] for name in OTHER_PYTHONS)

    def folders(group: str) -> list[Path]:
        names = [name for name, network in NETWORKS.items() if network.group == group and arguments.match.search(name)]
        return [arguments.out / name for name in names if (arguments.out / name / ONNX).exists()]

    print(", ".join(f"{engine.name} {version(engine.name)}" for engine in ENGINES))
    headline, parts, threads = folders("headline"), arguments.parts, arguments.threads
    if "headline" in parts and headline:
        if litert:
            convert_for_litert(headline, arguments.litert)
        speeds = compare("Headline models", headline, threads, ENGINES, litert + paddle + lite)
        if arguments.chart:
            chart.draw(speeds, arguments.chart)
    for group in ("other", "unseen"):
        if group in parts and folders(group):
            compare(f"{group.capitalize()} networks", folders(group), threads, ENGINES)
    if "avx2" in parts and headline and TARGETS["avx2"].runs_here():
        with mock.patch.dict(os.environ, AVX2_ONLY):
            compare("Limited to AVX2", headline, threads, ENGINES[::2])
    if "fast" in parts:
        fast_precision(headline, folders("unseen"), threads)
    if "int8" in parts and headline:
        compare_int8(headline, threads)
    if "published" in parts and arguments.models:
        published(arguments.models, arguments.match, threads)
    if "accuracy" in parts and arguments.models:
        accuracy(arguments.models)
    if "onnx" in parts:
        trained = sorted(run.parent for run in arguments.onnx.glob(f"*/{TIMED}")) if arguments.onnx else []
        if trained := [folder for folder in trained if arguments.match.search(folder.name)]:
            beside_onnx_runtime(trained, threads)
        if both := headline + folders("sizes") + folders("other") + folders("unseen"):
            beside_paddle_files(both, threads[0])
    if "sizes" in parts and (changing := experience.among(headline + folders("sizes"), list(IMAGES))):
        new_sizes(changing, threads, ENGINES)
    if "start" in parts:
        experience.start_and_memory(headline + folders("sizes"), ENGINES[1:] + paddle)
    if "memory" in parts:
        memory(experience.among(headline, experience.STARTED))
    if "large" in parts:
        experience.large_inputs(headline)
    if "cores" in parts:
        experience.shared_cores(headline)
    if "endurance" in parts:
        endurance(headline)
    if "export" in parts:
        exported(experience.among(headline, experience.STARTED), threads)
        module_starts(experience.among(headline, experience.STARTED))
    if "web" in parts:
        compare_on_the_web(headline)


if __name__ == "__main__":
    main()
