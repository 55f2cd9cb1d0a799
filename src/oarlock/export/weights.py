"""Chooses the form that each weight is stored in.

Most are stored as their kernels want them, and are read where the file lies. One that would be larger so, or that
several kernels want in different forms, is stored once and plain. A *recipe* then unpacks it into the session's memory.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from oarlock.export.blocks import IN_WEIGHTS, Block, digest_of
from oarlock.export.checksum import BLOCK_BYTES, checksum_of
from oarlock.ir import FLOAT32, INT8, Array
from oarlock.jit import Generator
from oarlock.kernels.unpacking import Matrices, unpack, widen
from oarlock.program import Segment
from oarlock.program.layout import CACHE_LINE_BYTES
from oarlock.program.storage import Packing

MOST_GROWTH = 1.03
"""Of weights that are stored packed, by the zeros that fill their panels."""
FEWEST_NARROWED = 64
"""Items."""
FEWEST_HALVED = 1024
"""Of a constant that no kernel packs, such as an embedding. Biases and the like stay exact."""


class Recipe(NamedTuple):
    generator: Generator
    setting: Hashable
    source: int
    """A place in the file."""
    unit: float
    """What a stored 1 stands for."""
    size: int
    """Of the result, in bytes."""
    arguments: tuple[int | Array, ...]
    """The kernel's, after the source, the unit and the result."""
    scratch: int = 0
    """Floats."""


class WeightsFile(NamedTuple):
    contents: Array
    stamp: str
    """It starts with that, which tells it from another export's."""
    checksum: int


class Weights:
    def __init__(self, segments: Iterable[Segment], halved: Iterable[Array] | None) -> None:
        """If floats are to be stored in 16 bits, `halved` has the model's own constants."""
        self._block = Block(IN_WEIGHTS, CACHE_LINE_BYTES, start=CACHE_LINE_BYTES)
        self._halves = halved is not None
        self._halved = {digest_of(x) for x in halved or () if x.dtype == FLOAT32 and x.size >= FEWEST_HALVED}
        self._forms: dict[bytes, set[Hashable]] = defaultdict(set)
        """Those that each plain array is wanted in."""
        constants = []
        for segment in segments:
            constants += [x for x in segment.resources.values() if isinstance(x, np.ndarray)]
            for packing in segment.deferred.values():
                if isinstance(packing, Packing) and Matrices.of(packing):
                    form = packing.function, packing.settings, packing.weights.shape
                    self._forms[digest_of(_plain(packing.weights)[0])].add(form)
        self._halved.update(self._forms)
        for digest in self._forms.keys() & set(map(digest_of, constants)):
            self._forms[digest].add(None)

    @np.errstate(all="ignore")
    def add(self, weights: Array | Packing) -> int | Recipe:
        """Gives their place in the file, or how they are made."""
        if not isinstance(weights, Packing):
            return self._add_whole(weights, self._halves and digest_of(weights) in self._halved)
        are_floats = weights.weights.dtype == FLOAT32 and weights.size >= weights.weights.nbytes
        if matrices := Matrices.of(weights):
            plain, order = _plain(matrices.weights)
            are_floats &= not matrices.words
            room = plain.nbytes // (2 if self._halves and plain.dtype == FLOAT32 and not are_floats else 1)
            if len(self._forms[digest_of(plain)]) > 1 or weights.size > MOST_GROWTH * room:
                stored, unit = _narrowed(plain, self._halves)
                form, sizes, scratch = matrices.launch(stored.transpose(np.argsort(order)))
                transform = 0 if matrices.transform is None else matrices.transform
                return Recipe(unpack, form, self._block.add(stored), unit, weights.size, (transform, *sizes), scratch)
        return self._add_whole(weights(), self._halves and are_floats)

    def _add_whole(self, array: Array, halves: bool) -> int | Recipe:
        stored, unit = _narrowed(array, halves)
        place = self._block.add(stored)
        return place if stored is array else Recipe(widen, stored.dtype.name, place, unit, array.nbytes, (array.size,))

    def finish(self) -> WeightsFile:
        contents = self._block.contents(BLOCK_BYTES)
        stamp = f"Oarlock weights {digest_of(contents).hex()[:16]}"
        contents[: len(stamp)] = list(stamp.encode())
        return WeightsFile(contents, stamp, checksum_of(contents))


def _plain(view: Array) -> tuple[Array, list[int]]:
    """With its axes in their order in memory, so that all views of an array give the same. Also that order."""
    order = sorted(range(view.ndim), key=lambda axis: -abs(view.strides[axis]))
    return np.ascontiguousarray(view.transpose(order)), order


def _narrowed(array: Array, halves: bool) -> tuple[Array, float]:
    """In int8 if that loses nothing, or else in float16 if it `halves`. Also gives the unit."""
    if array.dtype != FLOAT32 or array.size < FEWEST_NARROWED:
        return array, 1
    if np.array_equal((levels := array.astype(INT8)).astype(FLOAT32).view(np.int32), array.view(np.int32)):
        return levels, 1
    if not halves or not 2.0**-64 < (peak := float(np.abs(array).max())) < math.inf:
        return array, 1
    unit = 2.0 ** (math.frexp(peak)[1] - 15)  # The largest comes near the top of float16's range.
    return (array / np.float32(unit)).astype(np.float16), unit
