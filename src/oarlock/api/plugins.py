"""Registering operators of one's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from oarlock.frontends.custom import Definition

D = TypeVar("D", bound="Definition")


def register_operator(
    type: str, *, inputs: Sequence[str] = ("X",), outputs: Sequence[str] = ("Out",)
) -> Callable[[D], D]:
    """A decorator that gives an operator or a Caffe layer its meaning, for the models that are loaded afterwards.

    The function takes an `oarlock.Operator` and an `oarlock.Tensor` for each of `inputs`, and returns one for each of
    `outputs`. An input that the model leaves out is None, and one that holds several tensors is a list.
    In a Caffe net, it takes a tensor for each bottom and returns one for each top. In ONNX, it does so for the
    node's inputs and outputs.
    """
    from oarlock.frontends.caffe.plugins import add_layer
    from oarlock.frontends.onnx.plugins import add_node_type
    from oarlock.frontends.paddle.plugins import add_operator

    inputs, outputs = ((slots,) if isinstance(slots, str) else tuple(slots) for slots in (inputs, outputs))

    def register(definition: D) -> D:
        add_operator(type, definition, tuple(inputs), tuple(outputs))
        add_layer(type, definition, len(inputs))
        add_node_type(type, definition, len(inputs))
        return definition

    return register
