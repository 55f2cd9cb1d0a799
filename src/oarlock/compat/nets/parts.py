"""Some of a net's layers, as a model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from oarlock.api.model import Model, prepare
from oarlock.compat.nets.states import States
from oarlock.errors import InputError, UnsupportedError
from oarlock.frontends import ImportedModel, Sizes, as_shape, as_sizes
from oarlock.frontends.caffe.layerwise import ANY_STATE
from oarlock.ir import FLOAT32, Array, ShapeError, TensorType, propagate
from oarlock.lazy import lazy
from oarlock.limits import USUAL_LIMITS, under
from oarlock.program import Precision


class Part:
    """It is compiled when it first runs. The `states` of its recurrent layers are its last inputs and outputs."""

    def __init__(
        self, imported: ImportedModel, states: Sequence[str], threads: int | None, precision: Precision
    ) -> None:
        self._imported, self._states, self._threads, self._precision = imported, states, threads, precision
        self._tap_count = len(imported.outputs) - len(states)
        self._known: tuple[list[tuple[int, ...]], list[Sizes | None]] | None = None

    def run(self, feeds: Sequence[Array], states: States) -> list[Array]:
        """Gives the taps, and moves the states on."""
        results = list(self._model.run(*feeds, *self.fit_states(feeds, states)))
        for name, state in zip(self._states, results[self._tap_count :], strict=True):
            states.write(name, state)
        return results[: self._tap_count]

    def fit_states(self, feeds: Sequence[Array], states: States) -> list[Array]:
        """The states, for as many streams as these feeds have."""
        shapes = self._output_shapes(feeds)[self._tap_count :] if self._states else []
        fitted = []
        for name, shape in zip(self._states, shapes, strict=True):
            if shape is None or None in shape:
                raise UnsupportedError(f"{self._imported.path}: the size of the {name} depends on the data")
            fitted.append(states.read(name, tuple(size or 0 for size in shape)))
        return fitted

    def shapes(self, feeds: Iterable[Array]) -> list[Sizes | None]:
        """Of the taps, without a run. None stands for what depends on the data."""
        return self._output_shapes(feeds)[: self._tap_count]

    @lazy
    def _model(self) -> Model:
        with under(USUAL_LIMITS):
            return prepare(self._imported, "native", self._threads, self._precision)

    def _output_shapes(self, feeds: Iterable[Array]) -> list[Sizes | None]:
        shapes = [feed.shape for feed in feeds]
        if not self._known or self._known[0] != shapes:
            inputs = [TensorType(FLOAT32, as_shape(shape)) for shape in (*shapes, *[ANY_STATE] * len(self._states))]
            try:
                types = propagate(self._imported.graph, inputs)
            except ShapeError as error:
                raise InputError(f"the net can't take inputs of the shapes {shapes}: {error}") from None
            self._known = shapes, [None if type.known_shape is None else as_sizes(type.shape) for type in types]
        return self._known[1]
