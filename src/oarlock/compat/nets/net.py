"""A net with its weights, and the models that run parts of it."""

from __future__ import annotations

import copy
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from oarlock.api.precision import choose_precision
from oarlock.compat.nets.parts import Part
from oarlock.frontends import Source
from oarlock.frontends.caffe.layerwise import BlobKey, NetDefinition, Tap
from oarlock.ir import Array

MOST_KEPT_COPIES = 4
"""How many parts may hold one layer. Each part that has run holds a packed copy of its weights."""


class CaffeNet:
    """Its weights never change: `with_blobs` makes another."""

    def __init__(self, definition: NetDefinition, weights: Source | None, threads: int | None = None) -> None:
        self.definition, self._threads = definition, threads
        self.precision = choose_precision()
        self.path, self.layers, self.input_shapes = definition.path, definition.layers, definition.input_shapes
        self.blobs, self.blob_keys, self.filled, self.placeholders = definition.read_blobs(weights)
        self._has_warned = False
        self._parts: dict[Any, Part] = {}

    def with_blobs(self, blobs: Mapping[BlobKey, Array]) -> CaffeNet:
        self._parts.clear()  # This net seldom runs again.
        other = copy.copy(self)
        other.blobs, other._parts = {**self.blobs, **blobs}, {}
        other.filled, other.placeholders = self.filled.difference(blobs), self.placeholders.difference(blobs)
        return other

    def owners(self, keys: Set[BlobKey], layers: Iterable[int]) -> list[str]:
        """The names of those of these layers that have any of these blobs."""
        return [self.layers[index].name for index in layers if keys and not keys.isdisjoint(self.blob_keys[index])]

    def warn_of_fillers(self, layers: Iterable[int], stacklevel: int) -> None:
        """Warns once if any of these layers has no weights."""
        if not self._has_warned and (names := self.owners(self.filled, layers)):
            self._has_warned = True
            message = f"the layers {names} have no weights, and run on their fillers as in Caffe"
            warnings.warn(message, stacklevel=stacklevel + 1)

    def part(self, layers: tuple[int, ...], inputs: Mapping[str, Sequence[int]], taps: tuple[Tap, ...]) -> Part:
        """The layers of these indices, fed with blobs of these ranks. It gives the taps in order."""
        key = layers, tuple((name, len(shape)) for name, shape in inputs.items()), taps, self.precision
        if key not in self._parts:
            states = self.definition.state_taps(layers)
            fed = {name: tuple(shape) for name, shape in inputs.items()}
            blobs = ([self.blobs[blob] for blob in keys] for keys in self.blob_keys)
            imported = self.definition.import_layers(layers, blobs, fed, [*taps, *states])
            self._make_room(layers)
            self._parts[key] = Part(imported, [name for _, name in states], self._threads, self.precision)
        part = self._parts[key] = self._parts.pop(key)  # Last, as the latest in use.
        return part

    def _make_room(self, layers: Sequence[int]) -> None:
        """Drops the oldest parts, so that no layer is in more than `MOST_KEPT_COPIES` of them."""
        copies = Counter(layers)
        for key in reversed(list(self._parts)):
            if any(copies[index] >= MOST_KEPT_COPIES for index in key[0]):
                del self._parts[key]
            else:
                copies.update(key[0])
