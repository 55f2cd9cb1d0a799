"""A net with its weights, and the models that run parts of it."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from oarlock.api.model import Model, prepare
from oarlock.compat.nets.layers import declared_shapes, input_layer, read_layers
from oarlock.compat.nets.weights import BlobKey, GivenWeights, NotedWeights, NotingImporter
from oarlock.errors import InputError
from oarlock.formats.files import File
from oarlock.frontends import ImportedModel, Port, Source
from oarlock.frontends.caffe.importer import NetImporter
from oarlock.frontends.caffe.weights import shared_names
from oarlock.frontends.imported import naming
from oarlock.frontends.locate import check_exists
from oarlock.frontends.selection import EVERYTHING, Sizes, as_sizes
from oarlock.frontends.sources import as_file
from oarlock.ir import FLOAT32, Array, ShapeError, TensorType, Value, propagate
from oarlock.lazy import lazy
from oarlock.limits import USUAL_LIMITS, under

Tap: TypeAlias = tuple[int, str]
"""A blob as it is just after the layer of that index. A later layer may change it in place."""

MOST_KEPT_PARTS = 4
"""Each that has run holds a packed copy of its weights."""


class Part:
    """Some of a net's layers. They are compiled when they first run."""

    def __init__(self, imported: ImportedModel, threads: int | None) -> None:
        self._imported, self._threads = imported, threads

    @lazy
    def model(self) -> Model:
        with under(USUAL_LIMITS):
            return prepare(self._imported, "native", self._threads)

    def shapes(self, inputs: Iterable[Sequence[int]]) -> list[Sizes | None]:
        """Of the taps, without a run. None stands for what depends on the data."""
        shapes = list(map(tuple, inputs))
        try:
            types = propagate(self._imported.graph, [TensorType(FLOAT32, shape) for shape in shapes])
        except ShapeError as error:
            raise InputError(f"the net can't take inputs of the shapes {shapes}: {error}") from None
        return [None if type.known_shape is None else as_sizes(type.shape) for type in types]


class CaffeNet:
    """Its weights never change: `with_blobs` makes another."""

    def __init__(
        self,
        prototxt: Source,
        weights: Source | None,
        *,
        stages: Sequence[str] = (),
        threads: int | None = None,
        importer_class: type[NetImporter] = NetImporter,
    ) -> None:
        path = existing_file(prototxt, "prototxt")
        self.path, self.layers = str(path), read_layers(path, stages)
        self._threads, self._importer_class = threads, importer_class
        with naming(path):
            declared = [declared_shapes(layer) for layer in self.layers if layer.is_input]
        self.input_shapes = {name: shape for shapes in declared for name, shape in shapes.items()}
        self.blobs: dict[BlobKey, Array] = {}
        self.blob_keys: list[list[BlobKey]] = []
        """For each layer."""
        self.invented: set[BlobKey] = set()
        """The first blob of each layer that has no weights, and that no program has set since."""
        self._parts: dict[Any, Part] = {}
        self._read_weights(None if weights is None else existing_file(weights, "weights"))

    def with_blobs(self, blobs: Mapping[BlobKey, Array]) -> CaffeNet:
        self._parts.clear()  # This net seldom runs again.
        other = copy.copy(self)
        other.blobs, other.invented, other._parts = {**self.blobs, **blobs}, self.invented.difference(blobs), {}
        return other

    def without_weights(self, layers: Iterable[int]) -> list[str]:
        """The names of those of these layers that would run on zeros or noise."""
        return [self.layers[index].name for index in layers if not self.invented.isdisjoint(self.blob_keys[index])]

    def part(self, layers: tuple[int, ...], inputs: Mapping[str, Sequence[int]], taps: tuple[Tap, ...]) -> Part:
        """The layers of these indices, fed with blobs of these ranks. It gives the taps in order."""
        key = layers, tuple((name, len(shape)) for name, shape in inputs.items()), taps
        part = self._parts.pop(key) if key in self._parts else Part(self._import(layers, inputs, taps), self._threads)
        self._parts[key] = part  # Last, as the latest in use.
        if len(self._parts) > MOST_KEPT_PARTS:
            del self._parts[next(iter(self._parts))]
        return part

    def _read_weights(self, path: File | None) -> None:
        messages = [layer.message for layer in self.layers]
        weights = NotedWeights(path, messages)
        computing = [index for index, layer in enumerate(self.layers) if not layer.is_input]
        self._walk(NotingImporter(weights, EVERYTHING), computing, self.input_shapes)
        for index, message in enumerate(messages):
            blobs, names = weights.noted[message], dict(enumerate(shared_names(message)))
            keys = [names.get(number) or (index, number) for number in range(len(blobs))]
            self.blob_keys.append(keys)
            for key, blob in zip(keys, blobs, strict=True):
                self.blobs.setdefault(key, blob)
            self.invented.update(keys[: message in weights.invented])

    def _import(self, layers: Sequence[int], inputs: Mapping[str, Sequence[int]], taps: Sequence[Tap]) -> ImportedModel:
        messages = [layer.message for layer in self.layers]
        blobs = ([self.blobs[key] for key in keys] for keys in self.blob_keys)
        weights = GivenWeights(dict(zip(messages, blobs, strict=True)))
        importer = self._importer_class(weights, EVERYTHING)
        values = self._walk(importer, layers, {name: tuple(shape) for name, shape in inputs.items()}, taps)
        graph = importer.g.finish(values[tap] for tap in taps)
        outputs = tuple(Port(name, FLOAT32, (), ranked=False) for _, name in taps)
        return ImportedModel(
            self.path,
            "Caffe",
            graph,
            tuple(map(self._as_declared, importer.inputs)),
            outputs,
            Counter(),
            weights.bytes_taken,
        )

    def _as_declared(self, port: Port) -> Port:
        """For messages, which compare an input with what the prototxt states."""
        shape = self.input_shapes.get(port.name, ())
        return replace(port, shape=shape if len(shape) == len(port.shape) else (None,) * len(port.shape))

    def _walk(
        self, importer: NetImporter, layers: Sequence[int], inputs: Mapping[str, Sizes], taps: Sequence[Tap] = ()
    ) -> dict[Tap, Value]:
        values: dict[Tap, Value] = {}
        with naming(self.path), under(USUAL_LIMITS), np.errstate(all="ignore"):
            importer.run(input_layer(inputs), set(inputs))
            for index in layers:
                importer.run(self.layers[index].message, None)
                values.update((tap, importer.blob(tap[1])) for tap in taps if tap[0] == index)
        return values


def existing_file(source: Source, role: str) -> File:
    check_exists(file := as_file(source, role))
    return file
