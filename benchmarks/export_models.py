"""Export the benchmark's models, each as OUT/name/inference.pdmodel, inference.pdiparams and model.onnx."""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import paddle
import paddle2onnx
from paddle import nn
from paddle.vision import models

CLASSIFIERS: dict[str, Callable[[], nn.Layer]] = {
    "mobilenet_v1": models.mobilenet_v1,
    "resnet18": models.resnet18,
}
CLASSIFIER_INPUT = [1, 3, 224, 224]
USER_MODELS = ["ppocr_v4_det", "ppocr_v4_rec"]
PROGRAM, WEIGHTS, ONNX = "inference.pdmodel", "inference.pdiparams", "model.onnx"


def calibrate_batch_norm(network: nn.Layer) -> None:
    """Give batch norm the statistics of random pictures: with its initial ones, untrained activations vanish."""
    for layer in network.sublayers():
        if isinstance(layer, nn.BatchNorm2D):
            layer._momentum = 0.0  # so that one batch replaces the statistics; Paddle has no public setter
    network.train()
    with paddle.no_grad():
        network(paddle.uniform([8, *CLASSIFIER_INPUT[1:]], min=-1, max=1))
    network.eval()


def save_classifier(build: Callable[[], nn.Layer], target: Path) -> None:
    paddle.seed(0)
    network = build()
    calibrate_batch_norm(network)
    paddle.jit.save(network, str(target / "inference"), [paddle.static.InputSpec(CLASSIFIER_INPUT, "float32", "image")])


def copy_model(source: Path, target: Path) -> None:
    for file in (PROGRAM, WEIGHTS):
        if not (source / file).is_file():
            raise SystemExit(f"{source / file} does not exist")
        shutil.copyfile(source / file, target / file)


def export(target: Path, write_paddle_model: Callable[[Path], None]) -> None:
    if (target / ONNX).exists():
        print(f"{target.name}: already exported")
        return
    target.mkdir(parents=True, exist_ok=True)
    write_paddle_model(target)
    program, weights, onnx = (str(target / file) for file in (PROGRAM, WEIGHTS, ONNX))
    paddle2onnx.export(program, weights, onnx, opset_version=17, verbose=False)
    print(f"{target.name}: exported")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--models", type=Path, metavar="FOLDER", help=f"holds the subfolders {', '.join(USER_MODELS)}")
    arguments = parser.parse_args()

    for name, build in CLASSIFIERS.items():
        export(arguments.out / name, partial(save_classifier, build))
    for name in USER_MODELS:
        if arguments.models:
            export(arguments.out / name, partial(copy_model, arguments.models / name))
        elif not (arguments.out / name / ONNX).exists():
            print(f"{name}: left out, as no --models folder was given")


if __name__ == "__main__":
    main()
