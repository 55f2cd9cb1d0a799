"""Layers without bottoms, whose tops are the same in every run."""

from __future__ import annotations

from typing import TypeVar

from oarlock.errors import ModelError
from oarlock.frontends.caffe.layer import Layer, imports
from oarlock.frontends.caffe.message import Message
from oarlock.frontends.caffe.weights import fill
from oarlock.ir import Value
from oarlock.ops import Emitter

T = TypeVar("T")

_LEGACY_SIZES = ("num", "channels", "height", "width")


@imports("Parameter")
def parameter(g: Emitter, layer: Layer) -> Value:
    layer.exactly(0)
    return layer.weight("weight", layer.parameters("parameter_param").message("shape").all("dim", int))


@imports("DummyData")
def dummy_data(g: Emitter, layer: Layer) -> list[Value]:
    def for_each_top(name: str, settings: list[T]) -> list[T]:
        if len(settings) not in (1, layer.top_count):
            raise ModelError(f"{name} must be given once, or once for each top")
        return settings * layer.top_count if len(settings) == 1 else settings

    layer.exactly(0)
    parameters = layer.parameters("dummy_data_param")
    fillers = for_each_top("data_filler", parameters.messages("data_filler") or [Message([])])
    if "shape" in parameters:
        shapes = [shape.all("dim", int) for shape in for_each_top("shape", parameters.messages("shape"))]
    else:
        columns = [for_each_top(name, parameters.all(name, int)) for name in _LEGACY_SIZES]
        shapes = list(map(list, zip(*columns, strict=True)))
    return [g.constant(fill(shape, filler)) for shape, filler in zip(shapes, fillers, strict=True)]
