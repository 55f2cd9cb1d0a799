"""Notes a model's layers as they are imported, and lets the import go on past those that Oarlock lacks."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from oarlock.errors import UnsupportedError
from oarlock.ir import Origin, Value


@dataclass
class SourceLayer:
    origin: Origin
    weights: int = 0
    """How many numbers the files store for it."""
    outputs: list[Value] | None = None
    """None if it is unsupported, or reads what such a layer gives."""
    refusal: str = ""


@dataclass
class Survey:
    """The graph that comes of a survey can only be inspected. It has an input for each tensor that is unknown."""

    layers: list[SourceLayer] = field(default_factory=list)
    missing: set[str] = field(default_factory=set)
    """The types that Oarlock has no definition of."""
    _unknown: set[str] = field(default_factory=set)

    def visit(
        self, origin: Origin, reads: Collection[str], writes: Collection[str], apply: Callable[[], list[Value]] | None
    ) -> SourceLayer:
        """`apply` imports the layer and gives its outputs. A missing type has none."""
        layer = SourceLayer(origin)
        if apply and self._unknown.isdisjoint(reads):
            try:
                layer.outputs = apply()
            except UnsupportedError as error:
                layer.refusal = str(error).removeprefix(f"{origin}: ")
        self._unknown = self._unknown.union(writes) if layer.outputs is None else self._unknown.difference(writes)
        self.layers.append(layer)
        return layer

    def values(self) -> list[Value]:
        return [value for layer in self.layers for value in layer.outputs or []]
