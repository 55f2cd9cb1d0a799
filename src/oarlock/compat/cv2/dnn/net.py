"""The net that `readNetFromCaffe` gives."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oarlock.api.precision import choose_precision
from oarlock.compat.cv2 import installed
from oarlock.compat.cv2.dnn.custom import ADVICE, CustomLayer, make_layer
from oarlock.compat.cv2.dnn.layers import INPUT_TYPE, LayerEntry, list_layers
from oarlock.compat.cv2.dnn.output_layouts import as_in_opencv, as_matrix
from oarlock.compat.cv2.dnn.stages import needed_for, split_stages
from oarlock.compat.cv2.installed import as_opencv_errors
from oarlock.compat.nets import BlobKey, CaffeNet, States, Tap
from oarlock.compat.stand_ins import StandIn, returning, warn_cpu_only
from oarlock.errors import InputError, ModelError
from oarlock.ir import FLOAT32, Array

_CPU_BACKENDS = (0, 1, 2, 3)
_CPU_TARGETS = (0, 10)
_FP16_TARGETS = (2, 7, 10)
_TUNING = "enableFusion enableWinograd enableTF32 finalizeNet setHalideScheduler setInputShape"


class Net(StandIn, original="cv2.dnn.Net", accepts=_TUNING):
    def __init__(self, net: CaffeNet) -> None:
        self._net, self._entries = net, list_layers(net)
        self._ids = {entry.name: id for id, entry in enumerate(self._entries)}
        self._needed_for = cache(partial(needed_for, entries=self._entries))
        self._stages = cache(partial(split_stages, entries=self._entries))
        self._custom: dict[int, CustomLayer | None] = {}
        """By index, for the layers that have been made. None stands for Oarlock's own."""
        self._inputs: dict[str, Array] = {}
        self._states = States()
        self._nanoseconds = 0

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance(net, cv2.dnn.Net)`. OpenCV's classes can't be subclassed: they crash when they are freed."""
        return installed.attribute("dnn.Net") if installed.opencv() else Net

    @as_opencv_errors()
    def setInput(self, blob: ArrayLike, name: str = "", scalefactor: float = 1.0, mean: ArrayLike = 0.0) -> None:
        """The net gets `(blob - mean) * scalefactor`, with a mean for each of the first channels."""
        names = list(self._net.input_shapes)
        if (name := name or "".join(names[:1])) not in names:
            raise InputError(f"the net has no input named {name!r}. Its inputs are {names}")
        x = as_matrix(np.array(installed.from_umat(blob), FLOAT32, order="C"))
        for channel, offset in enumerate(np.ravel(mean)[: x.shape[1]]):
            if offset:
                x[:, channel] -= offset
        if scalefactor != 1:
            x *= scalefactor
        self._inputs[name] = x

    @as_opencv_errors()
    def forward(
        self,
        first: Any = None,
        second: Any = None,
        /,
        *,
        outputName: str = "",
        outBlobNames: Any = None,
        outputBlobs: Any = None,
    ) -> Any:
        """The first output of the named layer or of the last. A list of names gives a tuple."""
        names = first if outBlobNames is None else outBlobNames
        if isinstance(second, str) or (names is None and outputBlobs is not None):  # With a list for OpenCV to fill.
            return self.forwardAndRetrieve([second or outputName])[0]
        if names is None or isinstance(names, str):
            return self._run(self._tops(names or outputName)[:1])[0]
        return self._run(tuple(self._tops(name)[0] for name in list(names) or [""]))

    @as_opencv_errors()
    def forwardAndRetrieve(self, outBlobNames: Iterable[str]) -> tuple[tuple[Array, ...], ...]:
        """All the outputs of each named layer."""
        groups = list(map(self._tops, outBlobNames))
        results = iter(self._run(sum(groups, ())))
        return tuple(tuple(next(results) for _ in tops) for tops in groups)

    def getLayerNames(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self._entries[1:])

    def getLayerId(self, layer: str) -> int:
        return self._ids.get(layer, -1)

    @as_opencv_errors()
    def getLayer(self, layer: int | str | None = None, *, layerId: Any = None, layerName: Any = None) -> Layer:
        entry = self._entry(next(key for key in (layer, layerId, layerName, "") if key is not None))
        self._choose_layers([] if entry.index is None else [entry.index])
        return Layer(self, entry)

    def getLayerTypes(self) -> tuple[str, ...]:
        return tuple(sorted({entry.type for entry in self._entries}))

    def getLayersCount(self, layerType: str) -> int:
        return sum(entry.type == layerType for entry in self._entries)

    def getUnconnectedOutLayers(self) -> Array:
        read = {tap for entry in self._entries for tap in entry.bottoms}
        return np.array([id for id, entry in enumerate(self._entries) if read.isdisjoint(entry.tops)], np.int32)

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return tuple(self._entries[id].name for id in self.getUnconnectedOutLayers())

    @as_opencv_errors()
    def getParam(self, layer: int | str, numParam: int = 0) -> Array:
        """A copy, as a matrix if Caffe has it as a vector."""
        entry = self._entry(layer)
        blob = self._net.blobs[self._key(entry, numParam)].copy()
        return blob if blob.ndim > 1 else blob.reshape((1, -1) if entry.type == "InnerProduct" else (-1, 1))

    @as_opencv_errors()
    def setParam(self, layer: int | str, numParam: int, blob: ArrayLike) -> None:
        entry, given = self._entry(layer), np.array(installed.from_umat(blob), FLOAT32)
        needed = self._net.blobs[key := self._key(entry, numParam)].shape
        if given.squeeze().shape != tuple(size for size in needed if size != 1):
            raise InputError(f"blob {numParam} of {entry.name!r} has the shape {list(needed)}, not {list(given.shape)}")
        self._net = self._net.with_blobs({key: given.reshape(needed)})

    def getPerfProfile(self) -> tuple[int, Array]:
        """The last pass's ticks. Each layer's are 0, as OpenCV gives for those that it has fused."""
        return self._nanoseconds, np.zeros(len(self._entries) - 1)

    def setPreferableBackend(self, backendId: int) -> None:
        if backendId not in _CPU_BACKENDS:
            warn_cpu_only("cv2.dnn", f"back end {backendId}")

    def setPreferableTarget(self, targetId: int) -> None:
        if targetId not in _CPU_TARGETS:
            warn_cpu_only("cv2.dnn", f"target {targetId}")
        self._net.precision = choose_precision(default="fast" if targetId in _FP16_TARGETS else "float32")

    empty = returning(False)

    def _entry(self, layer: int | str) -> LayerEntry:
        id = self.getLayerId(layer) if isinstance(layer, str) else int(layer)
        if not 0 <= id < len(self._entries):
            writers = [entry.name for entry in self._entries[1:] if any(top == layer for _, top in entry.tops)]
            hint = f". That is a top of the layer {writers[-1]!r}" if writers else ". getLayerNames() lists them"
            raise InputError(f"the net has no layer {layer!r}{hint}")
        return self._entries[id]

    def _tops(self, name: str) -> tuple[Tap, ...]:
        entry = self._entry(name) if name else self._entries[-1]
        if entry.type == "Silence" and entry.bottoms:  # OpenCV's hands its bottoms on.
            return entry.bottoms
        if entry.type == INPUT_TYPE or not entry.tops:
            raise InputError(f"the layer {entry.name!r} computes nothing")
        return entry.tops

    def _keys(self, entry: LayerEntry) -> Sequence[BlobKey]:
        return () if entry.index is None else self._net.blob_keys[entry.index]

    def _key(self, entry: LayerEntry, number: int) -> BlobKey:
        if not 0 <= number < len(keys := self._keys(entry)):
            raise InputError(f"the layer {entry.name!r} has {len(keys)} blobs, so none has the index {number}")
        return keys[number]

    def _choose_layers(self, indices: Iterable[int]) -> None:
        """OpenCV makes a layer when it first needs it, from the class that is registered then, and keeps it."""
        if made := {index: make_layer(self._net, index) for index in sorted(set(indices).difference(self._custom))}:
            self._net.definition.refuse_missing((index for index, custom in made.items() if not custom), ADVICE)
            self._custom |= made

    def _run(self, taps: tuple[Tap, ...]) -> tuple[Array, ...]:
        net, (layers, names) = self._net, self._needed_for(taps)
        self._choose_layers(entry.index for entry in self._entries if entry.index is not None)
        if unset := [name for name in names if name not in self._inputs]:
            raise InputError(f"the inputs {unset} have no data: call setInput")
        custom = {index: layer for index in layers if (layer := self._custom[index])}
        built_in = [index for index in layers if index not in custom]
        if empty := net.owners(net.placeholders, built_in):
            raise ModelError(f"{net.path}: the layers {empty} have no weights. Is the caffemodel another model's?")
        net.warn_of_fillers(built_in, stacklevel=4)
        blobs, start = {(-1, name): self._inputs[name] for name in names}, time.perf_counter_ns()
        batch = len(self._inputs[names[0]]) if names else 1

        def laid_out(tap: Tap) -> Array:
            if tap[0] < 0:  # An input, which the net keeps.
                return blobs[tap].copy()
            return blobs[tap] if tap[0] in custom else as_in_opencv(blobs[tap], net.layers[tap[0]], batch)

        for stage in self._stages(layers, tuple(custom), taps):
            if layer := custom.get(stage.layers[0]):
                results = layer.forward([laid_out(tap).copy() for tap in stage.reads])
            else:
                shapes = {tap[1]: blobs[tap].shape for tap in stage.reads}
                part = net.part(stage.layers, shapes, stage.writes)
                results = part.run([blobs[tap] for tap in stage.reads], self._states)
            blobs.update(zip(stage.writes, results, strict=False))
        self._nanoseconds = time.perf_counter_ns() - start
        return tuple(map(laid_out, taps))


class Layer(StandIn, original="cv2.dnn.Layer"):
    def __init__(self, net: Net, entry: LayerEntry) -> None:
        self._net, self._entry = net, entry
        self.name, self.type = entry.name, "" if entry.type == INPUT_TYPE else entry.type

    @property
    def blobs(self) -> tuple[Array, ...]:
        """Copies, as in OpenCV. Assign a list to change them."""
        return tuple(self._net.getParam(self.name, number) for number in range(len(self._net._keys(self._entry))))

    @blobs.setter
    def blobs(self, blobs: Sequence[ArrayLike]) -> None:
        """A bias that is left out is 0."""
        for number, blob in enumerate([*blobs, *map(np.zeros_like, self.blobs[len(blobs) :])]):
            self._net.setParam(self.name, number, blob)

    def outputNameToIndex(self, outputName: str) -> int:
        """Only layer 0 knows its outputs by name."""
        if self._entry.type != INPUT_TYPE:
            return 0
        return next((index for index, (_, name) in enumerate(self._entry.tops) if name == outputName), -1)
