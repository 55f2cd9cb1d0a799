"""The table of Caffe layers, and the view of one layer that its import function gets."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from oarlock.errors import ModelError
from oarlock.frontends.caffe.message import Message
from oarlock.ir import FLOAT32, Array, Dim, Shape, Value, all_known
from oarlock.ops import Emitter

Importer = Callable[[Emitter, "Layer"], Value | list[Value]]

LAYERS: dict[str, Importer] = {}
LARGEST_FILLED_BLOB = 2**26


def imports(*types: str) -> Callable[[Importer], Importer]:
    def register(function: Importer) -> Importer:
        LAYERS.update(dict.fromkeys(types, function))
        return function

    return register


@dataclass
class Layer:
    type: str
    name: str
    message: Message
    bottoms: list[Value]
    blobs: list[Array]
    weights_file: Path | None
    """None if the net came without one."""
    declared_shape: Callable[[Value], Shape]
    """A value's shape at the input sizes that the net declares."""
    _taken: int = field(default=0, init=False)

    @property
    def bottom(self) -> Value:
        return self.exactly(1)[0]

    def exactly(self, count: int) -> list[Value]:
        if len(self.bottoms) != count:
            raise ModelError(f"it takes {count} bottom{'s' * (count != 1)}, but has {len(self.bottoms)}")
        return self.bottoms

    def sizes(self, x: Value) -> Shape:
        """What a blob's shape follows from. A filler needs every size, so it takes them from the declared inputs."""
        return x.type.shape if self.blobs else self.declared_shape(x)

    def parameters(self, name: str) -> Message:
        message = self.message.message(name)
        message.ignore("engine")
        return message

    def blob(self, shape: Sequence[Dim], parameters: Message | None = None, filler: str = "") -> Array:
        """The layer's next blob, or the deterministic filler that its `parameters` state, if the layer isn't stored."""
        index, self._taken = self._taken, self._taken + 1
        stated = parameters.message(filler) if parameters and filler in parameters else None
        if parameters:
            parameters.ignore(filler)
        if not self.blobs:
            return self._fill(shape, stated, is_weights=index == 0)
        if index >= len(self.blobs):
            raise self._mismatch(f"holds only {len(self.blobs)} blobs for it")
        blob = self.blobs[index]
        surplus = blob.ndim - len(shape)
        if surplus > 0 and set(blob.shape[:surplus]) == {1}:  # Old files give every blob four axes.
            blob = blob.reshape(blob.shape[surplus:])
        if blob.ndim != len(shape) or any(size != wanted for size, wanted in zip(blob.shape, shape, strict=True)):
            raise self._mismatch(f"holds a blob of shape {list(blob.shape)} where the prototxt needs {list(shape)}")
        return blob

    def check_blobs_taken(self) -> None:
        if self._taken < len(self.blobs):
            raise self._mismatch(f"holds {len(self.blobs)} blobs for it, where the prototxt needs {self._taken}")

    def _mismatch(self, what: str) -> ModelError:
        return ModelError(f"{self.weights_file} {what}: is it another model's?")

    def _fill(self, shape: Sequence[Dim], filler: Message | None, is_weights: bool) -> Array:
        missing = (
            f"is not in {self.weights_file}" if self.weights_file else "needs weights, and no .caffemodel was found"
        )
        kind = filler.get("type", "constant") if filler else None if is_weights else "constant"
        if kind not in ("constant", "bilinear") or not all_known(shape):
            raise ModelError(f"it {missing}")
        if min(shape, default=1) < 1 or np.prod(shape, dtype=float) > LARGEST_FILLED_BLOB:
            raise ModelError(f"it {missing}, and a blob of {list(shape)} can't be filled")
        if is_weights:
            warnings.warn(f"{self.type} {self.name!r} {missing}, so it takes its {kind} filler", stacklevel=1)
        if kind == "bilinear":
            return _bilinear(shape)
        return np.full(shape, filler.get("value", 0.0) if filler else 0, FLOAT32)


def _bilinear(shape: Sequence[int]) -> Array:
    if len(shape) != 4 or shape[2] != shape[3]:
        raise ModelError(f"a bilinear filler needs a square filter, not {list(shape)}")
    factor = (shape[3] + 1) // 2
    ramp = 1 - np.abs(np.arange(shape[3]) / factor - (shape[3] - 1) / (2 * factor))
    return np.broadcast_to(np.outer(ramp, ramp), shape).astype(FLOAT32)
