"""Export the benchmark's models, each as OUT/name/inference.pdmodel, inference.pdiparams and model.onnx."""

import argparse
import shutil
from pathlib import Path

import paddle
import paddle2onnx
import speech_and_video
from networks import NETWORKS, ONNX, PROGRAM, PUBLISHED, WEIGHTS
from paddle import nn
from paddle.vision import models


def encoder(layers: int, width: int, heads: int, normalize_before: bool) -> nn.Layer:
    layer = nn.TransformerEncoderLayer(width, heads, 4 * width, 0.0, "gelu", normalize_before=normalize_before)
    return nn.TransformerEncoder(layer, layers)


class VisionTransformer(nn.Layer):
    """The size of DeiT-Tiny."""

    def __init__(self) -> None:
        super().__init__()
        self.patches, self.places = nn.Conv2D(3, 192, 16, 16), self.create_parameter([1, 196, 192])
        self.encoder, self.norm, self.head = encoder(12, 192, 3, True), nn.LayerNorm(192), nn.Linear(192, 1000)

    def forward(self, image: paddle.Tensor) -> paddle.Tensor:
        tokens = self.patches(image).flatten(2).transpose([0, 2, 1]) + self.places
        return self.head(self.norm(self.encoder(tokens)).mean(1))


class FirstOutput(nn.Layer):
    """Leaves out the heads that only help training."""

    def __init__(self, network: nn.Layer) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: paddle.Tensor) -> paddle.Tensor:
        return self.network(image)[0]


BUILDERS = {
    "googlenet": lambda: FirstOutput(models.googlenet()),
    "text_encoder": lambda: encoder(6, 384, 12, False),  # The size of MiniLM-L6.
    "long_text_encoder": lambda: encoder(6, 384, 12, False),
    "vision_transformer": VisionTransformer,
    **speech_and_video.BUILDERS,
}


def calibrate_batch_norm(network: nn.Layer, shape: list[int]) -> None:
    """Give batch norm the statistics of random pictures: with its initial ones, untrained activations vanish."""
    for layer in network.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0  # so that one batch replaces the statistics; Paddle has no public setter
    network.train()
    with paddle.no_grad():
        network(paddle.uniform([4, *shape[1:]], min=-1, max=1))
    network.eval()


def save_untrained(target: Path) -> None:
    paddle.seed(0)
    network, shape = (BUILDERS.get(target.name) or getattr(models, target.name))(), list(NETWORKS[target.name].shape)
    calibrate_batch_norm(network, shape)
    paddle.jit.save(network, str(target / "inference"), [paddle.static.InputSpec(shape, "float32", "input")])


def copy_model(source: Path, target: Path) -> None:
    for file in (PROGRAM, WEIGHTS):
        if not (source / file).is_file():
            raise SystemExit(f"{source / file} does not exist")
        shutil.copyfile(source / file, target / file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--models", type=Path, metavar="FOLDER", help=f"holds the subfolders {', '.join(PUBLISHED)}")
    arguments = parser.parse_args()

    for name in NETWORKS:
        target = arguments.out / name
        if (target / ONNX).exists():
            continue
        if name in PUBLISHED and not arguments.models:
            print(f"{name}: left out, as no --models folder was given")
            continue
        target.mkdir(parents=True, exist_ok=True)
        if name in PUBLISHED:
            copy_model(arguments.models / name, target)
        else:
            save_untrained(target)
        paddle2onnx.export(*(str(target / file) for file in (PROGRAM, WEIGHTS, ONNX)), opset_version=17, verbose=False)
        print(f"{name}: exported")


if __name__ == "__main__":
    main()
