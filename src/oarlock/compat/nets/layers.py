"""A prototxt's layers and inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oarlock.errors import UnsupportedError
from oarlock.formats.files import File
from oarlock.formats.prototxt import Field, read_prototxt
from oarlock.frontends.caffe.importer import ADVICE
from oarlock.frontends.caffe.inputs import input_ports, is_input
from oarlock.frontends.caffe.layer import find_importer, full_type
from oarlock.frontends.caffe.message import Message
from oarlock.frontends.caffe.net import inference_layers
from oarlock.frontends.imported import naming, refuse_missing
from oarlock.frontends.selection import Sizes

ANY_IMAGES = (None,) * 4


@dataclass(frozen=True, eq=False)
class LayerInfo:
    name: str
    type: str
    bottoms: tuple[str, ...]
    tops: tuple[str, ...]
    is_input: bool
    message: Message


def read_layers(path: File, stages: Sequence[str]) -> list[LayerInfo]:
    """Those of the TEST phase. `stages` add to the ones that the prototxt states."""
    net = Message(read_prototxt(path))
    with naming(path):
        state = [*net.message("state").fields, *(Field("stage", 0, stage) for stage in stages)]
        staged = Message([*(field for field in net.fields if field.name != "state"), Field("state", 0, state)])
        layers = list(map(_describe, inference_layers(staged)))
        missing = {full_type(x.message) for x in layers if not x.is_input and not find_importer(x.message)}
    refuse_missing(path, "layers", missing, ADVICE, survey=None)
    return layers


def _describe(message: Message) -> LayerInfo:
    name, type = message.get("name", "input"), message.get("type", "")
    if (is_fed := is_input(message, {})) and type not in ("Input", "MemoryData"):
        raise UnsupportedError(f"{type} {name!r} reads a data set, which Oarlock doesn't. Use the deploy prototxt")
    return LayerInfo(name, type, tuple(message.all("bottom", str)), tuple(message.all("top", str)), is_fed, message)


def declared_shapes(layer: LayerInfo) -> dict[str, Sizes]:
    """Of an input layer's tops. OpenCV lets it state none."""
    is_open = layer.type == "Input" and "shape" not in layer.message.message("input_param")
    ports = input_ports(layer.message, dict.fromkeys(layer.tops, ANY_IMAGES) if is_open else {})
    return {port.name: port.shape for port in ports}


def input_layer(shapes: Mapping[str, Sizes]) -> Message:
    """A layer that declares these blobs."""
    stated = [Field("shape", 0, [Field("dim", 0, str(size or 0)) for size in shape]) for shape in shapes.values()]
    tops = [Field("top", 0, name) for name in shapes]
    return Message([Field("type", 0, "Input"), *tops, Field("input_param", 0, stated)])
