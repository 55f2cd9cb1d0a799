"""The benchmark's models and their inputs."""

from typing import NamedTuple


class Network(NamedTuple):
    group: str
    shape: tuple[int, ...]
    """Of its one input."""


PICTURE = (1, 3, 224, 224)
NETWORKS = {
    "mobilenet_v1": Network("headline", PICTURE),
    "mobilenet_v2": Network("headline", PICTURE),
    "mobilenet_v3_small": Network("headline", PICTURE),
    "mobilenet_v3_large": Network("headline", PICTURE),
    "shufflenet_v2_x1_0": Network("headline", PICTURE),
    "squeezenet1_1": Network("headline", PICTURE),
    "resnet18": Network("headline", PICTURE),
    "resnet50": Network("headline", PICTURE),
    "ppocr_v4_det": Network("headline", (1, 3, 640, 640)),
    "ppocr_v4_rec": Network("headline", (1, 3, 48, 320)),
    "ppocr_v2_cls": Network("sizes", (1, 3, 48, 192)),
    "densenet121": Network("other", PICTURE),
    "resnext50_32x4d": Network("other", PICTURE),
    "googlenet": Network("other", PICTURE),
    "text_encoder": Network("other", (1, 128, 384)),
    "long_text_encoder": Network("other", (1, 512, 384)),
    "quartznet": Network("other", (1, 64, 500)),
    "video_resnet": Network("other", (1, 3, 16, 112, 112)),
    # No kernel or rule may be tuned on these.
    "densenet169": Network("unseen", PICTURE),
    "resnext50_64x4d": Network("unseen", PICTURE),
    "inception_v3": Network("unseen", (1, 3, 299, 299)),
    "vocoder": Network("unseen", (1, 80, 100)),
    "volume_unet": Network("unseen", (1, 1, 32, 48, 48)),
    "vision_transformer": Network("unseen", PICTURE),
}
PUBLISHED = ("ppocr_v4_det", "ppocr_v4_rec", "ppocr_v2_cls")
PROGRAM, WEIGHTS, ONNX = "inference.pdmodel", "inference.pdiparams", "model.onnx"
