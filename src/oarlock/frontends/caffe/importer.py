"""Walks a Caffe net, and lets each layer's function add to the graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.caffemodel import read_caffemodel
from oarlock.formats.prototxt import read_prototxt
from oarlock.frontends.caffe.layer import LAYERS, Layer
from oarlock.frontends.caffe.message import Message
from oarlock.frontends.imported import ImportedModel, Port, naming, refuse_missing
from oarlock.frontends.locate import CAFFE_WEIGHTS, find_weights
from oarlock.ir import FLOAT32, UNKNOWN, Origin, Shape, ShapeError, TensorType, Value, propagate
from oarlock.ops import Emitter

TRAINING_FIELDS = ("loss_weight", "propagate_down", "param", "phase", "include", "exclude")
PHASES = {"TRAIN": "TRAIN", "TEST": "TEST"}


def import_caffe(path: Path, weights_path: Path | None) -> ImportedModel:
    net = Message(read_prototxt(path))
    with naming(path):
        if "layers" in net:
            raise UnsupportedError("Oarlock doesn't read the V0 and V1 `layers` syntax")
        state = net.message("state")
        layers = [layer for layer in net.messages("layer") if _is_included(layer, state)]
        if not layers:
            raise ModelError("the prototxt has no layers")
        counts = Counter(layer.get("type", "") for layer in layers)
    refuse_missing(path, "layers", counts.keys() - LAYERS.keys() - {"Input"})

    importer = _Importer(weights_path or find_weights(path, CAFFE_WEIGHTS))
    with naming(path):
        importer.declare_inputs(net.all("input", str), _net_input_shapes(net))
        for layer in layers:
            importer.run(layer)
        net.ignore("name", "force_backward", "debug_info", "state", "layer")
        net.refuse_unread()
    graph = importer.emitter.finish(importer.unconsumed.values())
    shapes = [
        tuple(n if isinstance(n, int) else None for n in shape) for shape in importer.declared_shapes(graph.outputs)
    ]
    outputs = tuple(Port(name, FLOAT32, shape) for name, shape in zip(importer.unconsumed, shapes, strict=True))
    return ImportedModel(path, "Caffe", graph, tuple(importer.inputs), outputs, counts, importer.weight_bytes)


def _is_included(layer: Message, state: Message) -> bool:
    """Whether a layer is part of the net in the TEST phase."""
    level, stages = state.get("level", 0), set(state.all("stage", str))

    def holds(rule: Message) -> bool:
        return (
            rule.choice("phase", "TEST", PHASES) == "TEST"
            and rule.get("min_level", level) <= level <= rule.get("max_level", level)
            and stages.issuperset(rule.all("stage", str))
            and stages.isdisjoint(rule.all("not_stage", str))
        )

    if "include" in layer:
        return any(map(holds, layer.messages("include")))
    return not any(map(holds, layer.messages("exclude")))


def _net_input_shapes(net: Message) -> list[list[int]]:
    sizes = net.all("input_dim", int)
    return [shape.all("dim", int) for shape in net.messages("input_shape")] + [
        sizes[start : start + 4] for start in range(0, len(sizes), 4)
    ]


class _Importer:
    def __init__(self, weights_path: Path | None) -> None:
        self.emitter = Emitter()
        self.inputs: list[Port] = []
        self.unconsumed: dict[str, Value] = {}
        """The tops that nothing has read yet. What is left at the end are the outputs."""
        self.weight_bytes = 0
        self._tops: dict[str, Value] = {}
        self._weights_file = weights_path
        self._blobs = read_caffemodel(weights_path) if weights_path else {}
        self._shared: set[str] = set()

    def declare_inputs(self, names: list[str], shapes: list[list[int]]) -> None:
        shapes = shapes * len(names) if len(shapes) == 1 else shapes
        if len(shapes) != len(names):
            raise ModelError(f"the inputs {names} need a shape each, but {len(shapes)} are given")
        for name, shape in zip(names, shapes, strict=True):
            self.inputs.append(Port(name, FLOAT32, tuple(size if size > 0 else None for size in shape)))
            self._write(name, self.emitter.input(TensorType(FLOAT32, (UNKNOWN,) * len(shape)), name))

    def declared_shapes(self, values: Sequence[Value]) -> list[Shape]:
        """At the declared input sizes. Some nets declare sizes that they can't run at, and are reshaped before use."""
        inputs = [TensorType(FLOAT32, tuple(size or UNKNOWN for size in port.shape)) for port in self.inputs]
        try:
            return [type.shape for type in propagate(self.emitter.finish(values), inputs)]
        except ShapeError:
            return [value.type.shape for value in values]

    def run(self, message: Message) -> None:
        origin = self.emitter.origin = Origin(message.get("type", ""), message.get("name", ""))
        with naming(origin):
            tops = message.all("top", str)
            if origin.kind == "Input":
                shapes = message.message("input_param").messages("shape")
                self.declare_inputs(tops, [shape.all("dim", int) for shape in shapes])
            else:
                results = self._apply(origin, message)
                if len(results) != len(tops):
                    raise UnsupportedError(f"it has {len(tops)} tops, where Oarlock computes {len(results)}")
                for name, value in zip(tops, results, strict=True):
                    self._write(name, value)
            message.ignore(*TRAINING_FIELDS)
            message.refuse_unread()

    def _apply(self, origin: Origin, message: Message) -> list[Value]:
        shared = [name for blob in message.messages("param") for name in blob.all("name", str) if name]
        if not self._shared.isdisjoint(shared):
            raise UnsupportedError("it shares its weights with another layer")
        self._shared.update(shared)
        bottoms = list(map(self._read, message.all("bottom", str)))
        if not bottoms:
            raise ModelError("it has no bottom")
        blobs, source = self._blobs.get(origin.name, []), self._weights_file
        layer = Layer(origin.kind, origin.name, message, bottoms, blobs, source, lambda x: self.declared_shapes([x])[0])
        results = LAYERS[layer.type](self.emitter, layer)
        layer.check_blobs_taken()
        self.weight_bytes += sum(blob.nbytes for blob in layer.blobs)
        return results if isinstance(results, list) else [results]

    def _read(self, name: str) -> Value:
        if name not in self._tops:
            raise ModelError(f"no earlier layer has the top {name!r}")
        self.unconsumed.pop(name, None)
        return self._tops[name]

    def _write(self, name: str, value: Value) -> None:
        value.name = value.name or name
        self._tops[name] = self.unconsumed[name] = value
