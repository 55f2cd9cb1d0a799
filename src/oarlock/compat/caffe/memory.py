"""The contents of a net's blobs. Caffe fills them all on each pass; here most are computed only if they are read."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from oarlock.compat.caffe.loans import Loans
from oarlock.compat.caffe.spans import Span, find_owners, find_span
from oarlock.compat.nets import CaffeNet
from oarlock.compat.nets.net import Part
from oarlock.errors import InputError
from oarlock.frontends.selection import Sizes
from oarlock.ir import FLOAT32, Array
from oarlock.lazy import lazy


class Pass:
    """A forward pass. It keeps its inputs and its weights, so it can give any blob later."""

    def __init__(self, net: CaffeNet, span: Span, feeds: Mapping[str, Array]) -> None:
        self._net, self._span, self._feeds = net, span, feeds
        self._results: dict[str, Array] = {}

    def compute(self, names: Iterable[str]) -> None:
        if names := sorted(names):
            self._results = dict(zip(names, self._part(names).model.run(*self._feeds.values()), strict=True))

    def take(self, name: str) -> Array:
        """Who reads one more blob often reads many, and each choice of blobs has to be compiled."""
        if name not in self._results:
            self.compute(self._span.writes)
        return self._results.pop(name)

    @lazy
    def shapes(self) -> dict[str, Sizes | None]:
        found = self._part(self._span.tops).shapes(feed.shape for feed in self._feeds.values())
        return dict(zip(self._span.tops, found, strict=True))

    def _part(self, names: Iterable[str]) -> Part:
        layers, shapes = self._span.layers, {name: feed.shape for name, feed in self._feeds.items()}
        return self._net.part(layers, shapes, tuple((layers[-1], name) for name in names))


class Memory:
    def __init__(self, net: CaffeNet, outputs: Collection[str]) -> None:
        self._layers, self._inputs = net.layers, list(net.input_shapes)
        self._owners = find_owners(net.layers, outputs)
        self._spans: dict[tuple[int, int], Span] = {}
        self._arrays: Loans[str] = Loans()
        self._passes: dict[str, Pass] = {}
        """The pass that last wrote each blob. Its array is newer, if it has one."""
        self._read: set[str] = set()
        """Since the last pass."""
        self._read_before: set[str] = set()
        """Between the last two passes."""
        for name, shape in net.input_shapes.items():
            self._arrays[name] = np.zeros([size or 0 for size in shape], FLOAT32)
        self._input_shapes: list[tuple[int, ...]] | None = None
        self.fit_to_inputs(net)

    def data(self, name: str) -> Array:
        owner = self._owners.get(name, name)
        self._read.add(owner)
        return self._array(owner).reshape(self.shape(name))

    def shape(self, name: str) -> tuple[int, ...]:
        if name in self._arrays:
            return self._arrays[name].shape
        shape = self._passes.get(name, self._unrun).shapes[name]
        if name not in self._passes or (shape is not None and None not in shape):
            return tuple(1 if size is None else size for size in shape or ())
        if name not in self._owners:
            return self._array(name).shape
        return self._array(self._owners[name]).reshape([-1 if size is None else size for size in shape or [-1]]).shape

    def resize(self, name: str, shape: tuple[int, ...]) -> None:
        """As in Caffe, the items stay unless the blob grows."""
        if shape == self.shape(name):
            return
        if name in self._owners:
            raise InputError(f"the blob {name!r} shares the memory of {self._owners[name]!r}: reshape that one")
        old, count = self._array(name), math.prod(shape)
        self._arrays[name] = old.ravel()[:count].reshape(shape) if count <= old.size else np.zeros(shape, FLOAT32)

    def fit_to_inputs(self, net: CaffeNet) -> None:
        """If an input has a new shape, all other blobs start afresh."""
        shapes = [self._array(name).shape for name in self._inputs]
        if shapes != self._input_shapes:
            self._input_shapes, self._passes = shapes, {}
            for name in self._arrays.keys() - self._inputs:
                del self._arrays[name]
            whole = self._span(0, len(self._layers) - 1)
            blanks = {name: np.broadcast_to(np.float32(0), self.shape(name)) for name in whole.reads}
            self._unrun = Pass(net, whole, blanks)

    def forward(self, net: CaffeNet, first: int, last: int, wanted: Iterable[str]) -> None:
        span = self._span(first, last)
        if not set(span.reads).difference(self._inputs):
            self.fit_to_inputs(net)
        this = Pass(net, span, {name: self._array(name).copy() for name in span.reads})
        held = [name for name in span.writes.intersection(self._arrays) if self._arrays.drop_unless_held(name)]
        habitual = self._read & self._read_before
        self._read_before, self._read = self._read, set()
        self._passes.update(dict.fromkeys(span.tops, this))
        due = {self._owners.get(name, name) for name in (*wanted, *held, *habitual, *self._inputs)}
        this.compute(due & span.writes)
        for name in held:  # Whoever holds a blob's array sees the new contents, as in Caffe.
            if (result := this.take(name)).shape == self._arrays[name].shape:
                self._arrays[name][...] = result
            else:
                self._arrays[name] = result

    def _array(self, name: str) -> Array:
        if name not in self._arrays:
            source = self._passes.get(name)
            self._arrays[name] = source.take(name) if source else np.zeros(self.shape(name), FLOAT32)
        return self._arrays[name]

    def _span(self, first: int, last: int) -> Span:
        if (first, last) not in self._spans:
            self._spans[first, last] = find_span(self._layers, self._owners, first, last)
        return self._spans[first, last]
